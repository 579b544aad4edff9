//! What outlives a crash. The layout is a stored format: add variants at the end, and change none.

use alloc::string::String;

use serde::{Deserialize, Serialize};

use crate::{AttemptId, Counters, JobError, JobId, JobPlan, Millis, Output, Task};

/// One record of the journal. Any prefix of a journal is a valid journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    /// A scheduler started. Its attempt ids begin with this number.
    Epoch(u32),
    /// A job was accepted.
    Submitted {
        /// The job.
        plan: JobPlan,
        /// When.
        at: Millis,
    },
    /// A task has a winner. A second one for a map voids every reducer's before it.
    Completed {
        /// The job.
        job: JobId,
        /// The task.
        task: Task,
        /// The winning attempt.
        attempt: AttemptId,
        /// What it made.
        output: Output,
    },
    /// A job ended. This stands alone, so compaction drops the job's other entries.
    Ended {
        /// The job.
        job: JobId,
        /// Its name.
        name: String,
        /// When it was accepted.
        started: Millis,
        /// When it ended.
        ended: Millis,
        /// How many of its maps were completed, and how many it had.
        maps: (u32, u32),
        /// How many of its reducers were completed, and how many it had.
        reduces: (u32, u32),
        /// Its counters.
        counters: Counters,
        /// How it ended.
        outcome: Result<(), JobError>,
    },
}
