//! The messages, in postcard.

use std::sync::Arc;

use mr_core::{
    Assignment, AttemptId, JobId, JobPlan, JobStatus, Offer, Progress, Report, WorkerId,
};
use mr_store::BlobId;
use serde::{Deserialize, Serialize};

use crate::JobSpec;

/// What a coordinator can be asked. A user's request is answered with a `Result<T, String>`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// From here on the stream carries [`FromWorker`] and [`ToWorker`].
    Join(Join),
    /// Starts a job. Its side files follow, one payload each. The answer is `()`.
    Submit {
        /// The job, with a [`JobSpec`] as its `spec`.
        plan: JobPlan,
        /// How many payloads follow.
        blobs: usize,
    },
    /// The answers are [`Update`]s, until one shows that the job has ended.
    Watch(JobId),
    /// The answer is the scheduler's `Status`.
    Status,
    /// Ends a job. The answer is `()`.
    Cancel(JobId),
    /// Reads a side file. The answer is as for [`Read`](Self::Read).
    Blob(JobId, BlobId),
    /// Reads a range of an input file. The answer is payloads, an empty one, and a `Result<(), Failure>`.
    Read {
        /// The job.
        job: JobId,
        /// The file's index among the job's.
        file: usize,
        /// The first byte.
        start: u64,
        /// The byte after the last.
        end: u64,
    },
    /// Writes an output file from the payloads that follow, up to an empty one. The answer is a
    /// `Result<Part, Failure>`.
    Write {
        /// The job.
        job: JobId,
        /// The attempt that writes it.
        attempt: AttemptId,
        /// Its name in the output.
        name: String,
    },
}

/// A worker introduces itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Join {
    /// Its id, which is new with each process.
    pub worker: WorkerId,
    /// Where other workers can fetch from it.
    pub address: String,
    /// What it is for, if another worker started it.
    pub guest: Option<Guest>,
    /// The map outputs that it holds.
    pub outputs: Vec<Offer>,
}

/// A user's program that a worker has started for one job.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Guest {
    /// The job.
    pub job: JobId,
    /// That worker, on whose slots it runs.
    pub host: WorkerId,
    /// The bytes of the host's memory for map outputs that it was lent.
    pub pool: usize,
}

/// What a worker tells its coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker {
    /// It can run this job's tasks.
    Ready {
        /// The job.
        job: JobId,
        /// Whether it sees the job's files itself.
        is_direct: bool,
    },
    /// It cannot run this job, for this reason.
    Refuse(JobId, String),
    /// It has one more free slot.
    Request,
    /// It is alive, and runs these attempts.
    Heartbeat(Vec<Progress>),
    /// An attempt ended.
    Report(Report),
    /// It wants to leave once nothing needs it.
    Drain,
}

/// What a coordinator tells a worker.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// The first message. What the worker holds of other jobs than these can go.
    Welcome {
        /// The running jobs.
        jobs: Vec<JobId>,
        /// Whether the coordinator outlives its jobs, and so is worth waiting for without end.
        is_standing: bool,
    },
    /// A job to get ready for.
    Job(Arc<JobSpec>),
    /// An attempt to run; for a reducer, with the workers' addresses.
    Assign(Assignment, Vec<(WorkerId, String)>),
    /// An attempt to abandon.
    Cancel(AttemptId),
    /// The answer to a heartbeat.
    Alive,
    /// A job has ended.
    Forget(JobId),
    /// The worker is no longer needed.
    Exit,
}

/// How a watched job stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    /// The job.
    pub job: JobStatus,
    /// How many workers can run it.
    pub workers: usize,
    /// The time on the coordinator's clock.
    pub now: u64,
}

/// Asks a worker for one partition of some map outputs. For each in turn the answer is an
/// `Option<Vec<Extent>>` and then one payload for each extent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetch {
    /// The job.
    pub job: JobId,
    /// The partition.
    pub partition: u32,
    /// The attempts that made the outputs.
    pub attempts: Vec<AttemptId>,
}
