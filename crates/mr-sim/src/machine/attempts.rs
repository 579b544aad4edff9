//! How a model machine runs attempts, and reads its peers' outputs.

use std::num::Wrapping;

use mr_core::{
    Assignment, AttemptId, Failure, FailureKind, FetchFault, JobId, Millis, Offer, Outcome, Output,
    Progress, Source, Task, WorkerEvent, WorkerId,
};

use super::MachineStep;
use crate::{
    Behaviour,
    graph::one_in,
    oracle::{Checked, ensure},
    work::{self, ModelResult, ModelValue},
    world::World,
};

const FETCH_RETRY_TIME: Millis = 500;
const SLOWDOWN: Millis = 10;
/// Of each stage but the first, this many tasks take part in [`Behaviour::Crashing`].
const CRASHING_TASKS: u32 = 4;
const MAX_CRASHING_SLEEP: Millis = 10_000;

pub struct ModelAttempt {
    assignment: Assignment,
    started: Millis,
    /// How long it computes, once it has its input.
    compute_time: Millis,
    waiting_on: Option<WorkerId>,
    output: Option<Output>,
    pub is_hung: bool,
    /// It has been told to stop, but is too far on for that.
    is_stopped: bool,
}

enum FetchProblem {
    /// The holder neither answers nor refuses.
    Stalled,
    Failed(FetchFault),
}

/// The output at which an attempt's fetching has come to a halt.
struct Obstacle {
    task: Task,
    source: Source,
    error: FetchProblem,
}

impl World<'_> {
    pub(super) fn begin(&mut self, number: usize, assignment: Assignment) -> Checked {
        let machine = &mut self.machines[number];
        let mut time = self.rng.u64(self.scenario.task_time.clone());
        if machine.ailments.slow > self.now {
            time *= SLOWDOWN;
        }
        let process = machine.process();
        let running = process.attempts.iter().filter(|it| !it.is_stopped).count();
        ensure!(
            running < self.scenario.slots,
            "machine {number} runs more than its slots"
        );
        ensure!(
            process.loaded.contains(&assignment.job),
            "machine {number} runs a job that it has not prepared"
        );

        let fetch_time = self.rng.u64(..=time / 2);
        let attempt = assignment.attempt;
        process.attempts.push(ModelAttempt {
            assignment,
            started: self.now,
            compute_time: time - fetch_time,
            waiting_on: None,
            output: None,
            is_hung: false,
            is_stopped: false,
        });
        self.plan_step(number, fetch_time, MachineStep::Fetch(attempt));
        Ok(())
    }

    pub(super) fn stop(&mut self, number: usize, id: AttemptId) {
        let Some(position) = self.attempt_position(number, id) else {
            return;
        };
        let attempts = &mut self.machines[number].process().attempts;
        if attempts[position].output.is_some() && self.rng.bool() {
            attempts[position].is_stopped = true;
        } else {
            attempts.remove(position);
        }
    }

    pub(super) fn note_progress(&mut self, number: usize) {
        let process = self.machines[number].process();
        for attempt in process.attempts.iter().filter(|it| !it.is_hung) {
            let progress = Progress {
                waiting_on: attempt.waiting_on,
                ..Progress::new(attempt.assignment.attempt, self.now - attempt.started)
            };
            process
                .worker
                .handle(self.now, WorkerEvent::Progressed(progress));
        }
    }

    pub(super) fn fetch(&mut self, number: usize, id: AttemptId) -> Checked {
        let Some(position) = self.attempt_position(number, id) else {
            return Ok(());
        };
        let mut attempt = self.machines[number].process().attempts.remove(position);
        let Obstacle {
            task,
            source,
            error,
        } = match self.read_inputs(number, &attempt.assignment) {
            Ok(sums) => return self.compute(number, attempt, &sums),
            Err(obstacle) => obstacle,
        };
        let fault = match error {
            FetchProblem::Stalled if self.now < attempt.started + self.scenario.config.lease => {
                attempt.waiting_on = Some(source.worker);
                self.machines[number].process().attempts.push(attempt);
                self.plan_step(number, FETCH_RETRY_TIME, MachineStep::Fetch(id));
                return Ok(());
            }
            FetchProblem::Stalled => FetchFault::Unreachable,
            FetchProblem::Failed(fault) => fault,
        };
        self.report(
            number,
            &attempt.assignment,
            Outcome::FetchFailed {
                task,
                source,
                fault,
            },
        )
    }

    /// For each input, the sum of the totals that the attempt is to read.
    fn read_inputs(
        &self,
        number: usize,
        assignment: &Assignment,
    ) -> Result<Vec<ModelValue>, Obstacle> {
        let mut sums = Vec::new();
        for input in &assignment.inputs {
            let results = input.results.iter();
            let mut sum: ModelValue = results
                .map(|result| ModelResult::decode(result).total)
                .sum();
            for (task, source) in input.outputs() {
                let read = self.read(number, source);
                sum += Wrapping(
                    read.map_err(|error| Obstacle {
                        task,
                        source,
                        error,
                    })?
                    .digest,
                );
            }
            sums.push(sum);
        }
        Ok(sums)
    }

    fn read(&self, reader: usize, source: Source) -> Result<Offer, FetchProblem> {
        let worker = Some(source.worker);
        let Some(holder) = self.machines.iter().position(|it| it.worker_id() == worker) else {
            if self
                .machines
                .iter()
                .any(|machine| machine.vanished == worker)
            {
                return Err(FetchProblem::Stalled);
            }
            return Err(FetchProblem::Failed(FetchFault::Unreachable));
        };
        let ailments = &self.machines[holder].ailments;
        let cut_off_until = ailments
            .frozen
            .max(ailments.unreachable)
            .max(self.machines[reader].ailments.isolated);
        if holder != reader && cut_off_until > self.now {
            return Err(FetchProblem::Stalled);
        }
        match self.machines[holder].disk.get(&source.attempt) {
            Some(stored) if !stored.is_damaged => Ok(stored.offer),
            _ => Err(FetchProblem::Failed(FetchFault::Damaged)),
        }
    }

    fn compute(
        &mut self,
        number: usize,
        mut attempt: ModelAttempt,
        sums: &[ModelValue],
    ) -> Checked {
        let Assignment {
            job,
            task,
            attempt: id,
            ..
        } = attempt.assignment;
        let (plan, behaviour) = &self.scenario.jobs[self.scenario.position(job)];
        let mut time = attempt.compute_time;
        let mut is_deadly = *behaviour == Behaviour::Deadly(task);
        if *behaviour == Behaviour::Crashing && (task.stage == 0 || task.index < CRASHING_TASKS) {
            is_deadly = one_in(3, &mut self.rng);
            if self.rng.bool() {
                time += self.rng.u64(..MAX_CRASHING_SLEEP);
            }
        }
        attempt.waiting_on = None;
        attempt.output = Some(work::run(plan, *behaviour, &attempt.assignment, sums));
        self.machines[number].process().attempts.push(attempt);

        // Every second machine runs each job's code in a process of its own.
        let is_contained = number % 2 == 1 && *behaviour != Behaviour::Crashing;
        if !is_deadly {
            self.plan_step(number, time, MachineStep::Finish(id));
        } else if is_contained {
            self.crash_executor(number, job)?;
        } else {
            self.kill(number);
        }
        Ok(())
    }

    /// Ends all of a job's attempts on one machine, as the death of their process would.
    pub fn crash_executor(&mut self, number: usize, job: JobId) -> Checked {
        let Some(process) = &mut self.machines[number].process else {
            return Ok(());
        };
        let dead: Vec<ModelAttempt> = process
            .attempts
            .extract_if(.., |it| it.assignment.job == job)
            .collect();
        for attempt in dead {
            let failure = Failure::new(FailureKind::Crash, "its process died");
            self.report(number, &attempt.assignment, Outcome::Failed(failure))?;
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, number: usize, id: AttemptId) -> Checked {
        let Some(position) = self.attempt_position(number, id) else {
            return Ok(());
        };
        let machine = &mut self.machines[number];
        let attempts = &mut machine.process().attempts;
        if attempts[position].is_hung {
            return Ok(());
        }
        let ModelAttempt {
            assignment, output, ..
        } = attempts.remove(position);
        let output = output.expect("it has computed");
        let outcome = if machine.ailments.failing > self.now {
            Outcome::Failed(Failure::new(FailureKind::Retryable, "bad memory"))
        } else if machine.ailments.full > self.now {
            Outcome::Failed(Failure::new(FailureKind::Worker, "the disk is full"))
        } else {
            if assignment.partitions > 0 {
                machine.store(Offer {
                    job: assignment.job,
                    task: assignment.task,
                    attempt: id,
                    digest: output.digest,
                });
            }
            Outcome::Succeeded(output)
        };
        self.report(number, &assignment, outcome)
    }

    pub(super) fn copy(&mut self, number: usize, offer: Offer, from: WorkerId) -> Checked {
        let source = Source {
            worker: from,
            attempt: offer.attempt,
        };
        let Ok(copied) = self.read(number, source) else {
            return self.tell_worker(number, WorkerEvent::CopyFailed(offer));
        };
        ensure!(
            copied == offer,
            "{source:?} is not the output that was to be copied"
        );
        self.machines[number].store(offer);
        self.tell_worker(number, WorkerEvent::Copied(offer))
    }

    fn report(&mut self, number: usize, assignment: &Assignment, outcome: Outcome) -> Checked {
        let Assignment { job, attempt, .. } = *assignment;
        self.tell_worker(
            number,
            WorkerEvent::Finished {
                job,
                attempt,
                outcome,
            },
        )
    }

    fn attempt_position(&mut self, number: usize, id: AttemptId) -> Option<usize> {
        let attempts = &self.machines[number].process().attempts;
        attempts.iter().position(|it| it.assignment.attempt == id)
    }
}
