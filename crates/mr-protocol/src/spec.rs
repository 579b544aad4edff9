//! All that a worker must know of a job. It is journalled by the names of its fields, so a new
//! field must have a default.

use std::ffi::OsString;

use bytes::Bytes;
use mr_core::{JobId, JobPlan, Task};
use mr_data::formats::{Feed, FileInfo, FileList, READER_MEMORY, Writing, reader_memory};
use mr_data::{Compression, Reading, Splits};
use mr_store::{BlobId, Destination, InputList, Part};
use serde::{Deserialize, Serialize};

use crate::stored;

/// A planned job. Only [`decode`](Self::decode) reads all of it back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSpec {
    /// Its id.
    pub id: JobId,
    /// What to run.
    pub code: Code,
    /// What else its result depends on, if it can be resumed.
    pub fingerprints: Vec<Fingerprint>,
    /// The input files.
    #[serde(skip_deserializing)]
    pub inputs: InputList,
    /// The tag of each path that the files were listed from.
    pub tags: Vec<String>,
    /// How the files are written.
    pub reading: Reading,
    /// The form of input that the first splits were cut for. Version 0.1.0 did not record it.
    pub feed: Option<Feed>,
    /// The input of each task that reads files.
    pub splits: Splits,
    /// The names of its stages.
    pub stages: Vec<String>,
    /// For each stage whose tasks read splits, the position of those in `splits`.
    pub stage_sources: Vec<Option<usize>>,
    /// The number of reducers.
    pub reducers: u32,
    /// Scripts and side data.
    pub side_files: Vec<SideFile>,
    /// The folder in which the user started the job, if the job runs on that machine alone.
    pub origin: Option<OsString>,
    /// Where the workers that the run itself starts keep their outputs, if it can be resumed.
    pub scratch: Option<OsString>,
    /// Where the output goes.
    pub destination: Destination,
    /// What its files are called.
    pub naming: Naming,
    /// What they hold.
    #[serde(default)]
    pub writing: Writing,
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
    /// The Python that runs it, if it is Python code.
    #[serde(default)]
    pub python: Option<Python>,
}

/// What a worker needs to start an executor of a Python job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Python {
    /// The version that the job's functions were compiled by, such as `3.12`.
    pub version: String,
    /// The user's own interpreter, which a worker need not have.
    pub interpreter: OsString,
    /// What the job's native module runs on.
    pub platform: String,
    /// The packages that it needs, as pip names them.
    pub requirements: Vec<String>,
    /// The source of the executor. It finds the side files in the folder `$MR_FILES`.
    pub source: String,
}

impl Python {
    /// The folder among the side files that holds the job's functions and modules. Equal functions
    /// need not pickle alike, so a resumed job compares their fingerprints and not these files.
    pub const FOLDER: &str = "mr-python";
}

/// Something outside a job's options that its result depends on, such as a script or a variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fingerprint {
    /// What a person calls it.
    pub name: String,
    /// A hash of its value and of the job's id. The value itself may be a secret.
    pub hash: u64,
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

/// What a task reports, as the scheduler's opaque result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskResult {
    /// The files that it has staged, which are published if it wins.
    pub parts: Vec<Part>,
    /// What it has for the stages that read it by broadcast.
    pub data: Vec<u8>,
}

impl TaskResult {
    /// The result as it is reported. Most maps have none, and that takes no room.
    pub fn encode(&self) -> Vec<u8> {
        if *self == Self::default() {
            return Vec::new();
        }
        stored::encode(self)
    }

    /// A result that was reported, unless a newer version wrote it.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::default());
        }
        stored::decode(bytes)
    }
}

impl JobSpec {
    /// The spec as a plan holds it.
    pub fn encode(&self) -> Bytes {
        stored::encode(self).into()
    }

    /// The spec of a plan, unless a newer version wrote it. The list of input files is most of a
    /// large spec, so it stays in `bytes` and is not copied.
    pub fn decode(bytes: &Bytes) -> Option<Self> {
        #[derive(Deserialize)]
        struct OnlyInputs<'a> {
            inputs: &'a [u8],
        }

        let OnlyInputs { inputs } = stored::decode(bytes)?;
        Some(Self {
            inputs: InputList::from_bytes(bytes.slice_ref(inputs))?,
            ..stored::decode(bytes)?
        })
    }

    /// The bytes that the readers and writers of one task take.
    pub fn buffer_bytes(&self) -> usize {
        let mut for_format = 0;
        self.inputs.for_each(|file| {
            for_format = for_format.max(reader_memory(&file.name.to_string_lossy()));
        });
        READER_MEMORY
            + for_format
            + self.writing.memory()
            + self.naming.compression.map_or(0, Compression::memory)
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

    /// The input of a task in a few words, if it reads files.
    pub fn describe_input(&self, task: Task) -> Option<String> {
        let source = (*self.stage_sources.get(task.stage as usize)?)?;
        let file = |index| {
            let file = self
                .inputs
                .get(index)
                .expect("a split names only the job's files");
            (file.name.display().to_string(), file.len)
        };
        Some(
            self.splits
                .get(source)?
                .get(task.index as usize)?
                .describe(file),
        )
    }
}

/// Listed files, as readers and jobs see them. `tags` has the tag of each path that they were listed
/// from, or is empty if tags do not matter.
pub fn file_list(inputs: &InputList, tags: &[String]) -> FileList {
    let listed = inputs.clone();
    let tags = tags.to_vec();
    let describe = move |index| {
        let input = listed
            .get(index)
            .expect("a split names only the job's files");
        FileInfo {
            name: input.name.to_string_lossy().into_owned(),
            tag: tags.get(input.argument).cloned().unwrap_or_default(),
            len: input.len,
        }
    };
    let lens = inputs.clone();
    FileList::new(inputs.len(), describe).with_lens(move |index| lens.len_of(index))
}
