//! What the caller decides: for the scheduler as a whole, and for each job.

use alloc::{string::String, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::{JobId, Millis};

/// The scheduler's deadlines and bounds. The defaults suit heartbeats every 250 to 500 ms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// A worker unheard for this long has its work duplicated elsewhere, but keeps it. Default 2 s.
    pub silence: Millis,
    /// A worker unheard for this long is given up, as is an attempt that heartbeats omit. Default 10 s.
    pub lease: Millis,
    /// After recovery, how long from the first [`Event::Join`](crate::Event::Join) finished maps
    /// wait to be offered before they rerun. Default 2 s.
    pub recovery_grace: Millis,
    /// No attempt younger than this gets a backup. Default 1 s.
    pub backup_after: Millis,
    /// How many ended jobs, departed workers and failed attempts the status keeps, each. Default 100.
    pub history: usize,
    /// How many ended attempts the status keeps. Default 5,000.
    pub timeline: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            silence: 2_000,
            lease: 10_000,
            recovery_grace: 2_000,
            backup_after: 1_000,
            history: 100,
            timeline: 5_000,
        }
    }
}

/// All that the scheduler knows of a job. It is journalled, so its layout is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobPlan {
    /// The job's id.
    pub id: JobId,
    /// A name for display.
    pub name: String,
    /// One weight for each map, such as its bytes of input. A heavier map may run longer before it
    /// counts as a straggler.
    pub map_weights: Vec<u64>,
    /// The number of reducers. With none, the maps' results are final and outlive their workers.
    pub reducers: u32,
    /// Whether the job starts with [`Task::Sample`](crate::Task::Sample).
    pub sample: bool,
    /// The job fails when one task has failed this many times in a row.
    pub max_attempts: u32,
    /// Whether stragglers get backup attempts.
    pub backups: bool,
    /// An attempt fails when its progress stands still for this long.
    pub task_timeout: Millis,
    /// The job fails when the total of the counter with this name passes this number.
    pub counter_limit: Option<(String, u64)>,
    /// The driver's own description of the job, handed back by [`Scheduler::plans`](crate::Scheduler::plans).
    pub spec: Vec<u8>,
}

impl JobPlan {
    /// A job of equally heavy maps, with no sample, four attempts, backups and a ten-minute timeout.
    pub fn new(id: JobId, name: impl Into<String>, maps: u32, reducers: u32) -> Self {
        Self {
            id,
            name: name.into(),
            map_weights: alloc::vec![1; maps as usize],
            reducers,
            sample: false,
            max_attempts: 4,
            backups: true,
            task_timeout: 600_000,
            counter_limit: None,
            spec: Vec::new(),
        }
    }
}
