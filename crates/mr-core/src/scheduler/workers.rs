//! A worker's life: it joins, may go silent and wake, and is lost or dismissed.

use alloc::{string::String, vec::Vec};

use super::{Handled, Scheduler, Timer, member::Member};
use crate::{
    Action, AttemptId, AttemptState, Cause, JobId, Millis, Notice, Offer, Rejection, WorkerId,
    WorkerState, WorkerStatus,
    job::{Job, JobState},
};

impl Scheduler {
    pub(super) fn join(&mut self, id: WorkerId, name: String, outputs: Vec<Offer>) {
        self.lose(id);
        self.departed.retain(|departed| departed.id != id);
        let member = Member {
            name,
            joined_event: self.event,
            last_event: self.event,
            last_heard: self.now,
            ..Member::default()
        };
        self.workers.insert(id, member);
        self.watch(id, self.config.silence);
        self.begin_recovery_grace();

        self.actions.push_back(Action::Welcome {
            worker: id,
            jobs: self.jobs.values().map(Job::as_open).collect(),
            one_job: self.config.one_job,
        });
        if self.is_over {
            return self.dismiss(id);
        }
        self.take_offers(id, outputs);
        for job in self.job_ids() {
            self.ask_to_prepare(id, job);
        }
    }

    pub(super) fn request(&mut self, id: WorkerId) {
        self.update_worker(id, |worker| {
            worker.requests = worker.requests.saturating_add(1)
        });
    }

    /// Changes a worker in a way that bears on whether, and how soon, it gets a task.
    pub(super) fn update_worker<R>(
        &mut self,
        id: WorkerId,
        change: impl FnOnce(&mut Member) -> R,
    ) -> R {
        let worker = self
            .workers
            .get_mut(&id)
            .expect("only present workers change");
        let old_load = worker.load();
        let result = change(worker);
        let load = worker.load();
        if load != old_load {
            for job in self.jobs.values_mut() {
                job.admissions.set_load(id, load);
            }
        }
        result
    }

    /// Renews the lease of a worker that has said something.
    pub(super) fn hear(&mut self, id: WorkerId) -> Handled {
        let worker = self
            .workers
            .get_mut(&id)
            .ok_or(Rejection::UnknownWorker(id))?;
        worker.last_heard = self.now;
        worker.last_event = self.event;
        if worker.is_silent {
            self.set_silent(id, false);
            self.watch(id, self.config.silence);
        }
        Ok(())
    }

    /// Looks at the worker again when it has been unheard for `span`.
    fn watch(&mut self, id: WorkerId, span: Millis) {
        let worker = self
            .workers
            .get_mut(&id)
            .expect("only present workers are watched");
        self.timers.remove(&(worker.check_at, Timer::Lease(id)));
        worker.check_at = worker
            .last_heard
            .saturating_add(span.min(self.config.lease));
        self.timers.insert((worker.check_at, Timer::Lease(id)));
    }

    pub(super) fn check_lease(&mut self, id: WorkerId) {
        let unheard = self.now - self.workers[&id].last_heard;
        if unheard >= self.config.lease {
            self.actions.push_back(Action::TimedOut { worker: id });
            self.lose(id);
        } else if unheard >= self.config.silence {
            self.notify(Notice::Silent { worker: id });
            self.set_silent(id, true);
            self.watch(id, self.config.lease);
        } else {
            self.watch(id, self.config.silence);
        }
    }

    fn set_silent(&mut self, id: WorkerId, is_silent: bool) {
        self.update_worker(id, |worker| worker.is_silent = is_silent);
        for attempt in &self.workers[&id].attempts {
            let status = &attempt.status;
            let job = self
                .jobs
                .get_mut(&status.job)
                .expect("a job outlives its attempts");
            job.update(status.task, |task| {
                task.attempt_mut(status.attempt).is_silent = is_silent
            });
        }
        for job in self.job_ids() {
            self.set_holder_silent(job, id, is_silent);
            if is_silent {
                self.abandon_copies_to(job, id);
            }
        }
    }

    pub(super) fn lose(&mut self, id: WorkerId) {
        let Some(worker) = self.workers.get(&id) else {
            return;
        };
        let running: Vec<AttemptId> = worker.attempts.iter().map(|it| it.status.attempt).collect();
        if self
            .jobs
            .values()
            .any(|job| job.state == JobState::Running && job.admissions.contains(id))
        {
            self.notify(Notice::Lost { worker: id });
        }
        let mut lost = Vec::new();
        for attempt in running {
            lost.push(self.end_attempt(id, attempt, AttemptState::Lost));
        }
        if lost.is_empty() {
            self.deaths.record_idle();
        }
        for job in self.job_ids() {
            self.note_false_start(id, job);
            self.note_loss(job, id);
        }
        self.remove_worker(id, WorkerState::Lost);
        for attempt in &lost {
            self.blame(attempt, Cause::WorkerLost);
        }
    }

    pub(super) fn drain(&mut self, id: WorkerId) {
        self.update_worker(id, |worker| worker.is_draining = true);
        self.draining.insert(id);
        for job in self.job_ids() {
            self.withdraw(id, job);
        }
    }

    pub(super) fn release_drained(&mut self) {
        while let Some(&worker) = self.draining.iter().find(|&&id| !self.is_needed(id)) {
            self.dismiss(worker);
        }
    }

    fn is_needed(&self, id: WorkerId) -> bool {
        let holds_outputs = |job: &Job| {
            job.stages()
                .iter()
                .any(|stage| !stage.held_by(id).is_empty())
        };
        let mut running_jobs = self
            .jobs
            .values()
            .filter(|job| job.state == JobState::Running);
        !self.workers[&id].attempts.is_empty() || running_jobs.any(holds_outputs)
    }

    /// Lets go of a worker that has no attempts.
    pub(super) fn dismiss(&mut self, worker: WorkerId) {
        self.remove_worker(worker, WorkerState::Exited);
        self.actions.push_back(Action::Exit { worker });
    }

    fn remove_worker(&mut self, id: WorkerId, state: WorkerState) {
        let worker = self
            .workers
            .remove(&id)
            .expect("only present workers leave");
        self.timers.remove(&(worker.check_at, Timer::Lease(id)));
        self.draining.remove(&id);
        self.departed.push(WorkerStatus {
            state,
            free_slots: 0,
            ..worker.status(id)
        });
        for job in self.job_ids() {
            self.withdraw(id, job);
            self.remove_outputs_of(job, id);
            self.abandon_copies_to(job, id);
        }
    }

    pub(super) fn job_ids(&self) -> Vec<JobId> {
        self.jobs.keys().copied().collect()
    }
}
