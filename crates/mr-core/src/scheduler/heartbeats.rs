//! Checks a worker's attempts whenever it speaks of them, so that no attempt needs a timer.

use alloc::vec::Vec;

use super::Scheduler;
use crate::{Action, AttemptId, AttemptState, AttemptStatus, Cause, Progress, WorkerId};

impl Scheduler {
    pub(super) fn heartbeat(&mut self, id: WorkerId, attempts: Vec<Progress>) {
        if self.hear(id).is_none() {
            return;
        }
        for progress in attempts {
            self.progress(id, progress);
        }
        // The assignment or the report went astray, which is not the task's fault.
        while let Some(attempt) = self.unmentioned(id) {
            self.revoke(id, attempt, AttemptState::Lost);
        }
    }

    fn unmentioned(&self, id: WorkerId) -> Option<AttemptId> {
        let mut attempts = self.workers[&id].attempts.iter();
        attempts
            .find(|it| self.now - it.last_mentioned >= self.config.lease)
            .map(|it| it.shown.attempt)
    }

    fn progress(&mut self, id: WorkerId, progress: Progress) {
        let Progress {
            attempt,
            done,
            status,
            waiting_on,
        } = progress;
        let worker = self.workers.get_mut(&id).expect("it was just heard");
        let Some(position) = worker.position(attempt) else {
            return self.actions.push_back(Action::Cancel {
                worker: id,
                attempt,
            });
        };
        let running = &mut worker.attempts[position];
        running.last_mentioned = self.now;
        if (running.shown.done, &running.shown.status) != (done, &status) {
            (running.shown.done, running.shown.status) = (done, status);
            running.last_progress = self.now;
        }
        let AttemptStatus {
            job, task, started, ..
        } = running.shown;
        let (elapsed, stalled) = (self.now - started, self.now - running.last_progress);

        let job = self
            .jobs
            .get_mut(&job)
            .expect("a job outlives its attempts");
        let timeout = job.plan.task_timeout;
        if waiting_on
            .is_some_and(|holder| self.workers.get(&holder).is_none_or(|holder| holder.silent))
        {
            // Its slot is better spent on remaking what it waits for.
            self.revoke(id, attempt, AttemptState::Cancelled);
        } else if stalled >= timeout {
            let hung = self.revoke(id, attempt, AttemptState::Failed);
            self.blame(&hung, Cause::NoProgress(timeout));
        } else if job.plan.backups && elapsed > self.config.backup_after {
            let weight = job.weight(task);
            let slow = job.stage(task).pace.straggles(elapsed, weight);
            job.update(task, |state| state.runner(attempt).slow = slow);
        }
    }
}
