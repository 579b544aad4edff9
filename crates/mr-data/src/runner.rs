//! The trait of the code that a task runs, and what planning must know of it.

use std::path::Path;
use std::sync::Arc;

use mr_core::StagePlan;
use mr_formats::{Needs, Split, Writing};

use crate::{Error, Task, TaskOutput};

/// Partitions share a task while they hold less than this. It is small enough to wait in the memory
/// of any slot, and large enough to be worth asking every holder for.
pub const MERGE_BELOW: u64 = 1 << 20;

/// The splits of each of a job's [sources](Shape::sources).
pub type Splits = Arc<[Vec<Split>]>;

/// The code of a job of any number of stages, with its types erased: once a task, never once a
/// record. Every [`Job`](mr_job::Job) is one, and so is every flow.
pub trait Runner: Send + Sync {
    /// What planning must know.
    fn shape(&self) -> Shape;

    /// The stages of a run on these splits, whose shuffles have this many partitions.
    fn stages(&self, splits: &Splits, partitions: u32) -> Vec<PlannedStage>;

    /// Named things outside the job's options that its result depends on.
    fn fingerprints(&self) -> Vec<(String, Vec<u8>)>;

    /// Lets the job load its side data, and gives the runner to use from then on.
    fn prepare(self: Arc<Self>, files: &Path) -> Result<Arc<dyn Runner>, Error>;

    /// Runs one attempt of one of its tasks.
    fn run(&self, task: &Task) -> Result<TaskOutput, Error>;
}

/// What planning must know of a job.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// The ways in which it reads its input.
    pub sources: Vec<InputSource>,
    /// Whether it has items that come from no file, so that its input does not tell its size.
    pub has_own_items: bool,
    /// Whether its result is right only if it is shuffled, because it groups or sorts.
    pub must_shuffle: bool,
    /// Whether its stragglers get no backups, because a second call of its code may be costly.
    pub refuses_backups: bool,
    /// The number of reducers that it asks for.
    pub reducers: Option<u32>,
    /// How its output is written unless the user says otherwise.
    pub writing: Writing,
    /// The version that it declares.
    pub version: Option<String>,
}

/// Some of a job's input files, and what it wants of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputSource {
    /// The tag of those files, or `None` for all files.
    pub tag: Option<String>,
    /// What it wants of them.
    pub needs: Needs,
}

impl InputSource {
    /// Whether it reads the files that have this tag.
    pub fn reads(&self, tag: &str) -> bool {
        self.tag.as_ref().is_none_or(|own| own == tag)
    }
}

/// A stage for the scheduler, and what only the engine knows of it.
#[derive(Clone, Debug)]
pub struct PlannedStage {
    /// What the scheduler knows.
    pub plan: StagePlan,
    /// The source of which each of its tasks reads the split with its index, if they do.
    pub source: Option<usize>,
    /// The output files that it writes are numbered below this.
    pub file_numbers: u32,
}

impl From<StagePlan> for PlannedStage {
    fn from(plan: StagePlan) -> Self {
        Self {
            plan,
            source: None,
            file_numbers: 0,
        }
    }
}
