//! All that a worker must know of a job. It is journalled, so its layout is a stored format.

use std::ffi::OsString;

use bytes::Bytes;
use mr_core::{JobId, JobPlan};
use mr_data::{Compression, Reading, Split};
use mr_store::{BlobId, Destination, InputList};
use serde::{Deserialize, Serialize};

/// Raise this with any change to the types here or to those that they hold, and read the old layout too.
const FORMAT: u8 = 1;

/// A planned job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSpec {
    /// Its id.
    pub id: JobId,
    /// What to run.
    pub code: Code,
    /// The input files.
    pub inputs: InputList,
    /// The tag of each path that the files were listed from.
    pub tags: Vec<String>,
    /// How the files are written.
    pub reading: Reading,
    /// The input of each map task.
    pub splits: Vec<Split>,
    /// The number of reducers.
    pub reducers: u32,
    /// How many bad records may be skipped.
    pub skip_bad: u64,
    /// Scripts and side data.
    pub side_files: Vec<SideFile>,
    /// The folder in which the user started the job, if the job runs on that machine alone.
    pub origin: Option<OsString>,
    /// Where the output goes.
    pub destination: Destination,
    /// What its files are called.
    pub naming: Naming,
}

/// Names a job's code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// The job's name in its program.
    pub name: String,
    /// Its own options, in postcard.
    pub options: Vec<u8>,
    /// What a worker's job of that name must match.
    pub version: String,
    /// A program that has the job, for workers that do not.
    pub executable: Option<Executable>,
}

/// A user's program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Executable {
    /// Its contents.
    pub blob: BlobId,
    /// What it runs on.
    pub platform: String,
}

impl Executable {
    /// What this program runs on, such as `x86_64-linux`.
    pub fn this_platform() -> String {
        format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS)
    }
}

/// A file that each worker gets a copy of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SideFile {
    /// Its path in the job's folder.
    pub name: OsString,
    /// Its contents.
    pub blob: BlobId,
    /// Whether it may be run.
    pub is_executable: bool,
}

/// How output files are named and stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Naming {
    /// What comes before the task's number.
    pub prefix: String,
    /// The least number of digits.
    pub digits: usize,
    /// Their compression.
    pub compression: Option<Compression>,
}

/// A job as it goes to a coordinator.
#[derive(Clone, Debug)]
pub struct Submission {
    /// What the scheduler knows, with the encoded [`JobSpec`].
    pub plan: JobPlan,
    /// The contents of the side files and of the executable.
    pub blobs: Vec<Bytes>,
}

impl JobSpec {
    /// The spec with its format's version.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(&(FORMAT, self)).expect("a spec is plain data")
    }

    /// The spec in a plan, unless a newer version wrote it.
    pub fn decode(plan: &JobPlan) -> Option<Self> {
        plan.spec
            .strip_prefix(&[FORMAT])
            .and_then(|bytes| postcard::from_bytes(bytes).ok())
    }

    /// The side files and the executable.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        let executable = self
            .code
            .executable
            .iter()
            .map(|executable| executable.blob);
        self.side_files
            .iter()
            .map(|file| file.blob)
            .chain(executable)
    }

    /// The input of a map task in a few words, for a message.
    pub fn describe_split(&self, map: u32) -> String {
        let file = |index| {
            let file = self.inputs.get(index);
            let file = file.expect("a split names only the job's files");
            (file.name.display().to_string(), file.len)
        };
        match self.splits.get(map as usize) {
            Some(split) => split.describe(file),
            None => "no input".into(),
        }
    }
}
