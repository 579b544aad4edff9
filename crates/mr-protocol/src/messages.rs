//! The messages, in postcard.

use std::ops::Range;

use mr_core::{AttemptId, JobId, JobPlan, JobStatus, Millis};
use mr_store::BlobId;
use serde::{Deserialize, Serialize};

/// What a coordinator can be asked. A user's request is answered with a `Result<T, String>`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// From here on the stream carries a worker's `mr_core::Event`s, and
    /// [`PackedOrder`](crate::PackedOrder)s for it. The first event is its `Join`, whose name is the
    /// address at which other workers can fetch from it. A job's spec follows its `Prepare` as a payload.
    Work,
    /// Starts a job. Its encoded [`JobSpec`](crate::JobSpec) follows, and then its side files, one
    /// payload each. The answer is `()`.
    Submit {
        /// The job, without its `spec`.
        plan: JobPlan,
        /// How many side files follow.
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
    /// Reads a range of an input file. The answer is payloads, an empty one, and a
    /// `Result<(), Failure>`.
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
    /// Makes a place on the coordinator's disk for the output of a job that is yet to be submitted.
    /// The answer is its `Destination`, and the user's next and last message is a [`Claim`]. If the
    /// stream ends first, so does the job, and its output is removed.
    Hold(JobId),
}

/// What becomes of an output that a coordinator holds. Either way, the last answer is `()`, and
/// comes once the output has been removed.
#[derive(Debug, Serialize, Deserialize)]
pub enum Claim {
    /// The first answer is the names of its files. Each then comes as for [`Request::Read`].
    Fetch,
    /// Nobody wants it.
    Discard,
}

/// How a watched job stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    /// The job.
    pub job: JobStatus,
    /// The time on the coordinator's clock.
    pub now: Millis,
}

/// What a worker that holds outputs can be asked.
#[derive(Debug, Serialize, Deserialize)]
pub enum ShuffleRequest {
    /// The answer is a [`Distance`]. Then, for each output in turn, it is a
    /// `Result<Vec<Extent>, Unserved>` and one payload for each extent. A payload that is shorter than
    /// its extent is compressed with zstd. An empty one only shows that the next is on its way.
    Fetch(Fetch, Credit),
    /// Replaces the credit of the answer that is being sent, if there still is one.
    Credit(Credit),
}

/// How much of an answer its reader has room for, and in what form.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Credit {
    /// The holder pauses once the payloads after its [`Distance`] have this many bytes.
    pub bytes: u64,
    /// Whether the reader finds the network slow enough for compression to pay.
    pub compress: bool,
}

/// Where a holder is, seen from its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Distance {
    /// Its answers say nothing about the network, and are never compressed.
    SameMachine,
    /// Its answers cross the network.
    OtherMachine,
}

/// Some partitions of some outputs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetch {
    /// The job.
    pub job: JobId,
    /// The partitions.
    pub partitions: Range<u32>,
    /// The attempts that made the outputs.
    pub attempts: Vec<AttemptId>,
}

/// Why a worker does not send an output.
#[derive(Debug, Serialize, Deserialize)]
pub enum Unserved {
    /// It is missing or damaged, so it must be remade.
    Damaged,
    /// The worker cannot open it just now, for this reason.
    Failed(String),
}
