//! The names of jobs, workers, tasks and attempts.

use core::fmt;

use serde::{Deserialize, Serialize};

/// A time, or a span of time, in milliseconds on the caller's clock.
///
/// Any origin works. Jobs' start and end times are journalled, so a driver that recovers should
/// count from one that outlives it, such as the Unix epoch.
pub type Millis = u64;

/// Names a job. The caller picks it at random, so that nothing of an earlier job can pass for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

/// Names a worker. A restarted process takes a new id; one that only reconnects keeps its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkerId(pub u64);

/// Names one try at a task. It is never reused among the schedulers that share a journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId(pub u64);

impl AttemptId {
    const SERIAL_BITS: u32 = 40;

    pub(crate) fn first_of(epoch: u32) -> Self {
        Self(u64::from(epoch) << Self::SERIAL_BITS)
    }
}

/// One unit of a job's work: a task of one of its stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Task {
    /// The stage's position in [`JobPlan::stages`](crate::JobPlan::stages).
    pub stage: u32,
    /// The task's position in that stage.
    pub index: u32,
}

impl Task {
    /// The task with this index in this stage.
    pub const fn new(stage: u32, index: u32) -> Self {
        Self { stage, index }
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

/// Shows `epoch.serial`, where the epoch counts recoveries.
impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}.{}",
            self.0 >> Self::SERIAL_BITS,
            self.0 & ((1 << Self::SERIAL_BITS) - 1)
        )
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} of stage {}", self.index, self.stage)
    }
}
