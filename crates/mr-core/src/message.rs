//! What travels between the scheduler and its workers.

use alloc::{collections::BTreeMap, string::String, sync::Arc, vec::Vec};

use serde::{Deserialize, Serialize};

use crate::{AttemptId, JobId, Task, WorkerId};

/// Named totals.
pub type Counters = BTreeMap<String, u64>;

/// An attempt for a worker to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    /// The job.
    pub job: JobId,
    /// The task.
    pub task: Task,
    /// The attempt, which its heartbeats and its report must name.
    pub attempt: AttemptId,
    /// For a map, the sample task's result. Otherwise empty.
    pub sample: Arc<[u8]>,
    /// For a reducer, where each map's output is, in map order. Otherwise empty.
    pub sources: Arc<[Source]>,
}

impl Assignment {
    /// The report that this attempt ended with `outcome`.
    pub fn report(&self, outcome: Outcome) -> Report {
        Report {
            job: self.job,
            attempt: self.attempt,
            outcome,
        }
    }
}

/// Where one map's output is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    /// The worker that holds it.
    pub worker: WorkerId,
    /// The attempt that made it.
    pub attempt: AttemptId,
}

/// A finished map output that a joining worker holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    /// The job.
    pub job: JobId,
    /// The map's index.
    pub map: u32,
    /// The attempt that made it, by which reducers will ask for it.
    pub attempt: AttemptId,
    /// Its [`Output::digest`].
    pub digest: u64,
}

/// What a heartbeat says of one running attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The attempt.
    pub attempt: AttemptId,
    /// How far it has come; for a map, in the unit of its weight. Any change counts as progress.
    pub done: u64,
    /// A short text for display. A change of it counts as progress too.
    pub status: Option<String>,
    /// The worker on which a reducer's fetch is stalled.
    pub waiting_on: Option<WorkerId>,
}

impl Progress {
    /// Progress with no status text and no stalled fetch.
    pub fn new(attempt: AttemptId, done: u64) -> Self {
        Self {
            attempt,
            done,
            status: None,
            waiting_on: None,
        }
    }
}

/// A worker's last word on an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The job.
    pub job: JobId,
    /// The attempt.
    pub attempt: AttemptId,
    /// How it ended.
    pub outcome: Outcome,
}

/// How an attempt ended, as its worker saw it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// It did its task.
    Succeeded(Output),
    /// It could not do its task.
    Failed(Failure),
    /// A reducer could not get a map's output, which is not held against the reducer.
    FetchFailed {
        /// The map's index.
        map: u32,
        /// That map's entry in [`Assignment::sources`].
        source: Source,
        /// What went wrong.
        fault: FetchFault,
    },
}

/// What a successful attempt made. It is journalled, so its layout is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Identifies a map's data: reducers must be free to mix outputs whose digests are equal.
    pub digest: u64,
    /// Opaque. A sample's goes to the maps, and a final task's to [`Action::Publish`](crate::Action::Publish).
    pub result: Vec<u8>,
    /// This attempt's share of the job's counters.
    pub counters: Counters,
    /// What a reducer read, for display.
    pub partition: Option<Partition>,
}

/// The input of one reducer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// Its size.
    pub bytes: u64,
    /// A note on its heaviest key.
    pub heaviest_key: Option<String>,
}

/// Why an attempt failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What the scheduler should do about it.
    pub kind: FailureKind,
    /// The cause, for a person.
    pub message: String,
    /// The end of the task's standard error.
    pub stderr: Option<String>,
}

impl Failure {
    /// A failure with no standard error.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            stderr: None,
        }
    }
}

/// What can cure a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// Perhaps another attempt. This one is charged to the task.
    Retryable,
    /// Nothing: the job fails at once.
    Fatal,
    /// Another worker, as with a full disk. The task is charged only if there is none.
    Worker,
}

/// Why a fetch failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FetchFault {
    /// The holder did not answer, or stopped sending.
    Unreachable,
    /// The holder answered, but the data was missing, short or corrupt.
    Damaged,
}
