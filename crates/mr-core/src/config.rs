//! What the caller decides for the scheduler as a whole.

use crate::Millis;

/// The scheduler's deadlines and bounds. The defaults suit heartbeats every 250 to 500 ms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// A worker unheard for this long has its work duplicated elsewhere, but keeps it. Default 2 s.
    pub silence: Millis,
    /// A worker unheard for this long is given up, as is an attempt that heartbeats omit.
    /// Default 10 s.
    pub lease: Millis,
    /// After a recovery, how long from the first [`Event::Join`](crate::Event::Join) the outputs
    /// of finished tasks wait to be offered before they are remade. Default 2 s.
    pub recovery_grace: Millis,
    /// When every worker has refused a job, how long it waits for another before it fails.
    /// Default 3 s, which lets workers come back after a change of leader.
    pub refusal_grace: Millis,
    /// No attempt younger than this gets a backup. Default 1 s.
    pub backup_after: Millis,
    /// Small partitions are merged only as far as leaves a stage this many tasks, and four for
    /// each slot. Default 64, since a task with little data may still be slow.
    pub least_tasks: u32,
    /// Whether the scheduler takes a single job, and dismisses its workers at that job's end. Such
    /// a job is not failed by refusals, since its workers are started for it. Default false.
    pub one_job: bool,
    /// How many ended jobs, departed workers and failed attempts the status keeps, each.
    /// Default 100.
    pub history: usize,
    /// How many ended attempts the status keeps. Default 5,000.
    pub timeline: usize,
    /// A job's final results stay readable after its end if they take at most this many bytes.
    /// Default 64 KiB.
    pub kept_result_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            silence: 2_000,
            lease: 10_000,
            recovery_grace: 2_000,
            refusal_grace: 3_000,
            backup_after: 1_000,
            least_tasks: 64,
            one_job: false,
            history: 100,
            timeline: 5_000,
            kept_result_bytes: 64 << 10,
        }
    }
}
