//! Which workers can run a job: each is asked to prepare, and then admits the job or refuses it.

use alloc::{format, string::String};

use super::{Handled, Scheduler, Timer};
use crate::{
    Action, JobError, JobId, Notice, OpenJob, WorkerId,
    job::{Job, JobState},
};

/// A job fails when this many workers in a row die while they prepare for it, and none is admitted.
const MAX_FALSE_STARTS: u32 = 5;

impl Job {
    pub(super) fn as_open(&self) -> OpenJob {
        OpenJob {
            id: self.plan.id,
            resumable: self.plan.resumable,
        }
    }
}

impl Scheduler {
    pub(super) fn ask_to_prepare(&mut self, worker: WorkerId, id: JobId) {
        let job = &self.jobs[&id];
        if job.state == JobState::Running && !self.workers[&worker].is_draining {
            self.actions.push_back(Action::Prepare {
                worker,
                job: job.as_open(),
                spec: job.plan.spec.clone(),
            });
        }
    }

    pub(super) fn admit(&mut self, worker: WorkerId, id: JobId, is_preferred: bool) -> Handled {
        let member = &self.workers[&worker];
        let load = member.load();
        let is_draining = member.is_draining;
        let job = self.open_job(id)?;
        job.refusals.remove(&worker);
        job.false_starts.count = 0;
        if !is_draining {
            job.admissions.admit(worker, is_preferred, load);
        }
        Ok(())
    }

    pub(super) fn refuse(&mut self, worker: WorkerId, id: JobId, reason: String) -> Handled {
        let is_draining = self.workers[&worker].is_draining;
        let job = self.open_job(id)?;
        job.admissions.dismiss(worker);
        if !is_draining {
            job.refusals.insert(worker, reason.clone());
        }
        self.notify(Notice::Refused {
            job: id,
            worker,
            reason,
        });
        self.watch_refusals(id);
        Ok(())
    }

    /// A standing cluster's workers are all that there will be, so a job that each refuses fails.
    fn watch_refusals(&mut self, id: JobId) {
        if !self.config.one_job && self.is_refused_by_all(id) {
            self.set_timer(self.config.refusal_grace, Timer::Refusals(id));
        }
    }

    pub(super) fn check_refusals(&mut self, id: JobId) {
        if !self.is_refused_by_all(id) {
            return;
        }
        if let Some((&worker, reason)) = self.jobs[&id].refusals.first_key_value() {
            let refusal = Notice::Refused {
                job: id,
                worker,
                reason: reason.clone(),
            };
            self.stop(id, JobError::Aborted(self.describe(&refusal)));
        }
    }

    fn is_refused_by_all(&self, id: JobId) -> bool {
        let asked = self.workers.len() - self.draining.len();
        asked > 0
            && self
                .jobs
                .get(&id)
                .is_some_and(|job| job.refusals.len() == asked)
    }

    /// Takes a worker that has left, or is draining, out of a job's admissions and refusals.
    pub(super) fn withdraw(&mut self, worker: WorkerId, id: JobId) {
        let job = self.job(id);
        job.admissions.dismiss(worker);
        job.refusals.remove(&worker);
        self.watch_refusals(id);
    }

    /// Counts the death of a worker that was preparing for a job, which may be what killed it.
    pub(super) fn note_false_start(&mut self, worker: WorkerId, id: JobId) {
        let event = self.event;
        let member = &self.workers[&worker];
        let job = &self.jobs[&id];
        let was_preparing = !member.is_draining && !job.refusals.contains_key(&worker);
        // Workers that die together, as when the network fails, count as one.
        let came_after_the_last = member.joined_event > job.false_starts.last_event;
        if !was_preparing || !came_after_the_last || job.admissions.len() > 0 {
            return;
        }
        let false_starts = &mut self.job(id).false_starts;
        false_starts.count += 1;
        false_starts.last_event = event;
        if false_starts.count >= MAX_FALSE_STARTS {
            let reason = format!(
                "{MAX_FALSE_STARTS} workers in a row died while they built the job, before any \
                 task ran; their logs say why"
            );
            self.stop(id, JobError::Aborted(reason));
        }
    }
}
