//! What a journal says, read independently of the scheduler's own recovery.

use std::collections::BTreeMap;

use mr_core::{AttemptId, Entry, JobError, JobId, Task};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub epoch: u32,
    /// The winner and digest of each task of each job that has not ended.
    pub running: BTreeMap<JobId, BTreeMap<Task, (AttemptId, u64)>>,
    pub ended: BTreeMap<JobId, Result<(), JobError>>,
}

impl Ledger {
    pub fn of(entries: &[Entry]) -> Self {
        let mut ledger = Self::default();
        entries.iter().for_each(|entry| ledger.apply(entry));
        ledger
    }

    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Epoch(epoch) => self.epoch = *epoch,
            Entry::Submitted { plan, .. } => {
                self.running.insert(plan.id, BTreeMap::new());
            }
            Entry::Completed {
                job,
                task,
                attempt,
                output,
            } => {
                let winners = self.running.entry(*job).or_default();
                if winners.insert(*task, (*attempt, output.digest)).is_some() {
                    winners.retain(|task, _| !matches!(task, Task::Reduce(_)));
                }
            }
            Entry::Ended { job, outcome, .. } => {
                self.running.remove(job);
                self.ended.insert(*job, outcome.clone());
            }
        }
    }

    pub fn winner(&self, job: JobId, task: Task) -> Option<(AttemptId, u64)> {
        self.running.get(&job)?.get(&task).copied()
    }
}
