//! The `mr` worker: it runs the tasks that a coordinator assigns, keeps its maps' output, and serves
//! that to reducers.
//!
//! Job code runs on a thread of its own for each attempt, never on the async runtime's, so it
//! cannot starve a heartbeat or a fetch. The runtime must be a multi-threaded one.

mod address;
mod attempt;
mod files;
mod job;
mod jobs;
mod links;
mod scratch;
mod session;
mod shelf;
mod shuffle;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mr_core::WorkerId;
use mr_data::{Pool, Runner};
use mr_protocol::{Cluster, Code, Guest, Leader};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use address::host_of;
pub use scratch::Folder;

use jobs::Jobs;
use links::Links;
use scratch::Scratch;
use session::{End, Session};
use shelf::Shelf;

/// The jobs that a worker can run.
pub trait Catalog: Send + Sync + 'static {
    /// The job that `code` names, or why this program does not have it. It may block.
    fn load(&self, code: &Code) -> Result<Arc<dyn Runner>, String>;

    /// Runs a user's program as a worker for one job, with its scratch under `dir`. `drain` asks it
    /// to leave once it is not needed, and `quit` at once. Dropping the future ends it too.
    fn host(
        &self,
        program: &Path,
        guest: Guest,
        dir: &Path,
        drain: CancellationToken,
        quit: CancellationToken,
    ) -> BoxFuture<'static, Result<(), String>>;
}

/// How a worker is set up.
#[derive(Clone)]
pub struct Config {
    /// Its coordinators.
    pub cluster: Cluster,
    /// The jobs that it can run.
    pub catalog: Arc<dyn Catalog>,
    /// The folder in which it makes its own scratch folder.
    pub dir: PathBuf,
    /// How many tasks it runs at once.
    pub slots: usize,
    /// The bytes that tasks and map outputs may use: half for each.
    pub memory: usize,
    /// Where it serves map outputs. By default on all addresses, at the port of `advertise` or any.
    pub listen: Option<String>,
    /// The `host` or `host:port` that peers should use. By default the address that reaches the coordinator.
    pub advertise: Option<String>,
    /// Whether map outputs are also written to disk, for a successor to reuse.
    pub write_behind: bool,
    /// How long it waits for the coordinator of a one-job run to come back.
    pub grace: Duration,
    /// What it is for, if another worker started it.
    pub guest: Option<Guest>,
}

/// Why a worker ended early.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It has no place for its scratch files.
    #[error("cannot make a scratch folder in {}: {cause}; pass another `--dir`", dir.display())]
    Scratch {
        /// The folder that it was given.
        dir: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// It cannot listen, or its coordinator is wrong or gone.
    #[error(transparent)]
    Network(#[from] mr_protocol::Error),
    /// It cannot run the one job that it came for.
    #[error("{0}")]
    Refused(String),
}

/// Removes the scratch folders that dead workers left in `dir`. It blocks.
pub fn sweep(dir: &Path) -> std::io::Result<()> {
    Scratch::claim(dir).map(|(scratch, _)| scratch.remove())
}

/// What a worker's attempts and servers share.
struct Shared {
    id: WorkerId,
    config: Config,
    scratch: Scratch,
    pool: Pool,
    shelf: Shelf,
    links: Links,
    drain: CancellationToken,
    runtime: tokio::runtime::Handle,
}

/// A worker. Dropping it removes its scratch folder.
pub struct Worker {
    shared: Arc<Shared>,
    keep_scratch: bool,
}

impl Worker {
    /// Claims a scratch folder, and adopts the map outputs that dead workers left beside it.
    pub fn new(config: Config) -> Result<Self, Error> {
        let (scratch, adopted) = Scratch::claim(&config.dir).map_err(|cause| Error::Scratch {
            dir: config.dir.clone(),
            cause,
        })?;
        let shared = Shared {
            id: WorkerId(fastrand::u64(..)),
            pool: Pool::new(config.guest.map_or(config.memory / 2, |guest| guest.pool)),
            shelf: Shelf::new(adopted, config.write_behind),
            links: Links::new(config.cluster.transport.clone()),
            drain: CancellationToken::new(),
            runtime: tokio::runtime::Handle::current(),
            scratch,
            config,
        };
        Ok(Self {
            shared: Arc::new(shared),
            keep_scratch: false,
        })
    }

    /// Makes [`run`](Self::run) take no new tasks, and return once no job needs this worker.
    pub fn drain(&self) {
        self.shared.drain.cancel();
    }

    /// Ends the worker as a crash would, leaving its map outputs for a successor.
    pub fn abandon(mut self) {
        self.keep_scratch = !self.shared.shelf.offers().is_empty();
        // Dropped outputs would remove their files.
        std::mem::forget(self.shared.clone());
    }

    /// Works until the coordinator says that it is done. It follows the leader across restarts.
    pub async fn run(&self) -> Result<(), Error> {
        let shared = &self.shared;
        let listener = address::listen(&shared.config)
            .await
            .map_err(mr_protocol::Error::from)?;
        let bound = listener.address().to_owned();
        let _server =
            AbortOnDropHandle::new(tokio::spawn(shuffle::serve(listener, shared.clone())));
        let (mut jobs, mut leader) = (Jobs::default(), self.wait_for_leader(None).await?);
        while let Some(found) = leader {
            leader = match Session::run(shared, found, &bound, &mut jobs).await? {
                End::Exit => None,
                End::Replaced(successor) => Some(*successor),
                End::Lost { is_standing } => {
                    self.wait_for_leader((!is_standing).then_some(shared.config.grace))
                        .await?
                }
            };
        }
        if shared.drain.is_cancelled() {
            // They drain on their own.
            jobs.outlive_guests().await;
        }
        Ok(())
    }

    /// Gives nothing if the worker is drained first.
    async fn wait_for_leader(&self, patience: Option<Duration>) -> Result<Option<Leader>, Error> {
        let cluster = &self.shared.config.cluster;
        let say_so = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            tracing::info!(
                "waiting for a coordinator at {}, with the same `--transport`",
                cluster.addresses.join(",")
            );
            self.shared.drain.cancelled().await;
        };
        tokio::select! {
            leader = cluster.find_leader_within(patience.unwrap_or(Duration::MAX)) => Ok(Some(leader?)),
            () = say_so => Ok(None),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if !self.keep_scratch {
            self.shared.shelf.retain(|_| false);
            self.shared.scratch.remove();
        }
    }
}
