//! The executor's own end: a user's program that a worker has started to run one job's attempts.

use std::io;
use std::os::fd::AsFd;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use mr_core::Action;
use mr_data::Downstream;
use mr_protocol::{Error, JobSpec, OrderCodec, blocking};
use mr_transport::{Sender, Stream, async_trait};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::Executor;
use super::messages::{ARGUMENTS, AttemptNews, LoadJob, MARK, RunAttempt};
use super::switchboard::Switchboard;
use super::threads::{ThreadExecutor, load};
use crate::attempt::{Attempt, PROGRESS_INTERVAL, on_own_thread};
use crate::config::Catalog;
use crate::peers::{Dial, Peer, Peers};
use crate::shuffle::Holders;

const WORKER: &str = "the worker";

/// Whether a worker has started this process as an executor, so that it should call [`execute`].
pub fn is_executor() -> bool {
    was_started_as(MARK, ARGUMENTS)
}

/// Whether this process has a mark in its environment, and these last arguments. Any before them
/// are an interpreter's own.
pub fn was_started_as(mark: &str, arguments: [&str; 2]) -> bool {
    let all: Vec<_> = std::env::args_os().collect();
    std::env::var_os(mark).is_some() && all.ends_with(&arguments.map(Into::into))
}

/// Runs attempts for the worker that started this process, until that worker is gone.
pub fn execute(catalog: Arc<dyn Catalog>) -> BoxFuture<'static, Result<(), Error>> {
    Box::pin(load_and_serve(catalog))
}

async fn load_and_serve(catalog: Arc<dyn Catalog>) -> Result<(), Error> {
    let switchboard = Arc::new(take_switchboard().map_err(unreachable)?);
    let mut first = switchboard.accept().await.map_err(unreachable)?;
    mr_protocol::answer(&mut first, 0).await?;
    let LoadJob {
        encoded_spec,
        files,
        scratch,
    } = first.receiver.recv().await?;

    let spec = JobSpec::decode(&encoded_spec.into())
        .ok_or(Error::Refused("a job's description is malformed".into()))?;
    let code = spec.code.clone();
    let loaded = tokio::select! {
        loaded = blocking(move || load(&*catalog, &code)) => loaded,
        // The worker says nothing more on this stream, so it has gone.
        _ = first.receiver.recv_bytes() => return Ok(()),
    };
    first.sender.send(&loaded.as_ref().map(drop)).await?;
    let Ok(runner) = loaded else { return Ok(()) };
    let holders = Holders::new(Arc::new(Peers::new(switchboard.clone())), None);
    let executor = Arc::new(ThreadExecutor::new(
        spec.into(),
        runner,
        files,
        holders,
        scratch.into(),
    ));

    let mut streams = JoinSet::new();
    while let Ok(stream) = switchboard.accept().await {
        while streams.try_join_next().is_some() {}
        streams.spawn(run_attempts(stream, executor.clone()));
    }
    Ok(())
}

/// The switchboard is this process's standard input, which job code must then find empty.
fn take_switchboard() -> io::Result<Switchboard> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Switchboard::new(socket, WORKER)
}

fn unreachable(cause: io::Error) -> Error {
    mr_transport::Error::connect(WORKER, cause).into()
}

#[async_trait]
impl Dial for Switchboard {
    async fn dial(&self, peer: Peer) -> Result<Stream, Error> {
        let mut stream = self.open().await.map_err(unreachable)?;
        stream.sender.send(&peer).await?;
        let dialled: Result<(), String> = stream.receiver.recv().await?;
        dialled.map_err(Error::Refused)?;
        Ok(stream)
    }
}

async fn run_attempts(stream: Stream, executor: Arc<ThreadExecutor>) -> Result<(), Error> {
    let (sender, mut receiver) = stream.split();
    let worker = Arc::new(ToWorker {
        sender: Mutex::new(sender),
        runtime: Handle::current(),
    });
    let mut codec = OrderCodec::default();
    loop {
        let RunAttempt { order, memory } = receiver.recv().await?;
        let Action::Assign { assignment, .. } = codec.unpack(order) else {
            return Err(Error::Refused("an executor runs only assignments".into()));
        };
        let attempt = Arc::new(Attempt::new(assignment, memory));
        let _stop_on_error = attempt.stop.clone().drop_guard();
        let work = {
            let attempt = attempt.clone();
            let executor = executor.clone();
            let worker = worker.clone();
            move || executor.run(&attempt, worker)
        };
        let mut running = pin!(on_own_thread(attempt.assignment.task.to_string(), work));
        let ended = loop {
            tokio::select! {
                ended = &mut running => break ended,
                () = tokio::time::sleep(PROGRESS_INTERVAL) => {
                    let progress = attempt.progress.lock().clone();
                    worker.send(&AttemptNews::Progress(progress)).await?;
                }
                _ = receiver.recv_bytes(), if !attempt.stop.is_cancelled() => attempt.stop.cancel(),
            }
        };
        worker.send(&AttemptNews::Ended(ended)).await?;
    }
}

/// The half of an attempt's stream that both its thread and the runtime write to.
struct ToWorker {
    sender: Mutex<Sender>,
    runtime: Handle,
}

impl ToWorker {
    async fn send(&self, message: &AttemptNews) -> mr_transport::Result<()> {
        self.sender.lock().await.send(message).await
    }
}

impl Downstream for ToWorker {
    fn append(&self, partition: u32, records: &[u8]) -> Result<(), mr_data::Error> {
        let sent = self.runtime.block_on(async {
            let mut sender = self.sender.lock().await;
            sender.feed(&AttemptNews::Chunk(partition)).await?;
            sender.feed_bytes(Bytes::copy_from_slice(records)).await
        });
        sent.map_err(|error| mr_data::Error::Shuffle(error.into()))
    }
}
