//! The snapshot as `mr status`, the page and the report all show it.
//!
//! Its JSON is an interface. Ids are strings, since JavaScript's numbers cannot hold them.

use std::collections::HashMap;

use mr_core::{
    Cause, Counters, FailedAttempt, JobId, JobStatus, Millis, Phase, Status, Task, TaskCounts,
    WorkerState, WorkerStatus,
};
use mr_protocol::JobSpec;
use serde::Serialize;

use super::timeline::{self, Attempt};

/// A partition is skewed when it is this many times the mean of the others…
const SKEW: u64 = 3;
/// …and large enough to matter.
const SKEW_BYTES: u64 = 256 << 10;

#[derive(Serialize)]
pub(crate) struct Document {
    pub(super) now: Millis,
    pub(crate) jobs: Vec<Job>,
    pub(super) workers: Vec<Worker>,
    attempts: Vec<Attempt>,
    pub(super) failures: Vec<Failure>,
}

#[derive(Serialize)]
pub(crate) struct Job {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) phase: &'static str,
    started: Millis,
    ended: Option<Millis>,
    pub(super) elapsed_ms: Millis,
    pub(super) maps: Tasks,
    pub(super) reduces: Tasks,
    pub(super) retries: u64,
    pub(super) backups: u64,
    pub(super) counters: Counters,
    partitions: Vec<Option<u64>>,
    pub(super) skew: Option<Skew>,
    pub(super) error: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Tasks {
    pub(super) total: u32,
    idle: u32,
    pub(super) running: u32,
    pub(super) completed: u32,
    /// From 0 to 1.
    pub(super) progress: f64,
}

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Skew {
    pub(super) partition: usize,
    pub(super) bytes: u64,
    pub(super) others_mean_bytes: u64,
    pub(super) heaviest_key: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Worker {
    id: String,
    pub(super) name: String,
    /// The name of the worker on whose slots it runs.
    pub(super) host: Option<String>,
    pub(super) state: &'static str,
    pub(super) running: u32,
    pub(super) free_slots: u32,
    pub(super) last_heard: Millis,
    pub(super) set_aside_by: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Failure {
    pub(super) job: String,
    pub(super) task: String,
    attempt: String,
    worker: String,
    pub(super) worker_name: String,
    pub(super) at: Millis,
    pub(super) input: Option<String>,
    pub(super) message: String,
}

impl Document {
    /// All jobs, or only one.
    pub(crate) fn new(status: &Status, only: Option<JobId>) -> Self {
        Self::build(status, only, &|_| None)
    }

    /// One job, for the process that planned it and so can name the input of each map.
    pub(crate) fn of_run(status: &Status, spec: &JobSpec) -> Self {
        Self::build(status, Some(spec.id), &|task| match task {
            Task::Map(map) => Some(spec.describe_split(map)),
            _ => None,
        })
    }

    fn build(status: &Status, only: Option<JobId>, input: &dyn Fn(Task) -> Option<String>) -> Self {
        let is_shown = |job| only.is_none_or(|only| only == job);
        let names: HashMap<_, _> = status
            .workers
            .iter()
            .map(|worker| (worker.id, &worker.name))
            .collect();
        let name = |id: mr_core::WorkerId| {
            names
                .get(&id)
                .map_or_else(|| id.to_string(), ToString::to_string)
        };
        let failure = |failed: &FailedAttempt| Failure {
            job: failed.job.to_string(),
            task: failed.task.to_string(),
            attempt: failed.attempt.to_string(),
            worker: failed.worker.to_string(),
            worker_name: name(failed.worker),
            at: failed.at,
            input: input(failed.task),
            message: match &failed.cause {
                Cause::Reported(mr_core::Failure {
                    message,
                    stderr: Some(stderr),
                    ..
                }) => {
                    format!("{message}\n{stderr}")
                }
                cause => cause.to_string(),
            },
        };
        Self {
            now: status.now,
            jobs: status
                .jobs
                .iter()
                .filter(|job| is_shown(job.id))
                .map(|job| Job::new(job, status.now))
                .collect(),
            workers: status
                .workers
                .iter()
                .map(|worker| Worker::new(worker, worker.host.map(name)))
                .collect(),
            attempts: timeline::attempts(status, is_shown, input),
            failures: status
                .failures
                .iter()
                .filter(|failed| is_shown(failed.job))
                .map(failure)
                .collect(),
        }
    }
}

impl Job {
    pub(super) fn new(job: &JobStatus, now: Millis) -> Self {
        let partitions: Vec<_> = job
            .partitions
            .iter()
            .map(|it| it.as_ref().map(|it| it.bytes))
            .collect();
        Self {
            id: job.id.to_string(),
            name: job.name.clone(),
            phase: phase_name(job.phase),
            started: job.started,
            ended: job.ended,
            elapsed_ms: job.ended.unwrap_or(now).saturating_sub(job.started),
            maps: Tasks::new(job.maps, job.weight_done, job.weight_total),
            reduces: Tasks::new(job.reduces, 0, 0),
            retries: job.retries,
            backups: job.backups,
            counters: job.counters.clone(),
            skew: Skew::among(&partitions).map(|skew| {
                let heaviest_key = job.partitions[skew.partition]
                    .as_ref()
                    .and_then(|it| it.heaviest_key.clone());
                Skew {
                    heaviest_key,
                    ..skew
                }
            }),
            partitions,
            error: job
                .outcome
                .as_ref()
                .and_then(|outcome| outcome.as_ref().err())
                .map(ToString::to_string),
        }
    }
}

impl Tasks {
    /// Progress goes by weight where there is any, and else by tasks.
    pub(super) fn new(counts: TaskCounts, weight_done: u64, weight: u64) -> Self {
        let (
            total,
            TaskCounts {
                idle,
                running,
                completed,
            },
        ) = (counts.total(), counts);
        let progress = match (weight, total) {
            (0, 0) => 1.0,
            (0, _) => f64::from(completed) / f64::from(total),
            _ if completed == total => 1.0,
            // A map that has read all of its input is not done yet.
            _ => (weight_done as f64 / weight as f64).min(0.99),
        };
        Self {
            total,
            idle,
            running,
            completed,
            progress,
        }
    }
}

impl Skew {
    fn among(partitions: &[Option<u64>]) -> Option<Self> {
        let known = || {
            partitions
                .iter()
                .enumerate()
                .filter_map(|(index, bytes)| Some((index, (*bytes)?)))
        };
        let (partition, bytes) = known().max_by_key(|&(_, bytes)| bytes)?;
        let others = known().map(|(_, bytes)| bytes).sum::<u64>() - bytes;
        let others_mean_bytes = others.checked_div(known().count() as u64 - 1)?;
        let is_skewed = bytes >= SKEW_BYTES && bytes / SKEW >= others_mean_bytes;
        is_skewed.then_some(Self {
            partition,
            bytes,
            others_mean_bytes,
            heaviest_key: None,
        })
    }
}

impl Worker {
    fn new(worker: &WorkerStatus, host: Option<String>) -> Self {
        Self {
            id: worker.id.to_string(),
            name: worker.name.clone(),
            host,
            state: state_name(worker.state),
            running: worker.running,
            free_slots: worker.free_slots,
            last_heard: worker.last_heard,
            set_aside_by: worker
                .set_aside_by
                .iter()
                .map(ToString::to_string)
                .collect(),
        }
    }
}

pub(crate) fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Sample => "sample",
        Phase::Map => "map",
        Phase::Reduce => "reduce",
        Phase::Finishing => "finishing",
        Phase::Succeeded => "succeeded",
        Phase::Failed => "failed",
        Phase::Cancelled => "cancelled",
    }
}

pub(crate) fn state_name(state: WorkerState) -> &'static str {
    match state {
        WorkerState::Active => "active",
        WorkerState::Silent => "silent",
        WorkerState::Draining => "draining",
        WorkerState::Lost => "lost",
        WorkerState::Exited => "exited",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_large_outlier_is_skewed() {
        const M: u64 = 1 << 20;
        let skewed = |partitions: &[_]| {
            Skew::among(partitions).map(|it| (it.partition, it.others_mean_bytes))
        };
        assert_eq!(
            skewed(&[Some(M), None, Some(9 * M), Some(3 * M)]),
            Some((2, 2 * M))
        );
        assert_eq!(skewed(&[Some(M), Some(0)]), Some((0, 0)));
        for even in [
            &[][..],
            &[Some(M), None],
            &[Some(M), Some(2 * M)],
            &[Some(900), Some(1)],
        ] {
            assert_eq!(skewed(even), None);
        }
    }
}
