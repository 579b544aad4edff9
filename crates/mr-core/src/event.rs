//! The scheduler's input.

use alloc::{string::String, vec::Vec};

use crate::{JobId, JobPlan, Offer, Progress, Report, WorkerId};

/// Something that happened. An event about an unknown job, worker or attempt changes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Starts a job. If the id is known nothing starts, and an ended job's end is announced again.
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
    /// A worker connected. It starts afresh even under a known id: with no attempts, no parked
    /// requests and no admissions. So a worker abandons its attempts when its connection ends.
    Join {
        /// The worker.
        worker: WorkerId,
        /// A name for display.
        name: String,
        /// The map outputs that it holds. Those that match a winner's digest spare reruns.
        outputs: Vec<Offer>,
    },
    /// A worker that has joined runs on another's slots, as a second process on one machine does.
    /// Each of its attempts then takes one of the host's parked requests too. While the host is
    /// away, its guests together run no more than one of them asks for. A host cannot be a guest.
    Guest {
        /// The guest.
        worker: WorkerId,
        /// The worker whose slots they are. It may join later.
        host: WorkerId,
    },
    /// Lets a worker that has joined run the tasks of a job that has been submitted.
    Admit {
        /// The worker.
        worker: WorkerId,
        /// The job.
        job: JobId,
        /// Whether to serve it before workers that are not preferred.
        preferred: bool,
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
    /// A worker's connection closed. It may join again.
    Lost {
        /// The worker.
        worker: WorkerId,
    },
    /// A worker takes no new tasks, and gets [`Action::Exit`](crate::Action::Exit) once no job needs it.
    Drain {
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
    /// Time passed. Due at [`Scheduler::poll_timeout`](crate::Scheduler::poll_timeout); harmless at any time.
    Tick,
}
