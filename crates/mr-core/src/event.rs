//! The scheduler's input.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::{JobId, JobPlan, Offer, Progress, Report, Task, WorkerId};

/// Something that happened. One that comes out of order is not acted on, and is answered with
/// [`Action::Rejected`](crate::Action::Rejected).
///
/// A [`Worker`](crate::Worker) makes the events that have a [`sender`](Self::sender), in the right
/// order. The others come from users and from the driver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// Starts a job. If the id is known, nothing new starts: an ended job's end is announced again,
    /// and a [resumable](JobPlan::resumable) one that waits goes on, with its old stages and the
    /// rest of this plan.
    Submit(JobPlan),
    /// Ends a job as cancelled, unless all of its tasks are done already.
    Cancel {
        /// The job.
        job: JobId,
    },
    /// Like [`Cancel`](Self::Cancel), for a job that the driver finds it cannot run.
    Abort {
        /// The job.
        job: JobId,
        /// Why, for a person.
        reason: String,
    },
    /// Gives up the finished tasks of a [resumable](JobPlan::resumable) job that waits, and ends it.
    Discard {
        /// The job.
        job: JobId,
    },
    /// A worker connected. It starts afresh even under a known id: with no attempts, no parked
    /// requests and no admissions.
    Join {
        /// The worker.
        worker: WorkerId,
        /// A name for display.
        name: String,
        /// The outputs that it holds. Those that match a winner's digest spare reruns.
        outputs: Vec<Offer>,
    },
    /// A worker can run a job's tasks. It answers [`Action::Prepare`](crate::Action::Prepare).
    Admit {
        /// The worker.
        worker: WorkerId,
        /// The job.
        job: JobId,
        /// Whether to serve it before workers that are not preferred.
        preferred: bool,
    },
    /// A worker cannot run a job's tasks. It answers [`Action::Prepare`](crate::Action::Prepare).
    Refuse {
        /// The worker.
        worker: WorkerId,
        /// The job.
        job: JobId,
        /// Why, for a person.
        reason: String,
    },
    /// A worker has one more free slot. The request stays parked until there is work for it.
    Request {
        /// The worker.
        worker: WorkerId,
    },
    /// A worker is alive. Idle workers send these too. Stragglers and hung tasks are found here.
    Heartbeat {
        /// The worker.
        worker: WorkerId,
        /// Every attempt that it is running.
        attempts: Vec<Progress>,
    },
    /// An attempt ended. Its slot is offered again by a separate [`Event::Request`].
    Report {
        /// The worker that ran it.
        worker: WorkerId,
        /// How it ended.
        report: Report,
    },
    /// A worker holds the copy that [`Action::Copy`](crate::Action::Copy) asked for.
    Copied {
        /// The worker.
        worker: WorkerId,
        /// The output.
        offer: Offer,
    },
    /// A worker could not make the copy that [`Action::Copy`](crate::Action::Copy) asked for.
    CopyFailed {
        /// The worker.
        worker: WorkerId,
        /// The job.
        job: JobId,
        /// The task whose output it was.
        task: Task,
    },
    /// A worker takes no new tasks, and gets [`Action::Exit`](crate::Action::Exit) once no job
    /// needs it.
    Drain {
        /// The worker.
        worker: WorkerId,
    },
    /// A worker's connection closed. It may join again. This is harmless for a worker that has
    /// left already.
    Lost {
        /// The worker.
        worker: WorkerId,
    },
    /// Every journal entry up to and including this one is durable.
    Persisted {
        /// The number from [`Action::Persist`](crate::Action::Persist).
        sequence: u64,
    },
    /// The answer to [`Action::Publish`](crate::Action::Publish).
    Published {
        /// The job.
        job: JobId,
        /// An error fails the job with that message.
        result: Result<(), String>,
    },
    /// Time passed. It is due at [`Scheduler::poll_timeout`](crate::Scheduler::poll_timeout), and
    /// harmless at any time.
    Tick,
}

impl Event {
    /// The worker that says this, if it is a worker's message.
    pub fn sender(&self) -> Option<WorkerId> {
        match *self {
            Self::Join { worker, .. }
            | Self::Admit { worker, .. }
            | Self::Refuse { worker, .. }
            | Self::Request { worker }
            | Self::Heartbeat { worker, .. }
            | Self::Report { worker, .. }
            | Self::Copied { worker, .. }
            | Self::CopyFailed { worker, .. }
            | Self::Drain { worker } => Some(worker),
            Self::Submit(_)
            | Self::Cancel { .. }
            | Self::Abort { .. }
            | Self::Discard { .. }
            | Self::Lost { .. }
            | Self::Persisted { .. }
            | Self::Published { .. }
            | Self::Tick => None,
        }
    }
}
