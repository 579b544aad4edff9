//! The scheduler's output.

use alloc::{boxed::Box, string::String, vec::Vec};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::{Assignment, AttemptId, Entry, JobId, JobStatus, Notice, Offer, Winner, WorkerId};

/// Something for the driver to do, in the order given.
///
/// An action that has a [`recipient`](Self::recipient) is a message: hand it to that
/// [`Worker`](crate::Worker), which knows what to do. The driver carries out the others itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// The answer to [`Event::Join`](crate::Event::Join).
    Welcome {
        /// The worker.
        worker: WorkerId,
        /// The jobs that have not ended. What the worker holds of any other can go.
        jobs: Vec<OpenJob>,
        /// Whether this scheduler takes [one job](crate::Config::one_job) only, and so is not
        /// worth waiting for without end.
        one_job: bool,
    },
    /// Have a worker get ready for a job, and then admit it or refuse.
    Prepare {
        /// The worker.
        worker: WorkerId,
        /// The job.
        job: OpenJob,
        /// The job's [`spec`](crate::JobPlan::spec).
        #[serde(with = "crate::shared_bytes")]
        spec: Bytes,
    },
    /// Have a worker run an attempt. This uses up one of its requests.
    Assign {
        /// The worker.
        worker: WorkerId,
        /// What to run.
        assignment: Assignment,
    },
    /// Have a worker abandon an attempt and request work for the freed slot. If the attempt is no
    /// longer running, the worker does nothing.
    Cancel {
        /// The worker.
        worker: WorkerId,
        /// The attempt.
        attempt: AttemptId,
    },
    /// Have a worker fetch a whole output and keep it too. This takes no slot.
    Copy {
        /// The worker.
        worker: WorkerId,
        /// The output.
        offer: Offer,
        /// A worker that holds it.
        from: WorkerId,
    },
    /// Have a worker free outputs that nothing needs.
    Release {
        /// The worker.
        worker: WorkerId,
        /// The job.
        job: JobId,
        /// The attempts that made them.
        attempts: Vec<AttemptId>,
    },
    /// Have a worker drop all that it has of a job that has ended.
    Forget {
        /// The worker.
        worker: WorkerId,
        /// The job.
        job: JobId,
    },
    /// The answer to a heartbeat, by which a worker knows that its scheduler lives.
    Alive {
        /// The worker.
        worker: WorkerId,
    },
    /// A worker's lease ran out and it is forgotten, so it must join again.
    TimedOut {
        /// The worker.
        worker: WorkerId,
    },
    /// A worker is no longer needed and is forgotten, so it may exit.
    Exit {
        /// The worker.
        worker: WorkerId,
    },
    /// Append to the journal, then answer [`Event::Persisted`](crate::Event::Persisted), once for a
    /// whole batch if you like. A driver with no journal answers at once.
    Persist {
        /// Counts from 1 in each scheduler.
        sequence: u64,
        /// What to append.
        entry: Entry,
    },
    /// Make these results the job's output, then answer
    /// [`Event::Published`](crate::Event::Published). After a recovery this may come again, with
    /// the same winners.
    Publish {
        /// The job.
        job: JobId,
        /// One for each task of the final stages, in order.
        winners: Vec<Winner>,
    },
    /// A job has ended, as [`JobStatus::outcome`] says, and the journal knows all that it did.
    Ended(Box<JobStatus>),
    /// The last event came out of order, and was not acted on.
    Rejected(Rejection),
    /// Something worth a line in the log.
    Notice(Notice),
}

impl Action {
    /// The worker to hand this to, if it is a message for one.
    pub fn recipient(&self) -> Option<WorkerId> {
        match *self {
            Self::Welcome { worker, .. }
            | Self::Prepare { worker, .. }
            | Self::Assign { worker, .. }
            | Self::Cancel { worker, .. }
            | Self::Copy { worker, .. }
            | Self::Release { worker, .. }
            | Self::Forget { worker, .. }
            | Self::Alive { worker }
            | Self::TimedOut { worker }
            | Self::Exit { worker }
            | Self::Rejected(Rejection::UnknownWorker(worker)) => Some(worker),
            Self::Persist { .. }
            | Self::Publish { .. }
            | Self::Ended(_)
            | Self::Rejected(_)
            | Self::Notice(_) => None,
        }
    }
}

/// A job that has not ended for good, as a worker is told of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenJob {
    /// Its id.
    pub id: JobId,
    /// Whether it is [resumable](crate::JobPlan::resumable), so that its outputs are worth keeping
    /// after the worker has left.
    pub resumable: bool,
}

/// Why an event was not acted on.
#[derive(Clone, Debug, PartialEq, Eq, Error, Serialize, Deserialize)]
pub enum Rejection {
    /// It came from a worker that has not joined, or has been given up since.
    #[error("worker {0} has not joined")]
    UnknownWorker(WorkerId),
    /// It names a job that was never submitted, or is no longer remembered.
    #[error("there is no job {0}")]
    UnknownJob(JobId),
    /// It is meant for a running job, and this one has finished its tasks or has ended.
    #[error("job {0} is no longer running")]
    NotRunning(JobId),
    /// It discards a job that does not wait to be resumed.
    #[error("job {0} does not wait to be resumed")]
    NotWaiting(JobId),
    /// It answers an [`Action::Publish`] that was not given.
    #[error("job {0} is not being published")]
    NotPublishing(JobId),
    /// It reports on an attempt that has ended already, as one that was cancelled has. An output
    /// that it left is kept as a spare if it equals the winner's, and released if not.
    #[error("attempt {0} is not running")]
    NotAttempted(AttemptId),
    /// It confirms a journal entry that was not given.
    #[error("there is no journal entry {0}")]
    NotIssued(u64),
    /// It submits a plan that [`JobPlan::check`](crate::JobPlan::check) refuses.
    #[error("the job's plan is wrong: {0}")]
    BadPlan(String),
    /// It submits a second job to a scheduler that takes [one](crate::Config::one_job).
    #[error("this scheduler runs one job only")]
    OneJobOnly,
}
