//! From a journal to a scheduler, and back.

use alloc::vec::Vec;

use super::Scheduler;
use crate::{
    AttemptId, Entry, JobError, JobStatus, Millis, Output, Phase, Task, TaskCounts,
    job::{Job, Location},
};

/// The wait for workers to come back with the outputs of maps that finished before a recovery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grace {
    /// No worker has joined yet. Nothing could run, so the wait has not begun.
    Due,
    Until(Millis),
    Over,
}

impl Grace {
    pub(super) fn end(self) -> Option<Millis> {
        if let Self::Until(end) = self {
            Some(end)
        } else {
            None
        }
    }
}

impl Scheduler {
    /// Entries that replace the whole journal: an epoch, each running job's plan and winners, and
    /// one entry for each ended job that the status still shows.
    ///
    /// They stand for every [`Action::Persist`](crate::Action::Persist) issued so far, durable or
    /// not. So drain the actions first, and append none of those entries after the snapshot.
    pub fn snapshot(&self) -> Vec<Entry> {
        let mut entries = Vec::from([Entry::Epoch(self.epoch)]);
        entries.extend(self.ended.iter().cloned().filter_map(Entry::ended));
        for (&id, job) in &self.jobs {
            if let Some(status) = job.final_status() {
                entries.extend(Entry::ended(status));
                continue;
            }
            entries.push(Entry::Submitted {
                plan: job.plan.clone(),
                at: job.started,
            });
            entries.extend(job.tasks().filter_map(|(task, state)| {
                let win = state.winner.as_ref()?;
                let output = Output {
                    digest: win.digest,
                    result: win.result.to_vec(),
                    counters: job.tally.named(&win.counters),
                    partition: win.partition.as_deref().cloned(),
                };
                Some(Entry::Completed {
                    job: id,
                    task,
                    attempt: win.attempt,
                    output,
                })
            }));
        }
        entries
    }

    pub(super) fn replay(&mut self, entry: Entry) {
        match entry {
            Entry::Epoch(epoch) => self.epoch = self.epoch.max(epoch),
            Entry::Submitted { plan, at } => {
                self.jobs.insert(plan.id, Job::new(plan, at));
            }
            Entry::Completed {
                job,
                task,
                attempt,
                output,
            } => {
                let Some(job) = self
                    .jobs
                    .get_mut(&job)
                    .filter(|job| job.task(task).is_some())
                else {
                    return;
                };
                job.crown(task, attempt, &output);
                job.update(task, |state| state.tried = true);
                job.relocate(
                    task,
                    if job.is_shuffled(task) {
                        Location::Awaited
                    } else {
                        Location::Final
                    },
                );
            }
            Entry::Ended {
                job,
                name,
                started,
                ended,
                maps,
                reduces,
                counters,
                outcome,
            } => {
                let counts = |(completed, total): (u32, u32)| TaskCounts {
                    idle: total.saturating_sub(completed),
                    running: 0,
                    completed,
                };
                self.jobs.remove(&job);
                self.ended.push(JobStatus {
                    id: job,
                    name,
                    phase: Phase::after(&outcome),
                    maps: counts(maps),
                    reduces: counts(reduces),
                    weight_done: 0,
                    weight_total: 0,
                    started,
                    ended: Some(ended),
                    retries: 0,
                    backups: 0,
                    counters,
                    partitions: Vec::new(),
                    outcome: Some(outcome),
                });
            }
        }
    }

    /// No job moves until the new epoch is durable. Otherwise the next recovery would take the same
    /// epoch and reuse attempt ids, and a leader that lost the race for the journal could act.
    pub(super) fn begin_epoch(&mut self) {
        self.epoch += 1;
        self.next_attempt = AttemptId::first_of(self.epoch);
        let gate = self.persist(Entry::Epoch(self.epoch));
        for id in self.jobs.keys().copied().collect::<Vec<_>>() {
            self.job(id).gate = gate;
            self.finish_if_computed(id);
            self.grace = Grace::Due;
        }
    }

    pub(super) fn begin_grace(&mut self) {
        if self.grace == Grace::Due {
            self.grace = Grace::Until(self.now.saturating_add(self.config.recovery_grace));
        }
    }

    pub(super) fn check_grace(&mut self) {
        if self.grace.end().is_none_or(|end| end > self.now) {
            return;
        }
        self.grace = Grace::Over;
        for job in self.jobs.values_mut() {
            for map in 0..job.maps.len() {
                if job.maps.tasks()[map as usize].location == Location::Awaited {
                    job.relocate(Task::Map(map), Location::Nowhere);
                }
            }
        }
    }
}

impl Entry {
    /// The entry for a job's end, if it has ended.
    pub(super) fn ended(status: JobStatus) -> Option<Self> {
        let JobStatus {
            id,
            name,
            started,
            ended,
            maps,
            reduces,
            counters,
            outcome,
            ..
        } = status;
        Some(Self::Ended {
            job: id,
            name,
            started,
            ended: ended?,
            maps: (maps.completed, maps.total()),
            reduces: (reduces.completed, reduces.total()),
            counters,
            outcome: outcome?,
        })
    }
}

impl Phase {
    pub(super) fn after(outcome: &Result<(), JobError>) -> Self {
        match outcome {
            Ok(()) => Self::Succeeded,
            Err(JobError::Cancelled) => Self::Cancelled,
            Err(_) => Self::Failed,
        }
    }
}
