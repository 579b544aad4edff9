//! The ways a job ends. These are journalled, so their layout is a stored format.

use alloc::string::String;

use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::{Failure, Millis, Task};

/// Why a job has no output.
#[derive(Clone, Debug, PartialEq, Eq, Error, Serialize, Deserialize)]
pub enum JobError {
    /// It was cancelled.
    #[error("the job was cancelled")]
    Cancelled,
    /// A task ran out of attempts, or failed in a way that no retry can cure.
    #[error("{task} failed on attempt {attempts}: {cause}")]
    Task {
        /// The task.
        task: Task,
        /// How many of its attempts failed.
        attempts: u32,
        /// Why the last one did.
        cause: Cause,
    },
    /// A counter passed [`JobPlan::counter_limit`](crate::JobPlan::counter_limit).
    #[error("the counter \"{counter}\" reached {total}, over its limit of {limit}")]
    CounterLimit {
        /// The counter's name.
        counter: String,
        /// Its limit.
        limit: u64,
        /// Its total.
        total: u64,
    },
    /// The driver could not publish the output.
    #[error("could not publish the output: {0}")]
    Publish(String),
    /// The driver could not run it, for this reason.
    #[error("{0}")]
    Aborted(String),
}

/// Why an attempt came to nothing.
#[derive(Clone, Debug, PartialEq, Eq, Error, Serialize, Deserialize)]
pub enum Cause {
    /// Its worker said so.
    #[error("{}", .0.message)]
    Reported(Failure),
    /// Its worker died, disconnected or outstayed its lease.
    #[error("its worker was lost while running it")]
    WorkerLost,
    /// Its progress stood still for this long.
    #[error("it made no progress for {0} ms")]
    NoProgress(Millis),
    /// Reducers found its output missing or corrupt.
    #[error("its output was missing or damaged when fetched")]
    OutputDamaged,
}
