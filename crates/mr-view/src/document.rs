//! The status as `mr status`, the page and the report all show it.
//!
//! Its JSON is an interface. Ids are strings, since JavaScript's numbers cannot hold them.

use mr_core::{FailedAttempt, JobId, Millis, Status, Task, WorkerState, WorkerStatus};
use serde::{Serialize, Serializer};

use crate::job::JobView;
use crate::text;
use crate::timeline::{self, AttemptView};

/// A status in the shape that `mr status --json` prints.
#[derive(Serialize)]
pub struct Document {
    pub(crate) now: Millis,
    pub(crate) jobs: Vec<JobView>,
    pub(crate) workers: Vec<WorkerView>,
    pub(crate) attempts: Vec<AttemptView>,
    pub(crate) failures: Vec<FailureView>,
}

impl Document {
    /// Shows all jobs, or only one.
    pub fn new(status: &Status, only: Option<JobId>) -> Self {
        Self::build(status, &|job| only.is_none_or(|only| only == job), &|_| {
            None
        })
    }

    /// Shows one job, for the process that planned it and so can name the input of its tasks.
    pub fn of_job(status: &Status, job: JobId, input_of: impl Fn(Task) -> Option<String>) -> Self {
        Self::build(status, &|other| other == job, &input_of)
    }

    /// Whether it shows any job. It does not when the one asked for is unknown.
    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    pub(crate) fn attempts_of(&self, job: &JobView) -> impl Iterator<Item = &AttemptView> {
        self.attempts.iter().filter(|attempt| attempt.job == job.id)
    }

    /// How many of a job's ended attempts it still has.
    pub(crate) fn kept_ended_attempts(&self, job: &JobView) -> u64 {
        self.attempts_of(job)
            .filter(|attempt| attempt.ended.is_some())
            .count() as u64
    }

    /// Whether one of the jobs that it shows has set this worker aside.
    pub(crate) fn has_set_aside(&self, worker: &WorkerView) -> bool {
        self.jobs
            .iter()
            .any(|job| worker.set_aside_by.contains(&job.id))
    }

    pub(crate) fn build(
        status: &Status,
        is_shown: &dyn Fn(JobId) -> bool,
        input_of: &dyn Fn(Task) -> Option<String>,
    ) -> Self {
        let jobs = status.jobs.iter().filter(|job| is_shown(job.id));
        let failures = status.failures.iter().filter(|failed| is_shown(failed.job));
        Self {
            now: status.now,
            jobs: jobs.map(|job| JobView::new(job, status.now)).collect(),
            workers: status.workers.iter().map(WorkerView::new).collect(),
            attempts: timeline::attempts(status, is_shown, input_of),
            failures: failures
                .map(|failed| FailureView::new(status, failed, input_of(failed.task)))
                .collect(),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct WorkerView {
    pub(crate) id: String,
    pub(crate) name: String,
    #[serde(serialize_with = "serialize_worker_state")]
    pub(crate) state: WorkerState,
    pub(crate) running: u32,
    pub(crate) free_slots: u32,
    pub(crate) last_heard: Millis,
    set_aside_by: Vec<String>,
}

impl WorkerView {
    fn new(worker: &WorkerStatus) -> Self {
        Self {
            id: worker.id.to_string(),
            name: worker.name.clone(),
            state: worker.state,
            running: worker.running,
            free_slots: worker.free_slots,
            last_heard: worker.last_heard,
            set_aside_by: worker.set_aside_by.iter().map(JobId::to_string).collect(),
        }
    }
}

fn serialize_worker_state<S: Serializer>(state: &WorkerState, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(worker_state_name(*state))
}

pub(crate) fn worker_state_name(state: WorkerState) -> &'static str {
    match state {
        WorkerState::Active => "active",
        WorkerState::Silent => "silent",
        WorkerState::Draining => "draining",
        WorkerState::Lost => "lost",
        WorkerState::Exited => "exited",
    }
}

#[derive(Serialize)]
pub(crate) struct FailureView {
    pub(crate) job: String,
    pub(crate) task: String,
    pub(crate) attempt: String,
    worker: String,
    pub(crate) worker_name: String,
    pub(crate) at: Millis,
    pub(crate) input: Option<String>,
    pub(crate) message: String,
}

impl FailureView {
    fn new(status: &Status, failed: &FailedAttempt, input: Option<String>) -> Self {
        let worker = status
            .workers
            .iter()
            .find(|worker| worker.id == failed.worker);
        let worker_name = match worker {
            Some(worker) => worker.name.clone(),
            None => failed.worker.to_string(),
        };
        Self {
            job: failed.job.to_string(),
            task: timeline::task_name(status, failed.job, failed.task),
            attempt: failed.attempt.to_string(),
            worker: failed.worker.to_string(),
            worker_name,
            at: failed.at,
            input,
            message: failed.cause.to_string(),
        }
    }

    /// The task, its worker and the first line of the message. It is not escaped yet.
    pub(crate) fn headline(&self) -> String {
        let first_line = self.message.lines().next().unwrap_or_default();
        let first_line = text::without_colours(first_line);
        format!("{} on {}: {first_line}", self.task, self.worker_name)
    }
}
