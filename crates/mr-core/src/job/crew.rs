//! The workers admitted to one job, and that job's opinion of each.

use alloc::{
    collections::{BTreeMap, BTreeSet},
    vec::Vec,
};

use crate::{Task, WorkerId};

#[derive(Debug, Default)]
pub struct Crew {
    seats: BTreeMap<WorkerId, Seat>,
    ready: BTreeSet<(Rank, WorkerId)>,
}

#[derive(Debug, Default)]
struct Seat {
    preferred: bool,
    set_aside: bool,
    /// The attempts of all jobs on the slots that it uses, if it can take another.
    load: Option<usize>,
    record: Record,
}

/// Preferred workers come first, then the least busy, so that tasks spread over the machines.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    second_choice: bool,
    load: usize,
}

/// The evidence for and against a worker.
#[derive(Debug, Default)]
pub struct Record {
    pub successes: usize,
    /// The different tasks that it has failed since its last success.
    pub failed: Vec<Task>,
    /// How many of the outputs that it served were damaged.
    pub damaged: u32,
    /// The holder that it last could not reach, and the number of the event that said so.
    pub accused: Option<(WorkerId, u64)>,
}

impl Seat {
    fn rank(&self) -> Option<Rank> {
        self.load.filter(|_| !self.set_aside).map(|load| Rank {
            second_choice: !self.preferred,
            load,
        })
    }
}

impl Crew {
    pub fn admit(&mut self, worker: WorkerId, preferred: bool, load: Option<usize>) {
        self.seats.entry(worker).or_default();
        self.update(worker, |seat| {
            (seat.preferred, seat.load) = (preferred, load)
        });
    }

    /// If that leaves only workers that were set aside, they get another chance.
    pub fn dismiss(&mut self, worker: WorkerId) {
        self.set_load(worker, None);
        if self.seats.remove(&worker).is_some() && self.usable().next().is_none() {
            for worker in self.seats.keys().copied().collect::<Vec<_>>() {
                self.update(worker, |seat| {
                    (seat.set_aside, seat.record) = (false, Record::default())
                });
            }
        }
    }

    pub fn set_load(&mut self, worker: WorkerId, load: Option<usize>) {
        self.update(worker, |seat| seat.load = load);
    }

    /// Returns whether this set it aside, which the last usable worker never is.
    pub fn set_aside(&mut self, worker: WorkerId) -> bool {
        let possible = self.is_usable(worker) && self.has_other_than(&[worker]);
        if possible {
            self.update(worker, |seat| seat.set_aside = true);
        }
        possible
    }

    pub fn is_set_aside(&self, worker: WorkerId) -> bool {
        self.seats.get(&worker).is_some_and(|seat| seat.set_aside)
    }

    pub fn is_usable(&self, worker: WorkerId) -> bool {
        self.seats.get(&worker).is_some_and(|seat| !seat.set_aside)
    }

    pub fn has_other_than(&self, workers: &[WorkerId]) -> bool {
        self.usable().any(|worker| !workers.contains(&worker))
    }

    pub fn record(&mut self, worker: WorkerId) -> Option<&mut Record> {
        self.seats.get_mut(&worker).map(|seat| &mut seat.record)
    }

    /// The workers that can take a task now, best first.
    pub fn ready(&self) -> impl Iterator<Item = WorkerId> {
        self.ready.iter().map(|&(_, worker)| worker)
    }

    fn usable(&self) -> impl Iterator<Item = WorkerId> {
        self.seats
            .iter()
            .filter(|(_, seat)| !seat.set_aside)
            .map(|(&worker, _)| worker)
    }

    fn update(&mut self, worker: WorkerId, change: impl FnOnce(&mut Seat)) {
        let Some(seat) = self.seats.get_mut(&worker) else {
            return;
        };
        if let Some(rank) = seat.rank() {
            self.ready.remove(&(rank, worker));
        }
        change(seat);
        self.ready.extend(seat.rank().map(|rank| (rank, worker)));
    }
}
