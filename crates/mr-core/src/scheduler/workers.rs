//! A worker's life: it joins, may go silent and wake, and is lost or drained.

use alloc::{string::String, vec::Vec};

use super::Scheduler;
use crate::{
    Action, AttemptState, Cause, JobId, Millis, Notice, Offer, Source, Task, WorkerId, WorkerState,
    WorkerStatus,
    job::{Location, State},
    worker::Worker,
};

impl Scheduler {
    pub(super) fn join(&mut self, id: WorkerId, name: String, outputs: Vec<Offer>) {
        self.lose(id);
        self.departed.retain(|departed| departed.id != id);
        self.workers.insert(
            id,
            Worker {
                name,
                last_heard: self.now,
                last_event: self.event,
                ..Worker::default()
            },
        );
        self.update_loads(id);
        self.watch(id, self.config.silence);
        self.begin_grace();
        for offer in outputs {
            self.adopt(id, offer);
        }
    }

    fn adopt(&mut self, worker: WorkerId, offer: Offer) {
        let task = Task::Map(offer.map);
        let Some(job) = self.jobs.get_mut(&offer.job) else {
            return;
        };
        let Some(state) = job.task(task) else { return };
        // A successor may join before its predecessor's death has been noticed.
        let has_moved = state
            .location
            .source()
            .is_some_and(|source| source.attempt == offer.attempt);
        if (has_moved || !state.location.is_available())
            && !state.damaged.contains(&offer.attempt)
            && state
                .winner
                .as_ref()
                .is_some_and(|win| win.digest == offer.digest)
        {
            job.relocate(
                task,
                Location::Held(Source {
                    worker,
                    attempt: offer.attempt,
                }),
            );
            self.cancel_task(offer.job, task);
        }
    }

    pub(super) fn admit(&mut self, id: WorkerId, job: JobId, preferred: bool) {
        if let (Some(worker), Some(job)) = (self.workers.get(&id), self.jobs.get_mut(&job))
            && !worker.draining
        {
            job.crew.admit(id, preferred, worker.load);
        }
    }

    /// Renews a worker's lease, if it has one.
    pub(super) fn hear(&mut self, id: WorkerId) -> Option<&Worker> {
        let worker = self.workers.get_mut(&id)?;
        (worker.last_heard, worker.last_event) = (self.now, self.event);
        if worker.silent {
            self.set_silent(id, false);
            self.watch(id, self.config.silence);
        }
        self.workers.get(&id)
    }

    /// Looks at the worker again when it has been unheard for `span`.
    fn watch(&mut self, id: WorkerId, span: Millis) {
        let worker = self
            .workers
            .get_mut(&id)
            .expect("only present workers are watched");
        self.deadlines.remove(&(worker.deadline, id));
        worker.deadline = worker
            .last_heard
            .saturating_add(span.min(self.config.lease));
        self.deadlines.insert((worker.deadline, id));
    }

    pub(super) fn check_leases(&mut self) {
        while let Some(&(_, id)) = self.deadlines.first().filter(|&&(at, _)| at <= self.now) {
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
    }

    fn set_silent(&mut self, id: WorkerId, silent: bool) {
        self.update_worker(id, |worker| worker.silent = silent);
        for attempt in self.workers[&id]
            .attempts
            .iter()
            .map(|attempt| &attempt.shown)
        {
            let job = self
                .jobs
                .get_mut(&attempt.job)
                .expect("a job outlives its attempts");
            job.update(attempt.task, |state| {
                state.runner(attempt.attempt).silent = silent
            });
        }
        for job in self.jobs.keys().copied().collect::<Vec<_>>() {
            if silent {
                self.job(job).relocate_held(id, Location::Doubtful);
            } else {
                for map in self.job(job).relocate_held(id, Location::Held) {
                    self.cancel_task(job, Task::Map(map));
                }
            }
        }
    }

    pub(super) fn lose(&mut self, id: WorkerId) {
        let Some(worker) = self.workers.get(&id) else {
            return;
        };
        let running: Vec<_> = worker
            .attempts
            .iter()
            .map(|attempt| attempt.shown.attempt)
            .collect();
        let lost: Vec<_> = running
            .into_iter()
            .map(|it| self.end_attempt(id, it, AttemptState::Lost))
            .collect();
        self.forget(id, WorkerState::Lost);
        for attempt in &lost {
            self.blame(attempt, Cause::WorkerLost);
        }
    }

    pub(super) fn drain(&mut self, id: WorkerId) {
        let Some(worker) = self.workers.get_mut(&id) else {
            return;
        };
        worker.draining = true;
        self.draining.insert(id);
        self.jobs.values_mut().for_each(|job| job.crew.dismiss(id));
    }

    pub(super) fn release_drained(&mut self) {
        while let Some(&worker) = self.draining.iter().find(|&&id| !self.is_needed(id)) {
            self.forget(worker, WorkerState::Exited);
            self.actions.push_back(Action::Exit { worker });
        }
    }

    fn is_needed(&self, id: WorkerId) -> bool {
        !self.workers[&id].attempts.is_empty()
            || self
                .jobs
                .values()
                .any(|job| job.state == State::Running && job.maps.held_by(id).next().is_some())
    }

    /// Removes a worker that has no attempts left.
    fn forget(&mut self, id: WorkerId, state: WorkerState) {
        let worker = self
            .workers
            .remove(&id)
            .expect("only present workers leave");
        self.deadlines.remove(&(worker.deadline, id));
        self.draining.remove(&id);
        self.departed.push(WorkerStatus {
            state,
            ..worker.status(id)
        });
        self.dislodge(id, worker.host);
        for job in self.jobs.values_mut() {
            job.crew.dismiss(id);
            job.relocate_held(id, |_| Location::Nowhere);
        }
    }
}
