//! The tasks of one kind in one job, with every index over them kept true.

use alloc::{collections::BTreeSet, vec::Vec};

use super::{
    pace::Pace,
    task::{Need, TaskState},
};
use crate::{TaskCounts, WorkerId};

#[derive(Debug)]
pub struct Stage {
    tasks: Vec<TaskState>,
    queue: BTreeSet<(Need, u32)>,
    held: BTreeSet<(WorkerId, u32)>,
    running: u32,
    completed: u32,
    available: u32,
    won: u32,
    pub pace: Pace,
}

/// What one task adds to its stage's indexes.
#[derive(Clone, Copy)]
struct Footprint {
    need: Option<Need>,
    holder: Option<WorkerId>,
    running: bool,
    completed: bool,
    available: bool,
    won: bool,
}

impl Footprint {
    fn of(task: &TaskState) -> Self {
        Self {
            need: task.need(),
            holder: task.location.source().map(|source| source.worker),
            running: !task.is_completed() && !task.runners.is_empty(),
            completed: task.is_completed(),
            available: task.location.is_available(),
            won: task.winner.is_some(),
        }
    }
}

impl Stage {
    pub fn new(tasks: u32) -> Self {
        Self {
            tasks: (0..tasks).map(|_| TaskState::default()).collect(),
            queue: (0..tasks).map(|index| (Need::Attempt, index)).collect(),
            held: BTreeSet::new(),
            running: 0,
            completed: 0,
            available: 0,
            won: 0,
            pace: Pace::default(),
        }
    }

    /// The only way to change a task, so that no index can fall out of step with it.
    pub fn update<R>(&mut self, index: u32, change: impl FnOnce(&mut TaskState) -> R) -> R {
        let task = &mut self.tasks[index as usize];
        let old = Footprint::of(task);
        let result = change(task);
        let new = Footprint::of(task);
        refile(&mut self.queue, index, old.need, new.need);
        refile(&mut self.held, index, old.holder, new.holder);
        recount(&mut self.running, old.running, new.running);
        recount(&mut self.completed, old.completed, new.completed);
        recount(&mut self.available, old.available, new.available);
        recount(&mut self.won, old.won, new.won);
        result
    }

    pub fn tasks(&self) -> &[TaskState] {
        &self.tasks
    }

    pub fn len(&self) -> u32 {
        self.tasks.len() as u32
    }

    /// The tasks that want a slot, most urgent first.
    pub fn queue(&self) -> impl Iterator<Item = u32> {
        self.queue.iter().map(|&(_, index)| index)
    }

    pub fn held_by(&self, worker: WorkerId) -> impl Iterator<Item = u32> {
        self.held
            .range((worker, 0)..=(worker, u32::MAX))
            .map(|&(_, index)| index)
    }

    pub fn all_won(&self) -> bool {
        self.won == self.len()
    }

    pub fn all_available(&self) -> bool {
        self.available == self.len()
    }

    pub fn counts(&self) -> TaskCounts {
        let (running, completed) = (self.running, self.completed);
        TaskCounts {
            idle: self.len() - running - completed,
            running,
            completed,
        }
    }
}

fn refile<K: Ord>(set: &mut BTreeSet<(K, u32)>, index: u32, old: Option<K>, new: Option<K>) {
    if old != new {
        if let Some(key) = old {
            set.remove(&(key, index));
        }
        set.extend(new.map(|key| (key, index)));
    }
}

fn recount(count: &mut u32, old: bool, new: bool) {
    *count = *count + u32::from(new) - u32::from(old);
}
