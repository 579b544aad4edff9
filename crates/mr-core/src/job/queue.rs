//! The tasks of one stage that want a slot.

use alloc::collections::BTreeSet;

use super::task::Need;

#[derive(Debug, Default)]
pub struct Queue {
    attempts: BTreeSet<u32>,
    backups: BTreeSet<u32>,
}

impl Queue {
    /// A queue in which each of `count` tasks needs an attempt.
    pub fn of_all(count: u32) -> Self {
        Self {
            attempts: (0..count).collect(),
            backups: BTreeSet::new(),
        }
    }

    pub fn change(&mut self, index: u32, old: Option<Need>, new: Option<Need>) {
        if let Some(need) = old {
            self.tasks_with(need).remove(&index);
        }
        if let Some(need) = new {
            self.tasks_with(need).insert(index);
        }
    }

    /// Most urgent first.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.attempts.iter().chain(&self.backups).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.attempts.is_empty() && self.backups.is_empty()
    }

    fn tasks_with(&mut self, need: Need) -> &mut BTreeSet<u32> {
        match need {
            Need::Attempt => &mut self.attempts,
            Need::Backup => &mut self.backups,
        }
    }
}
