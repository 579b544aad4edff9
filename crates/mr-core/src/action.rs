//! The scheduler's output.

use alloc::{boxed::Box, vec::Vec};
use core::fmt;

use serde::{Deserialize, Serialize};

use crate::{Assignment, AttemptId, Entry, FailedAttempt, JobId, JobStatus, Task, WorkerId};

/// Something for the driver to do, in the order given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Have a worker run an attempt. This uses up one of its requests.
    Assign {
        /// The worker.
        worker: WorkerId,
        /// What to run.
        assignment: Assignment,
    },
    /// Have a worker abandon an attempt and request work for the freed slot. If the attempt is no
    /// longer running the worker does nothing: it keeps the output and sends no second request.
    Cancel {
        /// The worker.
        worker: WorkerId,
        /// The attempt.
        attempt: AttemptId,
    },
    /// Append to the journal, then answer [`Event::Persisted`](crate::Event::Persisted), once for a
    /// whole batch if you like. A driver with no journal answers at once.
    Persist {
        /// Counts from 1 in each scheduler.
        sequence: u64,
        /// What to append.
        entry: Entry,
    },
    /// Make these results the job's output, then answer [`Event::Published`](crate::Event::Published).
    /// After a recovery this may come again, with the same winners.
    Publish {
        /// The job.
        job: JobId,
        /// One for each reducer, or each map of a map-only job, in order.
        winners: Vec<Winner>,
    },
    /// A job has ended for good, as [`JobStatus::outcome`] says. Its intermediate data can go.
    Ended(Box<JobStatus>),
    /// A worker's lease ran out and it is forgotten. Close its connection, so that it joins again.
    TimedOut {
        /// The worker.
        worker: WorkerId,
    },
    /// A draining worker is no longer needed and is forgotten. Tell it to exit.
    Exit {
        /// The worker.
        worker: WorkerId,
    },
    /// Something worth a line in the log.
    Notice(Notice),
}

/// The attempt whose result counts for a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Winner {
    /// The attempt.
    pub attempt: AttemptId,
    /// Its [`Output::result`](crate::Output::result).
    pub result: Vec<u8>,
}

/// A decision or a mishap that needs nothing from the driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// An attempt failed, hung or died with its worker.
    AttemptFailed(Box<FailedAttempt>),
    /// A worker went quiet, so its work is being duplicated.
    Silent {
        /// The worker.
        worker: WorkerId,
    },
    /// A worker gets no more of a job's tasks while the job has other workers.
    SetAside {
        /// The job.
        job: JobId,
        /// The worker.
        worker: WorkerId,
    },
    /// One worker cannot fetch from another that the scheduler has not lost.
    Unreachable {
        /// The job.
        job: JobId,
        /// The worker that holds map outputs.
        holder: WorkerId,
        /// The worker that tried to fetch them.
        from: WorkerId,
    },
    /// A map's output was missing or corrupt, and will be remade.
    Damaged {
        /// The job.
        job: JobId,
        /// The map's index.
        map: u32,
        /// The worker that held it.
        holder: WorkerId,
    },
    /// A task that is still running elsewhere got another attempt.
    BackupStarted {
        /// The job.
        job: JobId,
        /// The task.
        task: Task,
        /// The worker that runs the backup.
        worker: WorkerId,
    },
    /// A map's rerun gave different data, so the reducers start over.
    OutputChanged {
        /// The job.
        job: JobId,
        /// The map's index.
        map: u32,
    },
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AttemptFailed(failed) => {
                write!(
                    f,
                    "{} failed on worker {}: {}",
                    failed.task, failed.worker, failed.cause
                )
            }
            Self::Silent { worker } => write!(f, "worker {worker} is silent"),
            Self::SetAside { worker, .. } => write!(f, "worker {worker} is set aside"),
            Self::Unreachable { holder, from, .. } => {
                write!(f, "worker {from} cannot reach worker {holder}")
            }
            Self::Damaged { map, holder, .. } => {
                write!(
                    f,
                    "the output of map {map} on worker {holder} is missing or damaged"
                )
            }
            Self::BackupStarted { task, worker, .. } => {
                write!(f, "{task} gets a backup on worker {worker}")
            }
            Self::OutputChanged { map, .. } => {
                write!(
                    f,
                    "map {map} gave different output when rerun, so the reducers start over"
                )
            }
        }
    }
}
