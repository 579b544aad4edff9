//! What connections ask of the driver.

use std::sync::Arc;

use mr_core::{Action, Event, JobId, JobPlan, Status, WorkerId};
use mr_protocol::{Addresses, Update};
use tokio::sync::{mpsc, oneshot, watch};

use crate::job::SubmittedJob;

pub(crate) type Reply<T> = oneshot::Sender<T>;
/// That a user's request is done, or why it is refused.
pub(crate) type Acceptance = Result<(), String>;

pub(crate) enum DriverCommand {
    /// A worker has connected. Its `Join` comes next.
    Connected(WorkerId, WorkerLink),
    /// What one connection of a worker has said, or that it is lost.
    FromWorker {
        worker: WorkerId,
        connection: u64,
        event: Event,
    },
    Submit {
        plan: JobPlan,
        job: Box<SubmittedJob>,
        /// Whether this coordinator sees the job's files.
        visibility: Acceptance,
        reply: Reply<Acceptance>,
    },
    Cancel(JobId, Reply<Acceptance>),
    /// Fails a job, if it still runs, since nobody is left to take its output.
    Abandon(JobId, Reply<WatchReply>),
    Status(Reply<Status>),
    Watch(JobId, Reply<WatchReply>),
    Job(JobId, Reply<Option<Arc<SubmittedJob>>>),
}

/// One connection of a worker. Dropping it closes the connection, after what was sent.
pub(crate) struct WorkerLink {
    /// Tells this connection from an earlier one of the same worker.
    pub(crate) connection: u64,
    /// It holds at most a few orders for each of the worker's slots, heartbeats and jobs.
    pub(crate) orders: mpsc::UnboundedSender<WorkerOrder>,
}

/// An action for a worker, with where the other workers are.
pub(crate) struct WorkerOrder {
    pub(crate) action: Action,
    pub(crate) addresses: Addresses,
}

/// How a watched job stands.
pub(crate) struct WatchReply {
    pub(crate) update: Result<Update, String>,
    /// While the job runs, a channel that closes at its end.
    pub(crate) end: Option<watch::Receiver<()>>,
}
