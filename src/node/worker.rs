//! Runs a worker with an app's jobs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mr_protocol::Cluster;
use mr_transport::Transport;
use mr_worker::{Config, Worker};

use super::machine::{Allotment, Resources};
use super::runtime::block_on;
use super::signals::{Interruption, Signals};
use crate::app::App;
use crate::error::RunError;

const DEFAULT_GRACE: Duration = Duration::from_secs(30);

/// A worker's settings, with the defaults of one that stands alone.
pub(crate) fn worker_config(
    app: App,
    cluster: Cluster,
    dir: PathBuf,
    allotment: Allotment,
) -> Config {
    Config {
        cluster,
        catalog: Arc::new(app),
        dir,
        slots: allotment.slots,
        memory: allotment.memory,
        listen: None,
        advertise: None,
        write_behind: true,
        grace: DEFAULT_GRACE,
    }
}

/// Runs the worker of this process until it is done, or until `quit` ends.
///
/// SIGTERM drains it, and a second one stops it. So does Ctrl-C, if it `heeds_ctrl_c`.
pub(crate) async fn run_worker(
    config: Config,
    heeds_ctrl_c: bool,
    quit: impl Future<Output = ()>,
) -> Result<(), RunError> {
    let mut signals = Signals::catch(true)?;
    let transport = config.cluster.transport.clone();
    let worker = Worker::new(config)?;
    let drain = worker.drain();
    let interrupted = async {
        loop {
            match signals.next().await {
                Interruption::Person if !heeds_ctrl_c => {}
                Interruption::System if !drain.is_cancelled() => {
                    tracing::info!("draining: finishing what running jobs need from this worker");
                    drain.cancel();
                }
                Interruption::Person | Interruption::System => return,
            }
        }
    };
    let ended = tokio::select! {
        ended = worker.run() => ended,
        () = interrupted => Ok(()),
        () = quit => Ok(()),
    };
    transport.shutdown().await;
    Ok(ended?)
}

impl App {
    /// Works for the coordinator at an address of your own transport, as `mr worker` does, and returns
    /// when that is done. Other workers fetch from this one at `listen`. See
    /// [`Run::listen_with`](crate::Run::listen_with).
    pub fn work(
        &self,
        transport: Arc<dyn Transport>,
        coordinator: &str,
        listen: &str,
    ) -> Result<(), RunError> {
        let cluster = Cluster {
            transport,
            addresses: vec![coordinator.into()],
        };
        let resources = Resources::default();
        let config = Config {
            listen: Some(listen.into()),
            ..worker_config(self.clone(), cluster, resources.dir(), resources.allot(1)?)
        };
        block_on(async { Ok(Worker::new(config)?.run().await?) })
    }
}
