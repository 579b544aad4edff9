//! What a driver can read of the scheduler.

use alloc::{
    collections::BTreeMap,
    format,
    string::{String, ToString},
    vec::Vec,
};

use super::Scheduler;
use crate::{
    AttemptStatus, JobId, JobPlan, JobStatus, Notice, Status, Task, Winner, WorkerId, WorkerStatus,
    job::Job,
};

impl Scheduler {
    /// Everything worth showing, as of the last event.
    pub fn status(&self) -> Status {
        let mut jobs: Vec<JobStatus> = self
            .ended
            .iter()
            .map(|ended| ended.status.clone())
            .collect();
        jobs.extend(self.jobs.values().map(|job| self.live_status(job)));
        jobs.sort_by_key(|job| job.started);

        let present = self.workers.iter().map(|(&id, worker)| {
            let set_aside_by = self
                .jobs
                .values()
                .filter(|job| job.admissions.is_set_aside(id));
            WorkerStatus {
                set_aside_by: set_aside_by.map(|job| job.plan.id).collect(),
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
            None => Some(self.ended_job(job)?.status.clone()),
        }
    }

    /// The plans of the jobs that have not ended for good.
    pub fn plans(&self) -> impl Iterator<Item = &JobPlan> {
        self.jobs.values().map(|job| &job.plan)
    }

    /// The winners of a stage, once each of its tasks has one. They are in the journal, so they can
    /// be read after a recovery too.
    ///
    /// Of a job that has ended, only the final stages' are kept, and only if it succeeded and they
    /// are [small](crate::Config::kept_result_bytes).
    pub fn results(&self, job: JobId, stage: u32) -> Option<Vec<Winner>> {
        let Some(job) = self.jobs.get(&job) else {
            return self
                .ended_job(job)?
                .record
                .stages
                .get(stage as usize)?
                .results
                .clone();
        };
        let stage = job.stages().get(stage as usize)?;
        stage.all_won().then(|| stage.winners().collect())
    }

    /// A notice as a sentence, with the names of its workers and stages in place of their numbers.
    pub fn describe(&self, notice: &Notice) -> String {
        notice.sentence(
            |worker| self.worker_name(worker),
            |job, task| self.task_name(job, task),
        )
    }

    fn worker_name(&self, id: WorkerId) -> String {
        if let Some(worker) = self.workers.get(&id) {
            return worker.name.clone();
        }
        let departed = self.departed.iter().find(|departed| departed.id == id);
        departed.map_or_else(|| id.to_string(), |departed| departed.name.clone())
    }

    fn task_name(&self, id: JobId, task: Task) -> String {
        match (self.jobs.get(&id), self.ended_job(id)) {
            (Some(job), _) => format!("{} {}", job.stage_name(task.stage), task.index),
            (None, Some(ended)) => ended.status.task_name(task),
            (None, None) => task.to_string(),
        }
    }

    pub(super) fn attempts(&self) -> impl Iterator<Item = &AttemptStatus> {
        let attempts = self.workers.values().flat_map(|worker| &worker.attempts);
        attempts.map(|attempt| &attempt.status)
    }

    /// A job's status, in which each running task counts as far as its furthest attempt has come.
    fn live_status(&self, job: &Job) -> JobStatus {
        let mut furthest = BTreeMap::new();
        for attempt in self.attempts().filter(|attempt| attempt.job == job.plan.id) {
            let stage = job.stage(attempt.task.stage);
            let state = stage.task(attempt.task.index);
            // The progress of a stretch includes the input that it has passed over.
            if !state.is_completed() && stage.is_whole(attempt.task.index) {
                let done = furthest.entry(attempt.task).or_insert(0);
                *done = attempt.done.clamp(*done, state.weight);
            }
        }
        let mut status = job.status();
        for (task, done) in furthest {
            let stage = &mut status.stages[task.stage as usize];
            stage.weight_done = stage
                .weight_done
                .saturating_add(done)
                .min(stage.weight_total);
        }
        status
    }
}
