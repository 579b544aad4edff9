//! Checks a worker's attempts whenever it speaks of them, so that no attempt needs a timer.

use alloc::vec::Vec;

use super::Scheduler;
use crate::{Action, AttemptId, AttemptState, AttemptStatus, Cause, Progress, WorkerId};

impl Scheduler {
    pub(super) fn heartbeat(&mut self, worker: WorkerId, attempts: Vec<Progress>) {
        self.actions.push_back(Action::Alive { worker });
        for progress in attempts {
            self.check_attempt(worker, progress);
        }
        // If heartbeats omit an attempt, its assignment or its report went astray. That is not the
        // task's fault.
        while let Some(attempt) = self.unmentioned_attempt(worker) {
            self.revoke(worker, attempt, AttemptState::Lost);
        }
    }

    fn unmentioned_attempt(&self, worker: WorkerId) -> Option<AttemptId> {
        let mut attempts = self.workers[&worker].attempts.iter();
        let unmentioned = attempts.find(|it| self.now - it.last_mentioned >= self.config.lease)?;
        Some(unmentioned.status.attempt)
    }

    fn check_attempt(&mut self, worker: WorkerId, progress: Progress) {
        let attempt = progress.attempt;
        let member = self.workers.get_mut(&worker).expect("it was just heard");
        let Some(position) = member.position(attempt) else {
            return self.actions.push_back(Action::Cancel { worker, attempt });
        };
        let running = &mut member.attempts[position];
        running.last_mentioned = self.now;
        if running.status.done != progress.done
            || running.ticks != progress.ticks
            || running.status.status != progress.status
        {
            running.status.done = progress.done;
            running.ticks = progress.ticks;
            running.status.status = progress.status;
            running.last_sign_of_life = self.now;
        }
        let AttemptStatus {
            job, task, started, ..
        } = running.status;
        let elapsed = self.now - started;
        let stalled = self.now - running.last_sign_of_life;

        let is_gone = |holder| {
            self.workers
                .get(&holder)
                .is_none_or(|holder| holder.is_silent)
        };
        let job = self
            .jobs
            .get_mut(&job)
            .expect("a job outlives its attempts");
        let timeout = job.plan.task_timeout;
        if progress.waiting_on.is_some_and(is_gone) {
            // Its slot is better spent on remaking what it waits for.
            self.revoke(worker, attempt, AttemptState::Cancelled);
        } else if stalled >= timeout {
            let hung = self.revoke(worker, attempt, AttemptState::Failed);
            self.blame(&hung, Cause::NoProgress(timeout));
        } else if job.plan.backups && elapsed > self.config.backup_after {
            let stage = job.stage_mut(task.stage);
            let is_slow = stage
                .stragglers
                .straggles(elapsed, stage.task(task.index).weight);
            job.update(task, |state| state.attempt_mut(attempt).is_slow = is_slow);
        }
    }
}
