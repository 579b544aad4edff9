//! A job's life: submitted, planned, computed, published, ended.
//!
//! A step that the world can see waits at a *gate* until the journal has all that led to it. So a
//! recovery never takes back what a user or a worker has been told.

use alloc::{boxed::Box, string::String, vec::Vec};

use super::{EndedJob, Handled, Scheduler};
use crate::{
    Action, Entry, JobError, JobId, JobPlan, Rejection, WorkerId,
    job::{End, Job, JobState},
    journal::SubmittedRecord,
};

/// Merging partitions leaves this many tasks for each slot, so that all stay busy to the end.
const TASKS_PER_SLOT: u64 = 4;

impl Scheduler {
    pub(super) fn submit(&mut self, plan: JobPlan) -> Handled {
        let id = plan.id;
        if let Some(ended) = self.ended_job(id) {
            self.actions
                .push_back(Action::Ended(Box::new(ended.status.clone())));
            self.dismiss_workers_if_over();
            return Ok(());
        }
        match self.jobs.get(&id).map(|job| job.state) {
            Some(JobState::Waiting) => {
                let job = self.job(id);
                job.revise(plan);
                job.resume();
            }
            Some(_) => return Ok(()),
            None if self.config.one_job && (self.is_over || !self.jobs.is_empty()) => {
                return Err(Rejection::OneJobOnly);
            }
            None => {
                plan.check().map_err(Rejection::BadPlan)?;
                self.jobs.insert(id, Job::new(plan, self.now));
            }
        }
        let job = &self.jobs[&id];
        let record = SubmittedRecord::new(job.plan.clone(), job.started);
        self.job(id).gate = self.persist(Entry::Submitted(record));
        for worker in self.worker_ids() {
            self.ask_to_prepare(worker, id);
        }
        Ok(())
    }

    /// Takes the steps that a change in the standing of a job's stages allows.
    pub(super) fn review(&mut self, id: JobId) {
        if self.jobs[&id].state == JobState::Running {
            self.plan_stages(id);
            self.finish_if_computed(id);
        }
        let issued = self.issued;
        let job = self.job(id);
        job.update_demand();
        job.schedule_releases(issued);
        job.needs_review = false;
    }

    /// Gives tasks to the stages whose inputs have all reported their sizes.
    fn plan_stages(&mut self, id: JobId) {
        let job = &self.jobs[&id];
        let ready: Vec<u32> = (0..job.stage_count())
            .filter(|&stage| job.can_plan(stage))
            .collect();
        for stage in ready {
            let least_tasks = (TASKS_PER_SLOT * self.slots()).max(self.config.least_tasks.into());
            let job = self.job(id);
            let portions = job.portions(stage, least_tasks);
            job.plan_stage(stage, portions.clone());
            self.persist(Entry::Planned {
                job: id,
                stage,
                portions,
            });
        }
    }

    /// From here on the job's winners never change, which is what makes publishing repeatable.
    fn finish_if_computed(&mut self, id: JobId) {
        if self.jobs[&id].is_computed() {
            self.cancel_where(id, |_| true);
            self.wait_for_journal(id, JobState::Computed);
        }
    }

    pub(super) fn published(&mut self, id: JobId, result: Result<(), String>) -> Handled {
        if self.open_job(id)?.state != JobState::Publishing {
            return Err(Rejection::NotPublishing(id));
        }
        self.end(id, result.map_err(JobError::Publish));
        Ok(())
    }

    /// It is too late to stop a job once it is computed, since its output may be out.
    pub(super) fn request_stop(&mut self, id: JobId, error: JobError) -> Handled {
        if self.open_job(id)?.state != JobState::Running {
            return Err(Rejection::NotRunning(id));
        }
        self.stop(id, error);
        Ok(())
    }

    /// Ends a job early, if it is still running.
    pub(super) fn stop(&mut self, id: JobId, error: JobError) {
        if self.jobs[&id].state == JobState::Running {
            self.cancel_where(id, |_| true);
            self.end(id, Err(error));
        }
    }

    pub(super) fn discard(&mut self, id: JobId) -> Handled {
        let at = self.now;
        let job = self.open_job(id)?;
        if job.state != JobState::Waiting {
            return Err(Rejection::NotWaiting(id));
        }
        // A computed job may have been published just before a crash, so it goes on to its end.
        if job.is_computed() && job.end.is_none() {
            job.resume();
            return Ok(());
        }
        let outcome = Err(JobError::Cancelled);
        job.end.get_or_insert(End { at, outcome });
        self.record_end(id);
        Ok(())
    }

    fn end(&mut self, id: JobId, outcome: Result<(), JobError>) {
        let at = self.now;
        let job = self.job(id);
        let keeps_its_work = job.plan.resumable && outcome.is_err();
        job.end = Some(End { at, outcome });
        job.update_demand();
        if keeps_its_work {
            self.wait_for_journal(id, JobState::Stopping);
        } else {
            self.record_end(id);
        }
    }

    fn record_end(&mut self, id: JobId) {
        let record = self.jobs[&id].ended_record(self.config.kept_result_bytes);
        self.persist(Entry::Ended(record.expect("its end is decided")));
        self.wait_for_journal(id, JobState::Ending);
    }

    /// Puts a job in a state that it leaves once all entries so far are durable.
    fn wait_for_journal(&mut self, id: JobId, state: JobState) {
        let issued = self.issued;
        let job = self.job(id);
        job.state = state;
        job.gate = issued;
    }

    /// Takes the step that a job has waited for the journal to allow.
    pub(super) fn pass_gate(&mut self, id: JobId) {
        let persisted = self.persisted;
        let job = self.job(id);
        if job.gate > persisted {
            return;
        }
        match job.state {
            JobState::Computed => {
                job.state = JobState::Publishing;
                let winners = job.final_winners();
                self.actions.push_back(Action::Publish { job: id, winners });
            }
            JobState::Stopping => {
                job.state = JobState::Waiting;
                let status = job.status();
                self.deaths.forget_job(id);
                self.actions.push_back(Action::Ended(Box::new(status)));
            }
            JobState::Ending => self.close(id),
            JobState::Running | JobState::Publishing | JobState::Waiting => {}
        }
    }

    /// Moves a job whose end is durable into the history.
    fn close(&mut self, id: JobId) {
        let job = self.jobs.remove(&id).expect("the job is open");
        let record = job.ended_record(self.config.kept_result_bytes);
        let mut status = job.status();
        job.show_end(&mut status);
        self.ended.push(EndedJob {
            record: record.expect("its end is decided"),
            status: status.clone(),
        });
        self.deaths.forget_job(id);
        self.actions.push_back(Action::Ended(Box::new(status)));
        for worker in self.worker_ids() {
            self.actions.push_back(Action::Forget { worker, job: id });
        }
        self.dismiss_workers_if_over();
    }

    fn dismiss_workers_if_over(&mut self) {
        if self.config.one_job && self.jobs.is_empty() {
            self.is_over = true;
            for worker in self.worker_ids() {
                self.dismiss(worker);
            }
        }
    }

    pub(super) fn slots(&self) -> u64 {
        self.workers.values().map(|worker| worker.slots()).sum()
    }

    fn worker_ids(&self) -> Vec<WorkerId> {
        self.workers.keys().copied().collect()
    }
}
