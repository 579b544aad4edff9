//! The tasks of one stage of one job, with every index over them kept true.

use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::mem;

use super::{
    demand::{Demand, Standing},
    locality::Locality,
    queue::Queue,
    sizes::SizeEstimate,
    stragglers::StragglerDetector,
    task::{Location, Need, TaskState},
};
use crate::{AttemptId, Source, TaskCounts, Winner, WorkerId, journal::Portion};

#[derive(Debug, Default)]
pub struct Stage {
    /// Whether its tasks are known. Those of a stage that shuffles are planned late.
    pub is_planned: bool,
    /// What each task reads, if the stage shuffles.
    pub portions: Vec<Portion>,
    pub demand: Demand,
    /// The sizes of the partitions that its tasks have made.
    pub sizes: SizeEstimate,
    pub locality: Locality,
    pub stragglers: StragglerDetector,
    /// For each task, the attempts whose outputs were found damaged. A success does not clear these
    /// as it does the task's failures, since a task whose output is always damaged keeps succeeding.
    pub damaged: BTreeMap<u32, Vec<AttemptId>>,

    tasks: Vec<TaskState>,
    queue: Queue,
    /// The tasks whose outputs each worker holds. No list is empty.
    held: BTreeMap<WorkerId, Vec<u32>>,
    running: u32,
    completed: u32,
    available: u32,
    won: u32,
    weight_done: u128,
    weight_total: u128,
    /// What the assignments of later stages share, until one of this stage's outputs moves.
    outputs: Option<StageOutputs>,
}

/// Where each task's output is, or else each task's result.
#[derive(Clone, Debug)]
pub struct StageOutputs {
    pub sources: Arc<[Source]>,
    pub results: Arc<[Vec<u8>]>,
}

/// What one task adds to its stage's indexes.
#[derive(Clone, Copy)]
struct Footprint {
    need: Option<Need>,
    source: Option<Source>,
    is_running: bool,
    is_completed: bool,
    is_available: bool,
    is_won: bool,
}

impl Footprint {
    fn of(task: &TaskState) -> Self {
        let is_completed = task.is_completed();
        Self {
            need: task.need(),
            source: task.source(),
            is_running: !is_completed && !task.attempts.is_empty(),
            is_completed,
            is_available: task.is_available(),
            is_won: task.winner.is_some(),
        }
    }
}

impl Stage {
    /// Gives the stage one task for each weight.
    pub fn plan(&mut self, weights: impl Iterator<Item = u64>) {
        let task = |weight| TaskState {
            weight,
            ..TaskState::default()
        };
        self.tasks = weights.map(task).collect();
        self.queue = Queue::of_all(self.len());
        self.weight_total = self.tasks.iter().map(|task| u128::from(task.weight)).sum();
        self.is_planned = true;
    }

    /// The only way to change a task, so that no index can fall out of step with it. Holders are
    /// added and removed by the methods for that.
    pub fn update<R>(&mut self, index: u32, change: impl FnOnce(&mut TaskState) -> R) -> R {
        let task = &mut self.tasks[index as usize];
        let old = Footprint::of(task);
        let result = change(task);
        let new = Footprint::of(task);

        if old.need != new.need {
            self.queue.change(index, old.need, new.need);
        }
        if old.source != new.source || old.is_won != new.is_won {
            self.outputs = None;
        }
        if new.is_completed && !old.is_completed {
            self.weight_done += u128::from(task.weight);
        } else if old.is_completed && !new.is_completed {
            self.weight_done -= u128::from(task.weight);
        }
        recount(&mut self.running, old.is_running, new.is_running);
        recount(&mut self.completed, old.is_completed, new.is_completed);
        recount(&mut self.available, old.is_available, new.is_available);
        recount(&mut self.won, old.is_won, new.is_won);
        result
    }

    /// Notes that a worker holds a task's output. The first holder is the one that readers use.
    pub fn add_holder(&mut self, index: u32, source: Source, is_first: bool) {
        self.held.entry(source.worker).or_default().push(index);
        self.update(index, |task| task.add_holder(source, is_first));
    }

    pub fn remove_holder(&mut self, index: u32, worker: WorkerId) {
        if let Some(held) = self.held.get_mut(&worker) {
            held.retain(|&other| other != index);
            if held.is_empty() {
                self.held.remove(&worker);
            }
        }
        self.update(index, |task| task.remove_holder(worker));
    }

    /// Gives up all outputs on one worker, and returns the attempts that made them.
    pub fn remove_outputs_of(&mut self, worker: WorkerId) -> Vec<AttemptId> {
        let mut attempts = Vec::new();
        for index in self.held.remove(&worker).unwrap_or_default() {
            attempts.extend(self.update(index, |task| task.remove_holder(worker)));
        }
        attempts
    }

    /// Gives up every output, and returns the attempts whose outputs each worker held.
    pub fn remove_all_outputs(&mut self) -> Vec<(WorkerId, Vec<AttemptId>)> {
        let mut removed = Vec::new();
        for (worker, held) in mem::take(&mut self.held) {
            let attempts = held
                .iter()
                .filter_map(|&index| self.task(index).held_by(worker));
            removed.push((worker, attempts.collect()));
        }
        for index in 0..self.len() {
            if !self.task(index).holders().is_empty() {
                self.update(index, |task| task.location = Location::Nowhere);
            }
        }
        removed
    }

    pub fn tasks(&self) -> &[TaskState] {
        &self.tasks
    }

    pub fn task(&self, index: u32) -> &TaskState {
        &self.tasks[index as usize]
    }

    pub fn len(&self) -> u32 {
        self.tasks.len() as u32
    }

    /// The tasks that want a slot, most urgent first.
    pub fn queue(&self) -> impl Iterator<Item = u32> {
        self.queue.iter()
    }

    /// The tasks whose outputs `worker` holds.
    pub fn held_by(&self, worker: WorkerId) -> &[u32] {
        self.held.get(&worker).map_or(&[], Vec::as_slice)
    }

    pub fn standing(&self) -> Standing {
        Standing {
            all_won: self.all_won(),
            all_available: self.all_available(),
            wants_slots: !self.queue.is_empty() || !self.is_planned,
            misses_outputs: self.available < self.won,
            is_in_use: !self.held.is_empty() || self.running > 0,
        }
    }

    pub fn all_won(&self) -> bool {
        self.is_planned && self.won == self.len()
    }

    pub fn all_available(&self) -> bool {
        self.is_planned && self.available == self.len()
    }

    pub fn counts(&self) -> TaskCounts {
        TaskCounts {
            idle: self.len() - self.running - self.completed,
            running: self.running,
            completed: self.completed,
        }
    }

    pub fn weight_done(&self) -> u64 {
        self.weight_done.try_into().unwrap_or(u64::MAX)
    }

    pub fn weight_total(&self) -> u64 {
        self.weight_total.try_into().unwrap_or(u64::MAX)
    }

    pub fn winners(&self) -> impl Iterator<Item = Winner> {
        let winners = self.tasks.iter().filter_map(|task| task.winner.as_ref());
        winners.map(|winner| Winner {
            attempt: winner.attempt,
            result: winner.result.to_vec(),
        })
    }

    /// What later stages read. All of its outputs must be available.
    pub fn outputs(&mut self) -> StageOutputs {
        if let Some(outputs) = &self.outputs {
            return outputs.clone();
        }
        let sources: Arc<[Source]> = self.tasks.iter().filter_map(TaskState::source).collect();
        let results = if sources.is_empty() {
            self.winners().map(|winner| winner.result).collect()
        } else {
            Arc::default()
        };
        self.outputs
            .insert(StageOutputs { sources, results })
            .clone()
    }
}

fn recount(count: &mut u32, old: bool, new: bool) {
    *count = *count + u32::from(new) - u32::from(old);
}
