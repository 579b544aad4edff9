//! A flow that is built, as the stages of a job.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use mr_core::{Edge, StagePlan, Tasks};
use mr_data::formats::Writing;
use mr_data::{
    Error, MERGE_BELOW, PlannedStage, Runner, Shape, Splits, Task, TaskOutput, call_setup,
    plan_decoding, plan_reading,
};
use mr_job::Result;
use parking_lot::Mutex;

use crate::branch::{Head, Way};
use crate::flow::{Flow, Graph, Makes, Stage};
use crate::ops::Ending;
use crate::source::{count_parts, part_of_list};
use crate::work::{Broadcast, Work};

/// A flow that is built, for one run.
pub struct Pipeline {
    graph: Graph<'static>,
    /// For each stage, whether the ending needs it.
    is_needed: Vec<bool>,
    writing: Writing,
    layout: OnceLock<StageLayout>,
    /// The broadcasts that the last task used, which the next one is likely to want.
    last_broadcasts: Mutex<Vec<Broadcast>>,
}

/// What the stages of a run are, which depends on its input.
struct StageLayout {
    roles: Vec<Role>,
    most_units: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It decodes the large compressed files of a source.
    Decode { source: usize },
    /// It is the flow's stage that has this position.
    Stage { position: usize, unit_count: u32 },
}

impl Pipeline {
    /// Builds a flow.
    pub fn new(build: impl for<'a> FnOnce(Flow<'a>) -> Result<Ending<'a>>) -> Result<Self> {
        let flow = Flow::new();
        let ending = build(flow.clone())?;
        let graph = flow.graph.take();

        let mut is_needed = vec![false; graph.stages.len()];
        for &stage in &ending.stages {
            is_needed[stage as usize] = true;
        }
        for position in (0..graph.stages.len()).rev() {
            for edge in &graph.stages[position].branch.edges {
                is_needed[edge.stage as usize] |= is_needed[position];
            }
        }

        Ok(Self {
            graph,
            is_needed,
            writing: ending.writing,
            layout: OnceLock::new(),
            last_broadcasts: Mutex::default(),
        })
    }

    fn needed_stages(&self) -> impl Iterator<Item = (usize, &Stage<'static>)> {
        let stages = self.graph.stages.iter().enumerate();
        stages.filter(|&(position, _)| self.is_needed[position])
    }

    /// The stages of a run in order: those that decode, and then those of the flow.
    fn plan(&self, splits: &Splits, partitions: u32) -> (Vec<PlannedStage>, StageLayout) {
        let mut planned: Vec<PlannedStage> = Vec::new();
        let mut roles = Vec::new();
        for (source, splits) in splits.iter().enumerate() {
            let is_read = self
                .needed_stages()
                .any(|(_, stage)| stage.branch.head == Head::Splits { source });
            if is_read && let Some(stage) = plan_decoding(splits) {
                planned.push(stage.into());
                roles.push(Role::Decode { source });
            }
        }

        let most_units = self
            .needed_stages()
            .map(|(_, stage)| self.count_units(stage, splits, partitions))
            .max()
            .unwrap_or(0);
        let mut position_in_run = vec![0; self.graph.stages.len()];
        for (position, stage) in self.needed_stages() {
            let branch = &stage.branch;
            let unit_count = self.count_units(stage, splits, partitions);
            let mut plan =
                StagePlan::new(&branch.name, 0).with_partitions(stage.makes.partitions(partitions));
            if !matches!(branch.head, Head::Sample { .. }) {
                plan.steps = branch.labels.shown().into();
            }
            for edge in &branch.edges {
                let stage = position_in_run[edge.stage as usize];
                plan = plan.reading(Edge { stage, ..*edge });
            }
            let mut read_source = None;
            match branch.head {
                Head::Splits { source } => {
                    let decoding = roles
                        .iter()
                        .position(|role| *role == Role::Decode { source });
                    plan = plan_reading(plan, &splits[source], decoding.map(|stage| stage as u32));
                    read_source = Some(source);
                }
                Head::Items { len } => {
                    let weight = |part| part_of_list(len, part, unit_count).len() as u64;
                    plan.tasks = Tasks::Listed((0..unit_count).map(weight).collect());
                }
                Head::Sample { .. } | Head::Alone => {
                    plan.tasks = Tasks::Listed(vec![1; unit_count as usize])
                }
                Head::Partitions => {
                    plan.tasks = Tasks::ByPartition {
                        merge_below: MERGE_BELOW,
                    }
                }
            }
            position_in_run[position] = planned.len() as u32;
            roles.push(Role::Stage {
                position,
                unit_count,
            });
            planned.push(PlannedStage {
                plan,
                source: read_source,
                file_numbers: match stage.makes {
                    Makes::Files => branch.lane * most_units + unit_count,
                    _ => 0,
                },
            });
        }
        (planned, StageLayout { roles, most_units })
    }

    fn count_units(&self, stage: &Stage<'_>, splits: &Splits, partitions: u32) -> u32 {
        match stage.branch.head {
            Head::Splits { source } => splits[source].len() as u32,
            Head::Sample { source } => (partitions > 1 && !splits[source].is_empty()).into(),
            Head::Items { len } => count_parts(len, partitions),
            Head::Alone => 1,
            Head::Partitions => {
                let shuffled = &self.graph.stages[stage.branch.edges[0].stage as usize];
                shuffled.makes.partitions(partitions)
            }
        }
    }
}

impl Makes {
    fn partitions(self, reducers: u32) -> u32 {
        match self {
            Self::Partitions => reducers,
            Self::PartitionsAndSample => reducers + 1,
            Self::OnePartition => 1,
            Self::Result | Self::Files => 0,
        }
    }
}

impl Runner for Pipeline {
    fn shape(&self) -> Shape {
        let has_own_items = self
            .needed_stages()
            .any(|(_, stage)| matches!(stage.branch.head, Head::Items { .. }));
        let must_shuffle = self
            .needed_stages()
            .any(|(_, stage)| stage.makes != Makes::Files);
        Shape {
            sources: self.graph.sources.clone(),
            has_own_items,
            must_shuffle,
            refuses_backups: !self.graph.allows_backups,
            reducers: None,
            writing: self.writing.clone(),
            version: self.graph.version.clone(),
        }
    }

    fn stages(&self, splits: &Splits, partitions: u32) -> Vec<PlannedStage> {
        self.plan(splits, partitions).0
    }

    fn fingerprints(&self) -> Vec<(String, Vec<u8>)> {
        Vec::new()
    }

    fn prepare(self: Arc<Self>, files: &Path) -> Result<Arc<dyn Runner>, Error> {
        for load in &self.graph.loaders {
            call_setup(|| load(files))?;
        }
        Ok(self)
    }

    fn run(&self, task: &Task) -> Result<TaskOutput, Error> {
        let layout = self
            .layout
            .get_or_init(|| self.plan(&task.splits, task.context.task().reducers).1);
        let (stage, unit_count) = match layout.roles[task.assignment.task.stage as usize] {
            Role::Decode { source } => {
                return task.decode(source, &self.graph.sources[source].needs);
            }
            Role::Stage {
                position,
                unit_count,
            } => (&self.graph.stages[position], unit_count),
        };
        for condition in &stage.branch.conditions {
            if Way::chosen(task, condition.edge)? != condition.way {
                return Ok(TaskOutput::default());
            }
        }

        // A task that both reads and makes partitions has half of its memory for each.
        let mut task = task.clone();
        if stage.branch.head == Head::Partitions && stage.makes != Makes::Files {
            task = task.with_memory(task.context.task().memory / 2);
        }
        let work = Work {
            task: &task,
            plan: &stage.branch,
            unit_count,
            most_units: layout.most_units,
            readers: stage.branch.edges.iter().map(|_| OnceCell::new()).collect(),
            summaries: RefCell::default(),
            kept: RefCell::default(),
            rest: OnceCell::new(),
        };
        let pace = task.assignment.may_stop.then_some(self.graph.pace);
        task.context.gate().set_pace(pace);
        let mut output = task.call(|| (stage.run)(&work))?;
        output.read = work.summaries.take();
        *self.last_broadcasts.lock() = work.kept.take();
        if !matches!(stage.branch.head, Head::Sample { .. }) {
            output.rest = work.rest.into_inner();
        }

        // Two attempts that stop at different items make different data. If the flow has promised
        // determinism, nothing else in their digests would show that.
        let end = match &output.rest {
            Some(rest) => rest.items.start,
            None => task.assignment.stretch.items.end,
        };
        output.digest = output.digest.map(|digest| digest ^ !end);
        Ok(output)
    }
}
