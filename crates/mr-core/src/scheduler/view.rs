//! Builds the status, without ever walking a job's maps.

use alloc::{collections::BTreeMap, vec::Vec};

use super::Scheduler;
use crate::{
    AttemptStatus, JobId, JobStatus, Phase, Status, Task, TaskCounts, WorkerStatus,
    job::{Job, State},
};

impl Scheduler {
    /// Everything worth showing, as of the last event.
    pub fn status(&self) -> Status {
        let running = self.jobs.values().map(|job| self.live_status(job));
        let mut jobs: Vec<_> = self.ended.iter().cloned().chain(running).collect();
        jobs.sort_by_key(|job| job.started);
        let present = self.workers.iter().map(|(&id, worker)| {
            let jobs = self.jobs.values().filter(|job| job.crew.is_set_aside(id));
            let set_aside_by = jobs.map(|job| job.plan.id).collect();
            WorkerStatus {
                set_aside_by,
                free_slots: self.free_slots(id),
                ..worker.status(id)
            }
        });
        Status {
            now: self.now,
            jobs,
            workers: present.chain(self.departed.iter().cloned()).collect(),
            timeline: self
                .timeline
                .iter()
                .chain(self.attempts())
                .cloned()
                .collect(),
            failures: self.failures.iter().cloned().collect(),
        }
    }

    /// One job's part of the [`status`](Self::status).
    pub fn job_status(&self, job: JobId) -> Option<JobStatus> {
        match self.jobs.get(&job) {
            Some(job) => Some(self.live_status(job)),
            None => self.ended.iter().find(|ended| ended.id == job).cloned(),
        }
    }

    pub(super) fn attempts(&self) -> impl Iterator<Item = &AttemptStatus> {
        self.workers
            .values()
            .flat_map(|worker| &worker.attempts)
            .map(|attempt| &attempt.shown)
    }

    fn live_status(&self, job: &Job) -> JobStatus {
        let mut furthest = BTreeMap::new();
        for attempt in self.attempts().filter(|attempt| attempt.job == job.plan.id) {
            if let Task::Map(map) = attempt.task
                && !job.maps.tasks()[map as usize].is_completed()
            {
                let done = furthest.entry(map).or_insert(0);
                *done = attempt.done.clamp(*done, job.weight(attempt.task));
            }
        }
        let mut status = job.status();
        status.weight_done = furthest
            .into_values()
            .fold(status.weight_done, u64::saturating_add);
        status
    }
}

impl Job {
    /// The status that the job will have once its end is durable, if that end is decided.
    pub(super) fn final_status(&self) -> Option<JobStatus> {
        let State::Ending { at, outcome } = &self.state else {
            return None;
        };
        let phase = Phase::after(outcome);
        Some(JobStatus {
            phase,
            ended: Some(*at),
            outcome: Some(outcome.clone()),
            ..self.status()
        })
    }

    fn status(&self) -> JobStatus {
        let (maps, weight_done) = if self.is_computed() {
            (
                TaskCounts {
                    completed: self.maps.len(),
                    ..TaskCounts::default()
                },
                self.weight_total,
            )
        } else {
            (self.maps.counts(), self.weight_done)
        };
        let reducers = self.reduces.tasks().iter();
        JobStatus {
            id: self.plan.id,
            name: self.plan.name.clone(),
            phase: match self.state {
                State::Running if !self.sample.all_won() => Phase::Sample,
                State::Running if !self.maps.all_won() => Phase::Map,
                State::Running => Phase::Reduce,
                State::Computed | State::Publishing | State::Ending { .. } => Phase::Finishing,
            },
            maps,
            reduces: self.reduces.counts(),
            weight_done: weight_done.try_into().unwrap_or(u64::MAX),
            weight_total: self.weight_total.try_into().unwrap_or(u64::MAX),
            started: self.started,
            ended: None,
            retries: self.retries,
            backups: self.backups,
            counters: self.tally.totals(),
            partitions: reducers
                .map(|state| state.winner.as_ref()?.partition.as_deref().cloned())
                .collect(),
            outcome: None,
        }
    }
}
