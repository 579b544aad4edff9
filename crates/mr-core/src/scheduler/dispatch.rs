//! Matches tasks that want a slot with parked requests.

use super::Scheduler;
use crate::{
    Action, AttemptId, AttemptState, AttemptStatus, JobId, Notice, Task, WorkerId,
    job::{Job, Runner, State, TaskState},
    worker::Attempt,
};

impl Scheduler {
    pub(super) fn dispatch(&mut self) {
        while let Some((job, task, worker)) = self.fairest_match() {
            self.assign(job, task, worker);
        }
    }

    /// The next slot goes to the job that holds the fewest, and among those to the one served longest ago.
    fn fairest_match(&self) -> Option<(JobId, Task, WorkerId)> {
        self.jobs
            .values()
            .filter(|job| job.state == State::Running && job.gate <= self.persisted)
            .filter_map(|job| Some((job, self.best_match(job)?)))
            .min_by_key(|(job, _)| (job.running, job.last_assigned, job.started))
            .map(|(job, (task, worker))| (job.plan.id, task, worker))
    }

    fn best_match(&self, job: &Job) -> Option<(Task, WorkerId)> {
        job.crew.ready().next()?;
        job.wanted().find_map(|task| {
            let state = job.task(task)?;
            Some((
                task,
                job.crew
                    .ready()
                    .find(|&worker| self.suits(job, state, worker))?,
            ))
        })
    }

    fn suits(&self, job: &Job, task: &TaskState, id: WorkerId) -> bool {
        if task.runners.iter().any(|runner| runner.worker == id) {
            return false;
        }
        let Some(trouble) = &task.trouble else {
            return true;
        };
        if trouble.failed_on.contains(&id) && job.crew.has_other_than(&trouble.failed_on) {
            return false;
        }
        // Suspects run apart, so that the next death tells the killer from the bystander. They also
        // wait for a sign of life, or workers that died together would each cost them an attempt.
        trouble.suspect_since.is_none_or(|death| {
            let worker = &self.workers[&id];
            worker.last_event > death && !worker.attempts.iter().any(|attempt| attempt.suspect)
        })
    }

    fn assign(&mut self, job_id: JobId, task: Task, worker: WorkerId) {
        let attempt = self.next_attempt;
        self.next_attempt = AttemptId(attempt.0 + 1);

        let job = self.job(job_id);
        let (backup, retry, suspect) = job.update(task, |state| {
            let backup = !state.runners.is_empty() || state.is_completed();
            let retry = core::mem::replace(&mut state.tried, true) && !backup;
            state.runners.push(Runner {
                worker,
                attempt,
                slow: false,
                silent: false,
            });
            (backup, retry, state.suspect_since().is_some())
        });
        job.running += 1;
        job.last_assigned = Some(attempt);
        job.backups += u64::from(backup);
        job.retries += u64::from(retry);
        let assignment = job.assignment(task, attempt);

        let now = self.now;
        let shown = AttemptStatus {
            job: job_id,
            task,
            attempt,
            worker,
            started: now,
            ended: None,
            state: AttemptState::Running,
            backup,
            done: 0,
            status: None,
        };
        self.update_worker(worker, |worker| {
            worker.requests -= 1;
            worker.attempts.push(Attempt {
                shown,
                last_mentioned: now,
                last_progress: now,
                suspect,
            });
        });
        self.actions
            .push_back(Action::Assign { worker, assignment });
        if backup {
            self.notify(Notice::BackupStarted {
                job: job_id,
                task,
                worker,
            });
        }
    }
}
