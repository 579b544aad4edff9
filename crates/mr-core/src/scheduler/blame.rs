//! Who pays for a failed attempt: its task, its worker, or the whole job.

use alloc::boxed::Box;

use super::Scheduler;
use crate::{
    AttemptStatus, Cause, FailedAttempt, FailureKind, JobError, JobId, Notice, Task, WorkerId,
};

/// A worker is set aside when it fails this many different tasks in a row. Each success buys it one
/// more, up to the second number, so that flaky job code does not wear the crew down.
const STRIKES: (usize, usize) = (3, 10);

impl Scheduler {
    pub(super) fn blame(&mut self, attempt: &AttemptStatus, cause: Cause) {
        let &AttemptStatus {
            job,
            task,
            attempt,
            worker,
            ..
        } = attempt;
        let failed = FailedAttempt {
            job,
            task,
            attempt,
            worker,
            at: self.now,
            cause: cause.clone(),
        };
        self.failures.push(failed.clone());
        self.notify(Notice::AttemptFailed(Box::new(failed)));

        let kind = if let Cause::Reported(failure) = &cause {
            failure.kind
        } else {
            FailureKind::Retryable
        };
        if kind == FailureKind::Worker {
            self.set_aside(job, worker);
            if !self.job(job).crew.is_usable(worker) {
                return;
            }
        }
        let died = cause == Cause::WorkerLost;
        if !died && kind == FailureKind::Retryable {
            self.strike(job, task, worker);
        }
        let (attempts, hopeless) = self.charge(job, task, died);
        if hopeless || kind == FailureKind::Fatal {
            self.stop(
                job,
                JobError::Task {
                    task,
                    attempts,
                    cause,
                },
            );
        }
    }

    /// Returns the task's failures, and whether it has neither attempts left nor one running.
    fn charge(&mut self, job: JobId, task: Task, died: bool) -> (u32, bool) {
        let event = self.event;
        let job = self.job(job);
        let max_attempts = job.plan.max_attempts;
        job.update(task, |state| {
            let trouble = state.trouble.get_or_insert_default();
            trouble.failures += 1;
            trouble.exhausted = trouble.failures >= max_attempts;
            trouble.deaths += u32::from(died);
            // One death is most likely bad luck, and suspects are slower to place.
            if died && (trouble.deaths > 1 || trouble.failures + 1 >= max_attempts) {
                trouble.suspect_since = Some(event);
            }
            (
                trouble.failures,
                trouble.exhausted && state.runners.is_empty(),
            )
        })
    }

    fn strike(&mut self, job: JobId, task: Task, worker: WorkerId) {
        self.steer_away(job, task, worker);
        let Some(record) = self.job(job).crew.record(worker) else {
            return;
        };
        let limit = (STRIKES.0 + record.successes).min(STRIKES.1);
        if record.failed.len() < limit && !record.failed.contains(&task) {
            record.failed.push(task);
        }
        if record.failed.len() >= limit {
            self.set_aside(job, worker);
        }
    }

    /// Sends a task's next attempts to other workers. Once it has been to all, it goes round again.
    pub(super) fn steer_away(&mut self, job: JobId, task: Task, worker: WorkerId) {
        let job = self.job(job);
        let mut failed_on = job.update(task, |state| {
            core::mem::take(&mut state.trouble.get_or_insert_default().failed_on)
        });
        failed_on.push(worker);
        if !job.crew.has_other_than(&failed_on) {
            failed_on = [worker].into();
        }
        job.update(task, |state| {
            state.trouble.get_or_insert_default().failed_on = failed_on
        });
    }

    /// Returns whether this set the worker aside.
    pub(super) fn set_aside(&mut self, job: JobId, worker: WorkerId) -> bool {
        let done = self.job(job).crew.set_aside(worker);
        if done {
            self.notify(Notice::SetAside { job, worker });
        }
        done
    }
}
