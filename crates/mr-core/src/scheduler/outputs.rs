//! Which workers hold which outputs: taking their offers, and telling them what to free.

use alloc::{collections::BTreeMap, vec::Vec};

use super::Scheduler;
use crate::{Action, AttemptId, JobId, Offer, Source, Task, WorkerId};

/// An output may be on its maker, on a worker with a copy, and on one that is about to replace
/// either. Silent workers do not count, since they may well be dead.
const MAX_HOLDERS: usize = 3;

impl Scheduler {
    /// Adopts the outputs that a joining worker holds, and has it free those that are of no use.
    pub(super) fn take_offers(&mut self, worker: WorkerId, offers: Vec<Offer>) {
        let mut unwanted: BTreeMap<JobId, Vec<AttemptId>> = BTreeMap::new();
        for offer in offers {
            // The worker may be the successor of one whose death has not been noticed yet, so
            // readers are sent to it first.
            if self.jobs.contains_key(&offer.job) && !self.adopt(worker, offer, true) {
                unwanted.entry(offer.job).or_default().push(offer.attempt);
            }
        }
        for (job, attempts) in unwanted {
            self.actions.push_back(Action::Release {
                worker,
                job,
                attempts,
            });
        }
    }

    /// Adopts one output as a spare, or has the worker free it.
    pub(super) fn take_offer(&mut self, worker: WorkerId, offer: Offer) {
        if !self.adopt(worker, offer, false) {
            self.actions.push_back(Action::Release {
                worker,
                job: offer.job,
                attempts: Vec::from([offer.attempt]),
            });
        }
    }

    /// Returns whether the output counts as its task's from now on.
    fn adopt(&mut self, worker: WorkerId, offer: Offer, is_first: bool) -> bool {
        let Some(job) = self.jobs.get_mut(&offer.job) else {
            return false;
        };
        let Some(task) = job.task(offer.task) else {
            return false;
        };
        if let Some(held) = task.held_by(worker) {
            return held == offer.attempt;
        }
        let is_winners_data = task
            .winner
            .as_ref()
            .is_some_and(|winner| winner.digest == offer.digest);
        let damaged = job.stage(offer.task.stage).damaged.get(&offer.task.index);
        let was_damaged = damaged.is_some_and(|attempts| attempts.contains(&offer.attempt));
        let has_enough = task.heard_holders() >= MAX_HOLDERS;
        if !is_winners_data || was_damaged || has_enough || job.partitions(offer.task.stage) == 0 {
            return false;
        }
        let source = Source {
            worker,
            attempt: offer.attempt,
        };
        self.add_holder(offer.job, offer.task, source, is_first);
        true
    }

    /// Notes that a worker holds the winning output of a task, which then needs no other attempt.
    pub(super) fn add_holder(&mut self, id: JobId, task: Task, source: Source, is_first: bool) {
        let job = self.job(id);
        job.stage_mut(task.stage)
            .add_holder(task.index, source, is_first);
        self.cancel_task(id, task);
        self.want_copy(id, task);
    }

    /// Gives up one worker's copy of a task's output, and has the worker free it.
    pub(super) fn release_output(&mut self, id: JobId, task: Task, source: Source) {
        self.job(id)
            .stage_mut(task.stage)
            .remove_holder(task.index, source.worker);
        self.want_copy(id, task);
        self.actions.push_back(Action::Release {
            worker: source.worker,
            job: id,
            attempts: Vec::from([source.attempt]),
        });
    }

    /// Gives up all of a job's outputs on one worker, and returns the attempts that made them.
    pub(super) fn remove_outputs_of(&mut self, id: JobId, worker: WorkerId) -> Vec<AttemptId> {
        let mut attempts = Vec::new();
        for stage in 0..self.jobs[&id].stage_count() {
            let held = self.jobs[&id].stage(stage).held_by(worker).to_vec();
            attempts.extend(self.job(id).stage_mut(stage).remove_outputs_of(worker));
            for index in held {
                self.want_copy(id, Task::new(stage, index));
            }
        }
        attempts
    }

    /// Gives up all of a job's outputs on a worker that is still present, and has it free them.
    pub(super) fn release_outputs_of(&mut self, job: JobId, worker: WorkerId) {
        let attempts = self.remove_outputs_of(job, worker);
        self.actions.push_back(Action::Release {
            worker,
            job,
            attempts,
        });
    }

    /// Stops a stage's attempts, and has every worker free its outputs.
    pub(super) fn release_stage(&mut self, job: JobId, stage: u32) {
        self.cancel_where(job, |task| task.stage == stage);
        for (worker, attempts) in self.job(job).stage_mut(stage).remove_all_outputs() {
            self.actions.push_back(Action::Release {
                worker,
                job,
                attempts,
            });
        }
    }

    /// Releases the outputs of the stages that nothing needs any more. That waits until the winners
    /// which ended the need are durable, since a recovery without them would need the outputs again.
    pub(super) fn release_unneeded(&mut self, id: JobId) {
        let persisted = self.persisted;
        let releases = &mut self.job(id).releases;
        if releases.is_empty() {
            return;
        }
        let due = releases.extract_if(.., |_, gate| *gate <= persisted);
        let stages: Vec<u32> = due.map(|(stage, _)| stage).collect();
        for stage in stages {
            self.release_stage(id, stage);
        }
        self.job(id).update_demand();
    }

    /// An output on a silent worker is remade. If the worker wakes first, that is called off.
    pub(super) fn set_holder_silent(&mut self, id: JobId, worker: WorkerId, is_silent: bool) {
        for stage in 0..self.jobs[&id].stage_count() {
            let held = self.jobs[&id].stage(stage).held_by(worker).to_vec();
            for index in held {
                let task = Task::new(stage, index);
                self.job(id)
                    .update(task, |state| state.set_holder_silent(worker, is_silent));
                self.want_copy(id, task);
                if !is_silent {
                    self.cancel_task(id, task);
                }
            }
        }
    }
}
