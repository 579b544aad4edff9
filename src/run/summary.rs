//! What a job that succeeded came to.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use mr_core::JobStatus;

/// What a job that succeeded came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The output folder.
    pub output: PathBuf,
    /// The job's own counters, and the engine's, whose names start with `mr.`.
    pub counters: BTreeMap<String, u64>,
    /// The time from its submission to its end.
    pub elapsed: Duration,
    /// All that the scheduler knows of it.
    pub status: JobStatus,
}

impl Summary {
    pub(super) fn new(output: PathBuf, status: JobStatus) -> Self {
        let ended = status.ended.unwrap_or(status.started);
        Self {
            output,
            counters: status.counters.clone(),
            elapsed: Duration::from_millis(ended.saturating_sub(status.started)),
            status,
        }
    }

    /// A counter's total, which is 0 if nothing was added to it.
    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).copied().unwrap_or(0)
    }
}
