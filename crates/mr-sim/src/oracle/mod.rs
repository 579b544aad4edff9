//! The invariants that hold across leaders: about the journal, the output and each job's end.

/// Fails the check with a message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

mod shadow;

use std::collections::{BTreeMap, BTreeSet};

use mr_core::{
    Action, Assignment, AttemptId, Entry, Event, JobError, JobId, JobStatus, Task, Winner,
};

use crate::{Behaviour, Scenario, Summary, ledger::Ledger, work, world::Checked};
pub use shadow::Shadow;

pub struct Oracle<'a> {
    scenario: &'a Scenario,
    durable: Ledger,
    attempts: BTreeMap<AttemptId, (JobId, Task)>,
    cancelled: BTreeSet<JobId>,

    published: BTreeMap<JobId, Vec<Winner>>,
    /// What the checksum counter must be, for each job that a leader has set out to publish.
    checksums: BTreeMap<JobId, u64>,
    announced: BTreeSet<JobId>,
}

impl<'a> Oracle<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            durable: Ledger::default(),
            attempts: BTreeMap::new(),
            cancelled: BTreeSet::new(),
            published: BTreeMap::new(),
            checksums: BTreeMap::new(),
            announced: BTreeSet::new(),
        }
    }

    /// Starts to follow a leader that recovers from `journal`.
    pub fn shadow(&self, journal: &[Entry]) -> Checked<Shadow> {
        let ledger = Ledger::of(journal);
        ensure!(
            ledger == self.durable,
            "the compacted journal says {ledger:?}, not {:?}",
            self.durable
        );
        Ok(Shadow::new(ledger))
    }

    pub fn made_durable(&mut self, shadow: &mut Shadow, entries: &[Entry]) {
        for entry in entries {
            self.durable.apply(entry);
            shadow.durable.apply(entry);
        }
    }

    pub fn observe(&mut self, shadow: &mut Shadow, event: &Event) {
        if let Event::Cancel { job } = event {
            self.cancelled.insert(*job);
        }
        shadow.observe(event);
    }

    pub fn check(&mut self, shadow: &mut Shadow, action: &Action) -> Checked {
        shadow.check(action)?;
        match action {
            Action::Assign { assignment, .. } => self.check_assignment(shadow, assignment),
            Action::Publish { job, winners } => self.check_winners(&shadow.durable, *job, winners),
            Action::Ended(status) => self.check_end(status),
            _ => Ok(()),
        }
    }

    fn check_assignment(&mut self, shadow: &Shadow, assignment: &Assignment) -> Checked {
        let &Assignment {
            job, task, attempt, ..
        } = assignment;
        let plan = &self.scenario.job(job).0;
        ensure!(
            self.attempts.insert(attempt, (job, task)).is_none(),
            "attempt id {attempt} was reused"
        );
        ensure!(
            shadow.durable.epoch == shadow.issued.epoch
                && shadow.durable.running.contains_key(&job),
            "{task} was assigned before its epoch and its job were durable"
        );
        let remakeable = matches!(task, Task::Map(_)) && plan.reducers > 0;
        ensure!(
            remakeable || shadow.issued.winner(job, task).is_none(),
            "{task} was redone"
        );
        if plan.sample && matches!(task, Task::Map(_)) {
            let sample = shadow.durable.winner(job, Task::Sample);
            ensure!(
                sample.is_some_and(|(_, digest)| *assignment.sample == digest.to_le_bytes()),
                "{task} was assigned before its sample was durable"
            );
        }
        Ok(())
    }

    /// Compares the output with a sequential run over the maps that durably won.
    fn check_winners(&mut self, durable: &Ledger, job: JobId, winners: &[Winner]) -> Checked {
        let plan = &self.scenario.job(job).0;
        let recorded = |task| {
            durable
                .winner(job, task)
                .ok_or(format!("published before {task} was durable"))
        };
        let maps = (0..plan.map_weights.len() as u32).map(|map| recorded(Task::Map(map)));
        let maps = maps.collect::<Checked<Vec<_>>>()?;
        let reduces = (0..plan.reducers).map(|reducer| {
            let digest = work::reduce(reducer, maps.iter().map(|&(_, digest)| digest));
            Ok((recorded(Task::Reduce(reducer))?.0, digest))
        });
        let reduces = reduces.collect::<Checked<Vec<_>>>()?;

        let expected = if plan.reducers == 0 { &maps } else { &reduces };
        let expected = expected.iter().map(|&(attempt, digest)| Winner {
            attempt,
            result: digest.to_le_bytes().into(),
        });
        ensure!(
            expected.eq(winners.iter().cloned()),
            "job {job} published other than a sequential run would"
        );
        let all = maps
            .iter()
            .chain(&reduces)
            .copied()
            .chain(durable.winner(job, Task::Sample));
        self.checksums
            .insert(job, all.map(|(_, digest)| work::checksum(digest)).sum());
        Ok(())
    }

    pub fn publish(&mut self, job: JobId, winners: Vec<Winner>) -> Checked {
        let first = self.published.entry(job).or_insert_with(|| winners.clone());
        ensure!(
            *first == winners,
            "job {job} was published twice, with different winners"
        );
        Ok(())
    }

    fn check_end(&mut self, status: &JobStatus) -> Checked {
        let (job, outcome) = (status.id, status.outcome.as_ref());
        let (plan, behaviour) = self.scenario.job(job);
        self.announced.insert(job);
        ensure!(
            outcome == self.durable.ended.get(&job),
            "job {job}'s end was announced before it was durable"
        );
        match outcome.ok_or("a job ended with no outcome")? {
            Ok(()) => {
                ensure!(
                    self.published.contains_key(&job),
                    "job {job} succeeded without publishing"
                );
                let counter = |name| status.counters.get(name).copied().unwrap_or(0);
                ensure!(
                    (counter(work::TASKS), counter(work::CHECKSUM))
                        == (self.tasks(job), self.checksums[&job]),
                    "job {job}'s counters are not those of its winners: {:?}",
                    status.counters
                );
            }
            Err(JobError::Cancelled) => {
                ensure!(self.cancelled.contains(&job), "nobody cancelled job {job}")
            }
            Err(error @ JobError::Task { task, .. }) => {
                let tries = self
                    .attempts
                    .values()
                    .filter(|&&attempt| attempt == (job, *task))
                    .count();
                ensure!(
                    tries >= plan.max_attempts as usize,
                    "job {job} gave up after {tries} tries: {error}"
                );
                let guilty = *behaviour == Behaviour::Deadly(*task);
                let unlucky = !self.scenario.faults.is_empty() || self.has_crashing_job();
                ensure!(guilty || unlucky, "job {job} blamed a bystander: {error}");
            }
            Err(JobError::CounterLimit { total, limit, .. }) => {
                ensure!(
                    total > limit,
                    "job {job} failed for a counter within its limit"
                );
            }
            Err(error) => return Err(format!("job {job} made up a failure: {error}")),
        }
        Ok(())
    }

    pub fn unfinished(&self) -> Option<JobId> {
        self.scenario
            .jobs
            .iter()
            .map(|(plan, _)| plan.id)
            .find(|job| !self.announced.contains(job))
    }

    pub fn conclude(&self, summary: Summary) -> Checked<Summary> {
        for (job, outcome) in &self.durable.ended {
            let has_output = self.checksums.contains_key(job);
            ensure!(
                outcome.is_ok() || !has_output,
                "job {job} ended with {outcome:?}, yet has output"
            );
        }
        let attempts = self.attempts.len() as u64;
        let succeeded = self
            .durable
            .ended
            .values()
            .filter(|outcome| outcome.is_ok())
            .count();
        let times = &self.scenario.task_time;
        let calm = self.scenario.faults.is_empty()
            && *times.end() < 3 * times.start()
            && succeeded == self.scenario.jobs.len()
            && !self.has_crashing_job();
        let tasks = self
            .scenario
            .jobs
            .iter()
            .map(|(plan, _)| self.tasks(plan.id))
            .sum();
        ensure!(
            !calm || attempts == tasks,
            "{tasks} tasks took {attempts} attempts with no fault"
        );
        Ok(Summary {
            attempts,
            succeeded: succeeded as u64,
            ..summary
        })
    }

    fn tasks(&self, job: JobId) -> u64 {
        let plan = &self.scenario.job(job).0;
        u64::from(plan.sample) + plan.map_weights.len() as u64 + u64::from(plan.reducers)
    }

    fn has_crashing_job(&self) -> bool {
        self.scenario
            .jobs
            .iter()
            .any(|&(_, behaviour)| behaviour == Behaviour::Crashing)
    }
}
