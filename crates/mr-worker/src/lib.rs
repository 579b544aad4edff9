//! The `mr` worker. It makes no decision of its own: it drives [`mr_core::Worker`] with a clock, a
//! connection and executors, keeps the outputs of its tasks, and serves those to other workers.
//!
//! Job code runs in an *executor*: on threads of this process if the program has the job, and
//! otherwise in a child process that runs the job's own program. It never runs on the async
//! runtime's threads, so it cannot starve a heartbeat or a fetch. The runtime must be a
//! multi-threaded one.

mod address;
mod attempt;
mod config;
mod dialer;
mod driver;
mod error;
mod executor;
mod files;
mod memory;
mod outputs;
mod peers;
mod prepare;
mod scratch;
mod shuffle;

use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use mr_core::WorkerId;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

pub use config::{Catalog, Config};
pub use error::Error;
pub use executor::{execute, is_executor, was_started_as};
pub use memory::most_slots;
pub use scratch::{TemporaryFolder, move_outputs};

use driver::Driver;
use outputs::WorkerOutputs;
use scratch::ScratchFolder;

/// Removes the scratch folders that dead workers left in `dir`. It blocks.
pub fn sweep(dir: &Path) -> std::io::Result<()> {
    let (scratch, _) = ScratchFolder::claim(dir)?;
    scratch.remove();
    Ok(())
}

/// A worker that is ready to run.
pub struct Worker {
    config: Config,
    /// Dropping it decides which outputs stay, so it exists from the moment that they are adopted.
    driver: Driver,
    outputs: Arc<WorkerOutputs>,
    address_asker: Option<oneshot::Sender<String>>,
}

impl Worker {
    /// Claims a scratch folder, and adopts the outputs that dead workers left beside it.
    pub fn new(config: Config) -> Result<Self, Error> {
        let outputs = WorkerOutputs::claim(WorkerId(fastrand::u64(..)), &config);
        let outputs = outputs.map_err(|cause| Error::Scratch {
            dir: config.dir.clone(),
            cause,
        })?;
        let outputs = Arc::new(outputs);
        Ok(Self {
            driver: Driver::new(&config, outputs.clone()),
            config,
            outputs,
            address_asker: None,
        })
    }

    /// Makes it send the address at which it serves its outputs, once it listens.
    pub fn report_address(&mut self, asker: oneshot::Sender<String>) {
        self.address_asker = Some(asker);
    }

    /// Works until the coordinator says that it is done. It follows the leader across restarts.
    ///
    /// When this ends, or the worker is dropped, the worker's scratch folder is removed. Only the outputs of a
    /// job that can be resumed stay, for the next worker that starts beside them.
    pub fn run(mut self) -> BoxFuture<'static, Result<(), Error>> {
        Box::pin(async move {
            let listener = address::listen(&self.config).await;
            let listener = listener.map_err(mr_protocol::Error::from)?;
            let bound = listener.address().to_owned();
            if let Some(asker) = self.address_asker.take() {
                let _ = asker.send(bound.clone());
            }
            let server = tokio::spawn(shuffle::serve(listener, self.outputs));
            let _server = AbortOnDropHandle::new(server);
            self.driver.run(&bound, &self.config.drain).await
        })
    }
}
