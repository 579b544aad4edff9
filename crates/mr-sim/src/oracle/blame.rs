//! Whether a task has given its job a reason to fail.

use std::collections::{BTreeMap, BTreeSet};

use mr_core::{Cause, JobId, JobPlan, Task, WorkerId};

/// However many of its deaths are forgiven, a task may die only this often for each attempt.
const DEATHS_PER_ATTEMPT: u32 = 10;

pub type JobTask = (JobId, Task);

/// What one leader has been told against each task.
#[derive(Default)]
pub struct Blame {
    records: BTreeMap<JobTask, FailureRecord>,
    damaged: BTreeMap<JobTask, u32>,
    /// For each death of a worker, the tasks that ran there and have not succeeded since.
    unexplained: Vec<Vec<JobTask>>,
    /// The workers on which a process has crashed. Their own death may be part of the same trouble.
    troubled: BTreeSet<WorkerId>,
}

/// What has happened to a task since it last succeeded.
#[derive(Debug, Default)]
struct FailureRecord {
    faults: u32,
    deaths: u32,
    /// Its deaths, less one for each that has been shown to be unrelated to any task since.
    deaths_that_follow: u32,
    unrelated_since_last: u32,
}

impl Blame {
    pub fn fault(&mut self, task: JobTask) {
        self.records.entry(task).or_default().faults += 1;
    }

    pub fn damage(&mut self, task: JobTask) {
        *self.damaged.entry(task).or_default() += 1;
    }

    pub fn crash(&mut self, worker: WorkerId, task: JobTask) {
        self.troubled.insert(worker);
        self.die(task);
    }

    pub fn worker_death(&mut self, worker: WorkerId, tasks: Vec<JobTask>) {
        if tasks.is_empty() {
            return self.forgive();
        }
        for &task in &tasks {
            self.die(task);
        }
        if !self.troubled.contains(&worker) {
            self.unexplained.push(tasks);
        }
    }

    pub fn success(&mut self, task: JobTask) {
        self.records.remove(&task);
        for suspects in &mut self.unexplained {
            suspects.retain(|&suspect| suspect != task);
        }
        let explained = self
            .unexplained
            .extract_if(.., |suspects| suspects.is_empty());
        for _ in 0..explained.count() {
            self.forgive();
        }
    }

    /// A job that is resumed starts with a clean record.
    pub fn forget(&mut self, id: JobId) {
        self.records.retain(|&(job, _), _| job != id);
        self.damaged.retain(|&(job, _), _| job != id);
        self.unexplained
            .retain(|suspects| suspects.iter().all(|&(job, _)| job != id));
    }

    pub fn justifies(&self, plan: &JobPlan, task: Task, cause: &Cause) -> bool {
        let allowed = plan.max_attempts;
        if *cause == Cause::OutputDamaged {
            return self
                .damaged
                .get(&(plan.id, task))
                .is_some_and(|&times| times >= allowed);
        }
        self.records.get(&(plan.id, task)).is_some_and(|record| {
            record.faults + record.deaths_that_follow >= allowed
                || record.deaths >= allowed.saturating_mul(DEATHS_PER_ATTEMPT)
        })
    }

    fn die(&mut self, task: JobTask) {
        let record = self.records.entry(task).or_default();
        let forgiven = std::mem::take(&mut record.unrelated_since_last);
        record.deaths += 1;
        record.deaths_that_follow = record.deaths_that_follow.saturating_sub(forgiven) + 1;
    }

    fn forgive(&mut self) {
        for record in self.records.values_mut() {
            record.unrelated_since_last += 1;
        }
    }
}
