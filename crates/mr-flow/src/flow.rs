//! The graph that a flow's function builds.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use mr_data::{InputSource, TaskOutput};
use mr_job::Result;
use mr_job::engine::Pace;

use crate::branch::BranchPlan;
use crate::work::Work;

/// A flow that is being built. Its sources read the run's input.
#[derive(Clone)]
pub struct Flow<'a> {
    pub(crate) graph: Rc<RefCell<Graph<'a>>>,
    /// The tag of the files that its sources read.
    pub(crate) tag: String,
    /// Keeps `'a` from being taken for any other lifetime.
    lifetime: PhantomData<fn(&'a ()) -> &'a ()>,
}

#[derive(Default)]
pub(crate) struct Graph<'a> {
    /// Each reads only earlier ones.
    pub(crate) stages: Vec<Stage<'a>>,
    pub(crate) sources: Vec<InputSource>,
    pub(crate) loaders: Vec<Box<Load>>,
    pub(crate) version: Option<String>,
    pub(crate) is_deterministic: bool,
    pub(crate) pace: Pace,
    pub(crate) allows_backups: bool,
}

type Load = dyn Fn(&Path) -> Result<()> + Send + Sync;

pub(crate) type RunTask<'a> = dyn Fn(&Work<'_>) -> Result<TaskOutput> + Send + Sync + 'a;

pub(crate) struct Stage<'a> {
    pub(crate) branch: BranchPlan,
    pub(crate) makes: Makes,
    pub(crate) run: Box<RunTask<'a>>,
}

/// What the tasks of a stage leave behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Makes {
    /// As many partitions as the run has reducers.
    Partitions,
    /// Those, and one more with a sample of their keys.
    PartitionsAndSample,
    /// One partition, for a single task or for a broadcast.
    OnePartition,
    /// A small result.
    Result,
    /// The run's output.
    Files,
}

impl<'a> Flow<'a> {
    pub(crate) fn new() -> Self {
        Self {
            graph: Rc::default(),
            tag: String::new(),
            lifetime: PhantomData,
        }
    }

    /// The same flow, whose sources read the input that has this name.
    ///
    /// The user gives it as `--input NAME=PATH`. If all of a flow's inputs have names, plain paths in
    /// the order in which the flow first reads them will do too.
    pub fn input(&self, name: &str) -> Self {
        Self {
            tag: name.into(),
            ..self.clone()
        }
    }

    /// A value that each worker loads once, before its first task. `load` gets the folder that holds
    /// what the user named with `--file`.
    pub fn side<T: Send + Sync + 'static>(
        &self,
        load: impl Fn(&Path) -> Result<T> + Send + Sync + 'static,
    ) -> Side<T> {
        let side = Side(Arc::new(OnceLock::new()));
        let cell = side.0.clone();
        self.graph
            .borrow_mut()
            .loaders
            .push(Box::new(move |folder| {
                if cell.get().is_none() {
                    let _ = cell.set(load(folder)?);
                }
                Ok(())
            }));
        side
    }

    /// Names the flow's code, as [`Job::version`](mr_job::Job::version) does.
    pub fn set_version(&self, version: &str) {
        self.graph.borrow_mut().version = Some(version.into());
    }

    /// Makes the promise of [`Job::IS_DETERMINISTIC`](mr_job::Job::IS_DETERMINISTIC) for all that is
    /// added from now on.
    pub fn promise_determinism(&self) {
        self.graph.borrow_mut().is_deterministic = true;
    }

    /// Changes when the flow's tasks count as slow, and how they are then shared out.
    pub fn set_pace(&self, pace: Pace) {
        self.graph.borrow_mut().pace = pace;
    }

    /// Lets a task that straggles get a backup, which calls the flow's functions on its items again.
    pub fn allow_backups(&self) {
        self.graph.borrow_mut().allows_backups = true;
    }

    /// Adds a stage, and gives its position.
    pub(crate) fn add_stage(
        &self,
        branch: BranchPlan,
        makes: Makes,
        run: impl Fn(&Work<'_>) -> Result<TaskOutput> + Send + Sync + 'a,
    ) -> u32 {
        let stages = &mut self.graph.borrow_mut().stages;
        let run = Box::new(run);
        stages.push(Stage { branch, makes, run });
        stages.len() as u32 - 1
    }
}

/// Side data, which a step's closure captures and uses as a `T`. It is there only while tasks run.
pub struct Side<T>(Arc<OnceLock<T>>);

impl<T> Clone for Side<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Side<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        let advice = "side data is loaded by the workers; use it within a step's closure, and not while the flow is built";
        self.0.get().expect(advice)
    }
}
