//! The ways in which a job or an attempt comes to nothing.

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
    #[error("{stage} {} failed on attempt {attempts}: {cause}", task.index)]
    Task {
        /// The task.
        task: Task,
        /// The name of its stage.
        stage: String,
        /// How many of its attempts failed.
        attempts: u32,
        /// Why the last one did.
        cause: Cause,
    },
    /// A counter passed its limit in [`JobPlan::counter_limits`](crate::JobPlan::counter_limits).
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
    /// The driver or the workers could not run it, for this reason.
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
    /// It showed no sign of life for this long.
    #[error("it made no progress for {0} ms")]
    NoProgress(Millis),
    /// The tasks that read its output found it missing or corrupt.
    #[error("its output was missing or damaged when fetched")]
    OutputDamaged,
}
