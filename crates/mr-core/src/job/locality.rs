//! Which worker holds most of a task's input.
//!
//! A table of bytes by worker and partition would be as large as their product. So each partition
//! keeps only a weighted majority vote (Boyer and Moore), which finds the worker that holds more
//! than all of the others together, if there is one.

use alloc::{collections::BTreeSet, vec::Vec};

use crate::{Sizes, WorkerId};

/// The worker that leads a vote, and by how many bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vote {
    leader: Option<WorkerId>,
    margin: u64,
}

impl Vote {
    fn add(&mut self, worker: WorkerId, bytes: u64) {
        if self.leader == Some(worker) {
            self.margin = self.margin.saturating_add(bytes);
            return;
        }
        if bytes > self.margin {
            self.leader = Some(worker);
        }
        self.margin = self.margin.abs_diff(bytes);
    }

    pub fn merge(&mut self, other: Self) {
        if let Some(worker) = other.leader {
            self.add(worker, other.margin);
        }
    }

    /// The leader, if its lead is worth more than spreading the tasks evenly is.
    pub fn clear_winner(self, total_bytes: u64) -> Option<WorkerId> {
        self.leader.filter(|_| self.margin > total_bytes / 4)
    }
}

#[derive(Debug, Default)]
pub struct Locality {
    /// For each partition that the stage makes, the worker that made most of it.
    votes: Vec<Vote>,
    /// For each of its tasks that has not started, the worker that holds most of its input.
    homes: Vec<Option<WorkerId>>,
    by_home: BTreeSet<(WorkerId, u32)>,
}

impl Locality {
    /// Notes that `worker` has made an output of these sizes.
    pub fn record(&mut self, worker: WorkerId, sizes: &Sizes, partitions: u32) {
        for size in &sizes.largest {
            self.votes.resize(partitions as usize, Vote::default());
            if let Some(vote) = self.votes.get_mut(size.partition as usize) {
                vote.add(worker, size.bytes);
            }
        }
    }

    pub fn vote(&self, partition: u32) -> Vote {
        self.votes
            .get(partition as usize)
            .copied()
            .unwrap_or_default()
    }

    pub fn set_homes(&mut self, homes: Vec<Option<WorkerId>>) {
        let homed = (0..)
            .zip(&homes)
            .filter_map(|(index, &home)| Some((home?, index)));
        self.by_home = homed.collect();
        self.homes = homes;
    }

    pub fn home_of(&self, index: u32) -> Option<WorkerId> {
        self.homes.get(index as usize).copied().flatten()
    }

    /// A task that has not started and whose input is mostly on `worker`.
    pub fn first_at(&self, worker: WorkerId) -> Option<u32> {
        let mut tasks = self.by_home.range((worker, 0)..=(worker, u32::MAX));
        tasks.next().map(|&(_, index)| index)
    }

    /// Only a task's first attempt is placed by its input.
    pub fn forget(&mut self, index: u32) {
        if let Some(home) = self.homes.get_mut(index as usize).and_then(Option::take) {
            self.by_home.remove(&(home, index));
        }
    }
}
