//! Matches tasks that want a slot with parked requests.

use super::{Scheduler, member::RunningAttempt};
use crate::{
    Action, AttemptId, AttemptState, AttemptStatus, JobId, Notice, Task, WorkerId,
    job::{Job, JobState, Need, Suspicion, TaskAttempt, TaskState},
};

/// A task, and the worker that is to run it.
#[derive(Clone, Copy)]
struct Match {
    job: JobId,
    task: Task,
    worker: WorkerId,
}

impl Scheduler {
    pub(super) fn dispatch(&mut self) {
        while let Some(found) = self.fairest_match() {
            self.assign(found);
        }
    }

    /// The next slot goes to the job that holds the fewest, and among those to the one that was
    /// served longest ago.
    fn fairest_match(&self) -> Option<Match> {
        self.jobs
            .values()
            .filter(|job| job.state == JobState::Running && job.gate <= self.persisted)
            .filter_map(|job| Some((job, self.best_match(job)?)))
            .min_by_key(|(job, _)| (job.running, job.last_assigned, job.started))
            .map(|(_, found)| found)
    }

    fn best_match(&self, job: &Job) -> Option<Match> {
        job.admissions.ready().next()?;
        for &stage in job.runnable_stages() {
            for index in job.stage(stage).queue() {
                let state = job.stage(stage).task(index);
                let mut ready = job.admissions.ready();
                if let Some(worker) = ready.find(|&worker| self.suits(job, state, worker)) {
                    let task = Task::new(stage, index);
                    return Some(nearer_match(
                        job,
                        Match {
                            job: job.plan.id,
                            task,
                            worker,
                        },
                    ));
                }
            }
        }
        None
    }

    fn suits(&self, job: &Job, task: &TaskState, id: WorkerId) -> bool {
        if task.attempts.iter().any(|attempt| attempt.worker == id) {
            return false;
        }
        let Some(failures) = &task.failures else {
            return true;
        };
        if failures.failed_on.contains(&id) && job.admissions.has_other_than(&failures.failed_on) {
            return false;
        }
        let worker = &self.workers[&id];
        let suspicion = failures.suspicion;
        // A suspect waits for a sign of life, or workers that died together would each cost it an
        // attempt.
        let may_be_dead =
            suspicion >= Suspicion::Strong && worker.last_event <= failures.last_death;
        let mut neighbours = worker.attempts.iter();
        !may_be_dead && neighbours.all(|attempt| suspicion.may_run_beside(attempt.suspicion))
    }

    fn assign(
        &mut self,
        Match {
            job: id,
            task,
            worker,
        }: Match,
    ) {
        let attempt = self.next_attempt;
        self.next_attempt = AttemptId(attempt.0 + 1);

        let job = self.job(id);
        let state = job.stage(task.stage).task(task.index);
        let is_backup = !state.attempts.is_empty() || state.is_completed();
        let is_retry = state.was_tried && !is_backup;
        let suspicion = state.suspicion();
        job.update(task, |state| {
            state.was_tried = true;
            state.attempts.push(TaskAttempt {
                worker,
                id: attempt,
                is_slow: false,
                is_silent: false,
            });
        });
        job.stage_mut(task.stage).locality.forget(task.index);
        job.running += 1;
        job.last_assigned = Some(attempt);
        job.extra_attempts.backups += u64::from(is_backup);
        job.extra_attempts.retries += u64::from(is_retry);
        job.update_demand();
        let assignment = job.assignment(task, attempt);

        let running = RunningAttempt {
            status: AttemptStatus {
                job: id,
                task,
                attempt,
                worker,
                started: self.now,
                ended: None,
                state: AttemptState::Running,
                backup: is_backup,
                done: 0,
                status: None,
            },
            ticks: 0,
            last_mentioned: self.now,
            last_sign_of_life: self.now,
            suspicion,
        };
        self.update_worker(worker, |worker| {
            worker.requests -= 1;
            worker.attempts.push(running);
        });
        self.actions
            .push_back(Action::Assign { worker, assignment });
        if is_backup {
            self.notify(Notice::BackupStarted {
                job: id,
                task,
                worker,
            });
        }
    }
}

/// Improves a match, so that a task's first attempt runs where most of its input is. No slot stays
/// idle for that: it only changes which of the waiting tasks and free workers meet.
fn nearer_match(job: &Job, found: Match) -> Match {
    let stage = job.stage(found.task.stage);
    if stage.task(found.task.index).was_tried {
        return found;
    }
    if let Some(home) = stage.locality.home_of(found.task.index)
        && job.admissions.is_ready(home)
    {
        return Match {
            worker: home,
            ..found
        };
    }
    match stage.locality.first_at(found.worker) {
        Some(index) if stage.task(index).need() == Some(Need::Attempt) => Match {
            task: Task::new(found.task.stage, index),
            ..found
        },
        _ => found,
    }
}
