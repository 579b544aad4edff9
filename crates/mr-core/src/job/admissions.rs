//! The workers that are admitted to one job, and that job's opinion of each.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};
use core::ops::Bound;

use crate::{Task, WorkerId};

#[derive(Debug, Default)]
pub struct Admissions {
    admitted: BTreeMap<WorkerId, Admission>,
    ready: BTreeSet<(Rank, WorkerId)>,
}

#[derive(Debug, Default)]
struct Admission {
    is_preferred: bool,
    is_set_aside: bool,
    /// How many attempts of all jobs it runs, if it can take another.
    load: Option<usize>,
    conduct: Conduct,
}

/// Preferred workers come first, then the least busy, so that tasks spread over the machines.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_second_choice: bool,
    load: usize,
}

/// The evidence for and against a worker.
#[derive(Debug, Default)]
pub struct Conduct {
    pub successes: usize,
    /// The different tasks that it has failed since its last success.
    pub failed: Vec<Task>,
    /// How many of the outputs that it served were damaged.
    pub damaged: u32,
    pub last_complaint: Option<Complaint>,
}

/// A worker's report that it could not reach another.
#[derive(Clone, Copy, Debug)]
pub struct Complaint {
    pub holder: WorkerId,
    /// The number of the event that said so.
    pub event: u64,
}

impl Admission {
    fn rank(&self) -> Option<Rank> {
        if self.is_set_aside {
            return None;
        }
        Some(Rank {
            is_second_choice: !self.is_preferred,
            load: self.load?,
        })
    }
}

impl Admissions {
    pub fn admit(&mut self, worker: WorkerId, is_preferred: bool, load: Option<usize>) {
        self.admitted.entry(worker).or_default();
        self.update(worker, |admission| {
            admission.is_preferred = is_preferred;
            admission.load = load;
        });
    }

    /// If that leaves only workers that were set aside, they get another chance.
    pub fn dismiss(&mut self, worker: WorkerId) {
        self.set_load(worker, None);
        if self.admitted.remove(&worker).is_none() || self.usable().next().is_some() {
            return;
        }
        let others: Vec<WorkerId> = self.admitted.keys().copied().collect();
        for other in others {
            self.update(other, |admission| {
                admission.is_set_aside = false;
                admission.conduct = Conduct::default();
            });
        }
    }

    pub fn set_load(&mut self, worker: WorkerId, load: Option<usize>) {
        self.update(worker, |admission| admission.load = load);
    }

    /// Returns whether this set it aside, which the last usable worker never is.
    pub fn set_aside(&mut self, worker: WorkerId) -> bool {
        let is_possible = self.is_usable(worker) && self.has_other_than(&[worker]);
        if is_possible {
            self.update(worker, |admission| admission.is_set_aside = true);
        }
        is_possible
    }

    pub fn len(&self) -> usize {
        self.admitted.len()
    }

    pub fn contains(&self, worker: WorkerId) -> bool {
        self.admitted.contains_key(&worker)
    }

    pub fn is_set_aside(&self, worker: WorkerId) -> bool {
        self.contains(worker) && !self.is_usable(worker)
    }

    pub fn is_usable(&self, worker: WorkerId) -> bool {
        self.admitted
            .get(&worker)
            .is_some_and(|admission| !admission.is_set_aside)
    }

    pub fn is_ready(&self, worker: WorkerId) -> bool {
        self.admitted
            .get(&worker)
            .and_then(Admission::rank)
            .is_some()
    }

    pub fn has_other_than(&self, workers: &[WorkerId]) -> bool {
        self.usable().any(|worker| !workers.contains(&worker))
    }

    pub fn conduct(&mut self, worker: WorkerId) -> Option<&mut Conduct> {
        Some(&mut self.admitted.get_mut(&worker)?.conduct)
    }

    /// The workers that can take a task now, best first.
    pub fn ready(&self) -> impl Iterator<Item = WorkerId> {
        self.ready.iter().map(|&(_, worker)| worker)
    }

    /// Every usable worker, in a circle that starts after `last`.
    pub fn usable_after(&self, last: WorkerId) -> impl Iterator<Item = WorkerId> {
        let later = self
            .admitted
            .range((Bound::Excluded(last), Bound::Unbounded));
        let circle = later.chain(self.admitted.range(..=last));
        circle
            .filter(|(_, admission)| !admission.is_set_aside)
            .map(|(&worker, _)| worker)
    }

    fn usable(&self) -> impl Iterator<Item = WorkerId> {
        self.usable_after(WorkerId(u64::MAX))
    }

    fn update(&mut self, worker: WorkerId, change: impl FnOnce(&mut Admission)) {
        let Some(admission) = self.admitted.get_mut(&worker) else {
            return;
        };
        if let Some(rank) = admission.rank() {
            self.ready.remove(&(rank, worker));
        }
        change(admission);
        if let Some(rank) = admission.rank() {
            self.ready.insert((rank, worker));
        }
    }
}
