//! What one attempt works with, and the trait of the code that it runs.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_core::{Assignment, PartitionSummary, StagePlan};
use mr_formats::Needs;
use mr_job::engine::{AttemptControl, Files};
use mr_job::{Context, Output};

use crate::shuffle::{Downstream, PartitionReader, Upstream};
use crate::{Error, Open, Reading, Split};

/// The code of a job of any number of stages, with its types erased: once a task, never once a
/// record. Every [`Job`](mr_job::Job) is one.
pub trait Runner: Send + Sync {
    /// What planning must know.
    fn shape(&self) -> Shape;

    /// The stages of a run on these splits, whose shuffles have this many partitions.
    fn stages(&self, splits: &[Split], partitions: u32) -> Vec<StagePlan>;

    /// Named things outside the job's options that its result depends on.
    fn fingerprints(&self) -> Vec<(String, Vec<u8>)>;

    /// Lets the job load its side data, and gives the runner to use from then on.
    fn prepare(self: Arc<Self>, files: &Path) -> Result<Arc<dyn Runner>, Error>;

    /// Runs one attempt of one of its tasks.
    fn run(&self, task: &Task) -> Result<TaskOutput, Error>;
}

/// What planning must know of a job.
#[derive(Clone, Debug)]
pub struct Shape {
    /// What it wants of its input.
    pub needs: Needs,
    /// Whether its result is right only if it is shuffled, because it groups or sorts.
    pub must_shuffle: bool,
    /// The number of reducers that it asks for.
    pub reducers: Option<u32>,
    /// The version that it declares.
    pub version: Option<String>,
}

/// All that one attempt works with.
#[derive(Clone)]
pub struct Task {
    /// What the job's code sees of it.
    pub context: Arc<Context>,
    /// Which task it is, and what it reads of earlier stages.
    pub assignment: Arc<Assignment>,
    /// The name of its stage.
    pub stage: String,
    /// The splits of the job's input.
    pub splits: Arc<[Split]>,
    /// How the input is written.
    pub reading: Reading,
    /// The input files.
    pub inputs: Arc<dyn Open>,
    /// Where its output files are made. Skipped records go to the folder `_skipped`.
    pub outputs: Arc<dyn OutputFiles>,
    /// The outputs of earlier stages.
    pub upstream: Arc<dyn Upstream>,
    /// Where its partitions go.
    pub downstream: Arc<dyn Downstream>,
    /// The folder for its sorted runs.
    pub scratch: PathBuf,
}

/// Makes an attempt's output files.
pub trait OutputFiles: Send + Sync {
    /// The files whose names have this number.
    fn numbered(&self, number: u32) -> Arc<dyn Files>;
}

/// What an attempt has to tell, apart from its files and its partitions.
#[derive(Clone, Debug, Default)]
pub struct TaskOutput {
    /// Identifies its partitions, if their bytes do not: they may depend on the worker's memory.
    pub digest: Option<u64>,
    /// What the stages that read this one by broadcast are given, if it has no partitions.
    pub result: Vec<u8>,
    /// The partitions that it read by shuffle.
    pub read: Vec<PartitionSummary>,
}

/// The part of a task's memory in which small partitions may wait for their turn.
const WAITING_PARTITIONS_SHARE: usize = 2;

impl Task {
    /// The partitions that the task reads along an edge.
    pub fn partitions(&self, edge: usize) -> Range<u32> {
        self.assignment.inputs[edge].partitions.clone()
    }

    /// Starts to read the task's partitions along an edge.
    pub fn read_partitions(&self, edge: usize) -> Result<PartitionReader<'_>, Error> {
        let memory = self.context.task().memory / WAITING_PARTITIONS_SHARE;
        PartitionReader::new(&*self.upstream, edge, self.partitions(edge), memory)
    }

    /// The part of this task that works on one partition. Job code takes the partition's number for
    /// its own, so it cannot tell that small partitions share a task.
    pub fn for_partition(&self, partition: u32) -> Self {
        Self {
            context: self.context.with_index(partition).into(),
            ..self.clone()
        }
    }

    /// Starts the task's output files.
    pub fn output(&self) -> Output {
        Output::new(self.files(), self.context.clone())
    }

    pub(crate) fn files(&self) -> Arc<dyn Files> {
        self.outputs.numbered(self.context.task().index)
    }
}
