//! Checks every action of every leader. It sees only events, actions and the journal.

mod blame;
mod knowledge;
mod ledger;
mod outputs;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use mr_core::{
    Action, Assignment, AttemptId, Cause, Entry, JobError, JobId, JobStatus, Notice, Scheduler,
    Winner, WorkerId,
};

use crate::{Summary, work};
pub use knowledge::Knowledge;
use knowledge::Occasion;
use ledger::{Ledger, OpenJob};

/// A failed check, in words.
pub type Checked<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use ensure;

/// What is true across all leaders.
#[derive(Default)]
pub struct Oracle {
    /// The entries that have reached storage, whatever compaction has made of them since.
    stored: Ledger,
    /// What each attempt was told to read, for each of its inputs.
    reads: BTreeMap<AttemptId, Vec<Read>>,
    published: BTreeMap<JobId, Vec<Winner>>,
    /// The jobs in which a rerun has given other data.
    pub unrepeatable: BTreeSet<JobId>,
    pub summary: Summary,
}

struct Read {
    /// Whether the attempt began at the first item. Those of the later stretches read the same.
    is_first: bool,
    tasks: Range<u32>,
    partitions: Range<u32>,
}

impl Oracle {
    pub fn note_stored(&mut self, entries: &[Entry]) -> Checked {
        entries
            .iter()
            .try_for_each(|entry| self.stored.apply(entry))
    }

    /// What a new leader knows. Neither compaction nor recovery may have lost anything durable.
    pub fn recovered(&self, journal: &[Entry], scheduler: &Scheduler) -> Checked<Knowledge> {
        ensure!(
            Ledger::of(journal)? == self.stored,
            "the compacted journal differs from what was durable"
        );
        let knowledge = Knowledge::new(self.stored.clone());
        check_results(&knowledge, scheduler)?;
        Ok(knowledge)
    }

    pub fn check(&mut self, leader: &mut Knowledge, action: &Action) -> Checked {
        match action {
            Action::Assign { worker, assignment } => {
                self.check_assignment(leader, *worker, assignment)?
            }
            Action::Cancel { worker, attempt } => _ = leader.end_attempt(*worker, *attempt),
            Action::Release {
                worker, attempts, ..
            } => {
                for &attempt in attempts {
                    leader.check_release(*worker, attempt)?;
                }
            }
            Action::Forget { job, .. } => ensure!(
                leader.durable.ended.contains_key(job),
                "job {job} was forgotten before its end was durable"
            ),
            Action::Copy { .. } => self.summary.copies += 1,
            Action::TimedOut { worker } => leader.lose(*worker),
            Action::Exit { worker } => {
                let exited = leader.remove_worker(*worker);
                ensure!(
                    exited.is_some_and(|it| it.running.is_empty()),
                    "worker {worker} was dismissed while it ran an attempt"
                );
            }
            Action::Persist { sequence, entry } => {
                self.check_entry(leader, entry)?;
                leader.issued.apply(entry)?;
                leader.unconfirmed.push_back((*sequence, entry.clone()));
            }
            Action::Publish { job, winners } => self.check_publishing(leader, *job, winners)?,
            Action::Ended(status) => self.check_announcement(leader, status)?,
            Action::Notice(notice) => self.note(leader, notice),
            Action::Prepare { worker, job, .. } => {
                // A job that is submitted again must be admitted again.
                if let Some(known) = leader.workers.get_mut(worker) {
                    known.admitted.remove(&job.id);
                }
            }
            Action::Welcome { .. } | Action::Alive { .. } | Action::Rejected(_) => {}
        }
        Ok(())
    }

    fn note(&mut self, leader: &mut Knowledge, notice: &Notice) {
        match notice {
            Notice::Silent { worker } => {
                if let Some(worker) = leader.workers.get_mut(worker) {
                    worker.is_silent = true;
                }
            }
            Notice::AttemptFailed(failed) if matches!(failed.cause, Cause::NoProgress(_)) => {
                leader.blame.fault((failed.job, failed.task));
            }
            Notice::OutputChanged { .. } => self.summary.changed_outputs += 1,
            _ => {}
        }
    }

    fn check_assignment(
        &mut self,
        leader: &mut Knowledge,
        worker: WorkerId,
        assignment: &Assignment,
    ) -> Checked {
        let Assignment {
            job: id,
            task,
            attempt,
            ..
        } = *assignment;
        ensure!(
            leader.durable.epoch == leader.issued.epoch && leader.durable.open.contains_key(&id),
            "{task} was assigned before its epoch and its job were durable"
        );
        let job = leader.issued.job(id)?;
        if job.win(task).is_some() {
            ensure!(
                !leader.is_available(job, task) && leader.is_needed(job, task.stage),
                "{task} was rerun, though nothing needs that"
            );
            self.summary.remade += 1;
        }
        ensure!(
            assignment.stretch == job.stretch(task),
            "{task} was given other items than the journal says"
        );
        ensure!(
            assignment.may_stop == job.win(task).is_none(),
            "{task} may stop early only until it has a winner"
        );
        check_inputs(leader, job, assignment)?;

        let reads = assignment.inputs.iter().map(|input| Read {
            is_first: assignment.stretch.items.start == 0,
            tasks: input.tasks.clone(),
            partitions: input.partitions.clone(),
        });
        let earlier = self.reads.insert(attempt, reads.collect());
        ensure!(earlier.is_none(), "attempt {attempt} was assigned twice");
        self.summary.attempts += 1;

        let known = leader.workers.get_mut(&worker);
        let Some(known) =
            known.filter(|it| it.requests > 0 && it.admitted.contains(&id) && !it.is_draining)
        else {
            return Err(format!("worker {worker} did not ask for {task}"));
        };
        known.requests -= 1;
        known.running.push((attempt, (id, task)));
        Ok(())
    }

    fn check_entry(&mut self, leader: &mut Knowledge, entry: &Entry) -> Checked {
        match entry {
            Entry::Completed(record) => {
                let attempt = record.attempt;
                ensure!(
                    matches!(leader.occasion, Occasion::Success(offer) if offer.attempt == attempt),
                    "attempt {attempt} won after it had ended"
                );
                if leader.issued.job(record.job)?.win(record.task).is_some() {
                    self.unrepeatable.insert(record.job);
                }
            }
            Entry::Cut { .. } => self.summary.cuts += 1,
            Entry::Planned { portions, .. } => {
                for portion in portions {
                    self.summary.merged += u64::from(portion.partitions.len() > 1);
                    self.summary.spread += u64::from(portion.spread_over.is_some());
                }
            }
            Entry::Ended(record) => {
                let id = record.job;
                let job = leader.issued.job(id)?;
                job.check_counters(&record.counters)?;
                if job.plan.resumable && record.outcome.is_err() {
                    ensure!(
                        leader.facts(id).was_discarded,
                        "resumable job {id} lost its winners, though nobody discarded it"
                    );
                } else {
                    self.check_outcome(leader, id, &record.outcome)?;
                }
                leader.outputs.retain(|held| held.offer.job != id);
            }
            Entry::Epoch(_) | Entry::Submitted(_) | Entry::Measured { .. } => {}
        }
        Ok(())
    }

    fn check_outcome(
        &self,
        leader: &mut Knowledge,
        id: JobId,
        outcome: &Result<(), JobError>,
    ) -> Checked {
        let plan = leader.issued.job(id)?.plan.clone();
        let has_cause = match outcome {
            Ok(()) => self.published.contains_key(&id),
            Err(JobError::Cancelled) => leader.facts(id).was_cancelled,
            Err(JobError::Task { task, cause, .. }) => leader.blame.justifies(&plan, *task, cause),
            Err(JobError::Aborted(_)) => leader.facts(id).may_be_aborted(),
            Err(JobError::Publish(_)) => leader.facts(id).has_failed_to_publish,
            Err(JobError::CounterLimit { .. }) => !plan.counter_limits.is_empty(),
        };
        ensure!(has_cause, "job {id} ended as {outcome:?} without cause");
        Ok(())
    }

    fn check_publishing(&mut self, leader: &Knowledge, id: JobId, winners: &[Winner]) -> Checked {
        let durable = leader.durable.open.get(&id);
        let Some(job) = durable.filter(|job| job.is_computed()) else {
            return Err(format!(
                "job {id} was published before each task had a durable winner"
            ));
        };
        let final_stages = job
            .stage_numbers()
            .filter(|&stage| job.readers(stage).next().is_none());
        let expected: Vec<Winner> = final_stages.flat_map(|stage| job.winners(stage)).collect();
        ensure!(
            winners == expected,
            "job {id} published other winners than the durable ones"
        );
        for stage in job.stage_numbers() {
            self.check_coverage(job, stage)?;
        }
        job.check_against_sequential_run()?;
        let first = self.published.entry(id).or_insert(expected);
        ensure!(first == winners, "job {id} was published in two versions");
        Ok(())
    }

    /// Checks that a stage's winners have read each partition of each shuffled output once. The
    /// pieces of a spread partition share one input, and each reads the others whole.
    fn check_coverage(&self, job: &OpenJob, stage: u32) -> Checked {
        let edges = &job.plan.stages[stage as usize].inputs;
        let Some(first) = edges.iter().position(work::is_shuffle) else {
            return Ok(());
        };
        let outputs = |edge: usize| job.tasks(edges[edge].stage).len();
        for partition in 0..job.plan.stages[edges[first].stage as usize].partitions {
            let readers: Vec<_> = job
                .wins(stage)
                .map(|win| &self.reads[&win.attempt])
                .filter(|reads| {
                    reads[first].is_first && reads[first].partitions.contains(&partition)
                })
                .collect();
            let is_partly_read = |&edge: &usize| {
                work::may_spread(&edges[edge])
                    && readers
                        .iter()
                        .any(|reads| reads[edge].tasks.len() < outputs(edge))
            };
            let shared = (0..edges.len()).find(is_partly_read).unwrap_or(first);
            for task in 0..outputs(shared) as u32 {
                let covers = |read: &Read| read.tasks.contains(&task);
                let times = readers
                    .iter()
                    .filter(|reads| covers(&reads[shared]))
                    .count();
                ensure!(
                    times == 1,
                    "stage {stage} read partition {partition} of task {task} {times} times"
                );
            }
        }
        Ok(())
    }

    fn check_announcement(&mut self, leader: &mut Knowledge, status: &JobStatus) -> Checked {
        let id = status.id;
        let Some(outcome) = &status.outcome else {
            return Err(format!("job {id} ended with no outcome"));
        };
        if status.is_waiting {
            let job = leader.issued.job(id)?;
            ensure!(
                leader.durable.open.get(&id) == Some(job),
                "job {id} was said to wait before its winners were durable"
            );
            job.check_counters(&status.counters)?;
            self.check_outcome(leader, id, outcome)?;
        } else {
            ensure!(
                leader.durable.ended.get(&id) == Some(outcome),
                "the end of job {id} was announced before it was durable"
            );
        }
        leader.blame.forget(id);
        Ok(())
    }
}

/// Checks that an attempt is sent to winning data, on workers that have said they hold it.
fn check_inputs(leader: &Knowledge, job: &OpenJob, assignment: &Assignment) -> Checked {
    let task = assignment.task;
    let edges = &job.plan.stages[task.stage as usize].inputs;
    let mut shuffled = None;
    for (edge, input) in edges.iter().zip(&assignment.inputs) {
        ensure!(
            job.is_finished(edge.stage),
            "{task} began before stage {} had valid winners",
            edge.stage
        );
        let all_partitions = 0..job.plan.stages[edge.stage as usize].partitions;
        let partitions = if work::is_shuffle(edge) {
            shuffled.get_or_insert_with(|| input.partitions.clone())
        } else {
            &all_partitions
        };
        ensure!(
            input.partitions == *partitions,
            "{task} reads the wrong partitions of stage {}",
            edge.stage
        );
        let in_order = job.in_order(edge.stage);
        for (position, (maker, source)) in input.tasks.clone().zip(input.outputs()) {
            ensure!(
                maker == in_order[position as usize],
                "{task} reads stage {} out of the order of its items",
                edge.stage
            );
            let position = leader.position(source.worker, source.attempt);
            let digest = position.map(|position| leader.outputs[position].offer.digest);
            ensure!(
                digest == job.win(maker).map(|win| win.digest),
                "{task} was sent to {source:?}, which is not the winning output of {maker}"
            );
        }
    }
    Ok(())
}

/// Checks that the scheduler shows the results and the counters of the winners that it has issued.
pub fn check_results(leader: &Knowledge, scheduler: &Scheduler) -> Checked {
    for (&id, job) in &leader.issued.open {
        for stage in job.stage_numbers() {
            let winners = job.is_finished(stage).then(|| job.winners(stage).collect());
            ensure!(
                scheduler.results(id, stage) == winners,
                "stage {stage} of job {id} shows other results than those of its valid winners"
            );
        }
        let Some(status) = scheduler.job_status(id) else {
            return Err(format!("job {id} has no status"));
        };
        job.check_counters(&status.counters)?;
    }
    Ok(())
}
