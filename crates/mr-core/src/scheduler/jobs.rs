//! A job's life: submitted, computed, published, ended. Each step waits until the last is durable.

use alloc::{boxed::Box, string::String, vec::Vec};

use super::Scheduler;
use crate::{
    Action, Entry, JobError, JobId, JobPlan,
    job::{Job, State},
};

impl Scheduler {
    /// The plans of the jobs that have not ended, which a driver needs after [`recover`](Self::recover).
    pub fn plans(&self) -> impl Iterator<Item = &JobPlan> {
        self.jobs.values().map(|job| &job.plan)
    }

    pub(super) fn submit(&mut self, plan: JobPlan) {
        let id = plan.id;
        if let Some(ended) = self.ended.iter().find(|ended| ended.id == id) {
            self.actions
                .push_back(Action::Ended(Box::new(ended.clone())));
            return;
        }
        if self.jobs.contains_key(&id) {
            return;
        }
        let mut job = Job::new(plan.clone(), self.now);
        job.gate = self.persist(Entry::Submitted { plan, at: self.now });
        self.jobs.insert(id, job);
        self.finish_if_computed(id);
    }

    /// From here on the job's winners never change, which is what makes publishing repeatable.
    pub(super) fn finish_if_computed(&mut self, id: JobId) {
        if self.job(id).is_computed() {
            self.cancel_where(id, |_| true);
            let issued = self.issued;
            let job = self.job(id);
            (job.state, job.gate) = (State::Computed, issued);
        }
    }

    pub(super) fn published(&mut self, id: JobId, result: Result<(), String>) {
        if self
            .jobs
            .get(&id)
            .is_some_and(|job| job.state == State::Publishing)
        {
            self.end(id, result.map_err(JobError::Publish));
        }
    }

    /// Ends a job early. It is too late for that once the job is computed: its output may be out.
    pub(super) fn stop(&mut self, id: JobId, error: JobError) {
        if self
            .jobs
            .get(&id)
            .is_some_and(|job| job.state == State::Running)
        {
            self.cancel_where(id, |_| true);
            self.end(id, Err(error));
        }
    }

    fn end(&mut self, id: JobId, outcome: Result<(), JobError>) {
        self.job(id).state = State::Ending {
            at: self.now,
            outcome,
        };
        let entry = self.jobs[&id]
            .final_status()
            .and_then(Entry::ended)
            .expect("it has just ended");
        self.job(id).gate = self.persist(entry);
    }

    pub(super) fn open_gates(&mut self, sequence: u64) {
        self.persisted = self.persisted.max(sequence.min(self.issued));
        let mut ended = Vec::new();
        for job in self
            .jobs
            .values_mut()
            .filter(|job| job.gate <= self.persisted)
        {
            if job.state == State::Computed {
                job.state = State::Publishing;
                self.actions.push_back(Action::Publish {
                    job: job.plan.id,
                    winners: job.winners(),
                });
            }
            ended.extend(job.final_status());
        }
        for status in ended {
            self.jobs.remove(&status.id);
            self.ended.push(status.clone());
            self.actions.push_back(Action::Ended(Box::new(status)));
        }
    }
}
