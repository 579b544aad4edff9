//! How attempts end, and how one becomes its task's winner.

use alloc::vec::Vec;

use super::Scheduler;
use crate::{
    Action, AttemptId, AttemptState, AttemptStatus, Cause, Entry, JobId, Notice, Outcome, Output,
    Report, Source, Task, WorkerId, job::Location,
};

impl Scheduler {
    pub(super) fn report(&mut self, worker: WorkerId, report: Report) {
        // The fence: only an attempt that the scheduler still counts as running has a say.
        let Some(reporter) = self.hear(worker) else {
            return;
        };
        let Some(position) = reporter.position(report.attempt) else {
            return;
        };
        if reporter.attempts[position].shown.job != report.job {
            return;
        }
        match report.outcome {
            Outcome::Succeeded(output) => {
                let attempt = self.end_attempt(worker, report.attempt, AttemptState::Succeeded);
                self.succeed(&attempt, output);
            }
            Outcome::Failed(failure) => {
                let attempt = self.end_attempt(worker, report.attempt, AttemptState::Failed);
                self.blame(&attempt, Cause::Reported(failure));
            }
            Outcome::FetchFailed { map, source, fault } => {
                let attempt = self.end_attempt(worker, report.attempt, AttemptState::FetchFailed);
                self.fetch_failed(&attempt, map, source, fault);
            }
        }
    }

    fn succeed(&mut self, attempt: &AttemptStatus, output: Output) {
        let &AttemptStatus {
            job: id,
            task,
            attempt,
            worker,
            started,
            ..
        } = attempt;
        let took = self.now - started;
        let job = self.job(id);
        let weight = job.weight(task);
        job.stage(task).pace.record(took, weight);
        if let Some(record) = job.crew.record(worker) {
            record.successes += 1;
            record.failed.clear();
        }
        let old_digest = job.update(task, |state| {
            state.trouble = None;
            state.winner.as_ref().map(|win| win.digest)
        });
        let source = Source { worker, attempt };
        job.relocate(
            task,
            if job.is_shuffled(task) {
                Location::Held(source)
            } else {
                Location::Final
            },
        );
        self.cancel_task(id, task);
        if old_digest == Some(output.digest) {
            return;
        }

        if let (Some(_), Task::Map(map)) = (old_digest, task) {
            self.cancel_where(id, |task| matches!(task, Task::Reduce(_)));
            self.notify(Notice::OutputChanged { job: id, map });
        }
        let job = self.job(id);
        job.crown(task, attempt, &output);
        // This winner stays out of the journal, so no recovery can find the job complete.
        if let Some(error) = job.counter_overrun() {
            return self.stop(id, error);
        }
        let sequence = self.persist(Entry::Completed {
            job: id,
            task,
            attempt,
            output,
        });
        if task == Task::Sample {
            self.job(id).gate = sequence;
        }
        self.finish_if_computed(id);
    }

    /// Takes a running attempt off its worker and its task, and puts it on the timeline.
    pub(super) fn end_attempt(
        &mut self,
        worker: WorkerId,
        id: AttemptId,
        state: AttemptState,
    ) -> AttemptStatus {
        let attempt = self.update_worker(worker, |worker| {
            let position = worker.position(id).expect("only running attempts end");
            worker.attempts.swap_remove(position)
        });
        let attempt = AttemptStatus {
            ended: Some(self.now),
            state,
            ..attempt.shown
        };
        let job = self.job(attempt.job);
        job.running -= 1;
        job.update(attempt.task, |task| {
            task.runners.retain(|runner| runner.attempt != id);
            task.runners.shrink_to_fit();
        });
        self.timeline.push(attempt.clone());
        attempt
    }

    /// Ends an attempt that its worker may still be running.
    pub(super) fn revoke(
        &mut self,
        worker: WorkerId,
        attempt: AttemptId,
        state: AttemptState,
    ) -> AttemptStatus {
        self.actions.push_back(Action::Cancel { worker, attempt });
        self.end_attempt(worker, attempt, state)
    }

    pub(super) fn cancel_task(&mut self, job: JobId, task: Task) {
        while let Some(&runner) = self
            .job(job)
            .task(task)
            .and_then(|state| state.runners.first())
        {
            self.revoke(runner.worker, runner.attempt, AttemptState::Cancelled);
        }
    }

    pub(super) fn cancel_where(&mut self, job: JobId, unwanted: impl Fn(Task) -> bool) {
        let attempts = self
            .attempts()
            .filter(|attempt| attempt.job == job && unwanted(attempt.task));
        for (worker, attempt) in attempts
            .map(|it| (it.worker, it.attempt))
            .collect::<Vec<_>>()
        {
            self.revoke(worker, attempt, AttemptState::Cancelled);
        }
    }
}
