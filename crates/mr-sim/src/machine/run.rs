//! One attempt on a model worker: it fetches, computes and reports.

use mr_core::{
    Assignment, Event, Failure, FailureKind, FetchFault, Millis, Offer, Outcome, Progress, Source,
    Task, WorkerId,
};

use super::{Held, ToMachine};
use crate::{
    Behaviour, work,
    world::{Happening, World},
};

const FETCH_RETRY: Millis = 300;
/// A stalled fetch is given up after this many tries.
const FETCH_TRIES: u32 = 8;

pub struct Run {
    pub assignment: Assignment,
    pub hung: bool,
    serial: u64,
    fetched: Vec<u64>,
    stall: Option<(WorkerId, u32)>,
    computing: bool,
    deadly: bool,
}

impl Run {
    pub fn progress(&self, now: Millis) -> Progress {
        let done = if self.computing && !self.hung {
            now
        } else {
            self.fetched.len() as u64
        };
        Progress {
            waiting_on: self.stall.map(|(holder, _)| holder),
            ..Progress::new(self.assignment.attempt, done)
        }
    }
}

enum Fetch {
    Got(u64),
    Stalled,
    Failed(FetchFault),
}

impl World<'_> {
    pub(super) fn start_run(&mut self, machine: usize, assignment: Assignment) {
        let serial = self.next_serial();
        let runs = &mut self.machines[machine].runs;
        if runs
            .iter()
            .all(|run| run.assignment.attempt != assignment.attempt)
        {
            let fetched = Vec::new();
            runs.push(Run {
                assignment,
                hung: false,
                serial,
                fetched,
                stall: None,
                computing: false,
                deadly: false,
            });
            self.step_run(machine, serial);
        }
    }

    pub(super) fn step_run(&mut self, machine: usize, serial: u64) {
        let runs = &mut self.machines[machine].runs;
        let Some(position) = runs
            .iter()
            .position(|run| run.serial == serial && !run.hung)
        else {
            return;
        };
        let mut run = runs.remove(position);
        if run.deadly {
            return self.crash(machine);
        }
        let next = if run.computing {
            Err(self.finish(machine, &run))
        } else {
            self.fetch_all(machine, &mut run)
        };
        match next {
            Ok(delay) => {
                self.machines[machine].runs.push(run);
                self.after(delay, Happening::Machine(machine, ToMachine::Step(serial)));
            }
            Err(outcome) => {
                let host = &self.machines[machine];
                let (link, worker) = host
                    .link
                    .zip(host.worker)
                    .expect("runs end with their connection");
                self.send_up(
                    link,
                    Event::Report {
                        worker,
                        report: run.assignment.report(outcome),
                    },
                );
                self.request(machine);
            }
        }
    }

    /// Returns the time until the run's next step, or how it ended.
    fn fetch_all(&mut self, machine: usize, run: &mut Run) -> Result<Millis, Outcome> {
        while let Some(&source) = run.assignment.sources.get(run.fetched.len()) {
            let tries = run.stall.take().map_or(1, |(_, tries)| tries + 1);
            let fault = match self.fetch(machine, source) {
                Fetch::Got(digest) => {
                    run.fetched.push(digest);
                    continue;
                }
                Fetch::Stalled if tries < FETCH_TRIES => {
                    run.stall = Some((source.worker, tries));
                    return Ok(FETCH_RETRY);
                }
                Fetch::Stalled => FetchFault::Unreachable,
                Fetch::Failed(fault) => fault,
            };
            return Err(Outcome::FetchFailed {
                map: run.fetched.len() as u32,
                source,
                fault,
            });
        }
        Ok(self.compute(machine, run))
    }

    fn fetch(&mut self, reader: usize, source: Source) -> Fetch {
        let holder = self
            .machines
            .iter()
            .position(|machine| machine.worker == Some(source.worker));
        // A dead holder either refuses the connection or says nothing.
        let refused = self.rng.bool();
        let Some(holder) = holder else {
            return if refused {
                Fetch::Failed(FetchFault::Unreachable)
            } else {
                Fetch::Stalled
            };
        };
        let (near, far) = (
            self.machines[reader].ailments,
            self.machines[holder].ailments,
        );
        if holder != reader && near.isolated.max(far.unreachable) > self.now {
            return if refused {
                Fetch::Failed(FetchFault::Unreachable)
            } else {
                Fetch::Stalled
            };
        }
        if far.frozen > self.now {
            return Fetch::Stalled;
        }
        match self.machines[holder]
            .outputs
            .iter()
            .find(|held| held.offer.attempt == source.attempt)
        {
            Some(held) if !held.damaged => Fetch::Got(held.offer.digest),
            _ => Fetch::Failed(FetchFault::Damaged),
        }
    }

    fn compute(&mut self, machine: usize, run: &mut Run) -> Millis {
        let mut time = self.rng.u64(self.scenario.task_time.clone());
        match (self.scenario.job(run.assignment.job).1, run.assignment.task) {
            (Behaviour::Deadly(deadly), task) => run.deadly = task == deadly,
            (Behaviour::Crashing, Task::Map(_) | Task::Reduce(..4)) => match self.rng.u8(..3) {
                0 => run.deadly = true,
                1 => time += self.rng.u64(..10_000),
                _ => {}
            },
            _ => {}
        }
        run.computing = true;
        if self.machines[machine].ailments.slow > self.now {
            time * 10
        } else {
            time
        }
    }

    fn finish(&mut self, machine: usize, run: &Run) -> Outcome {
        let machine = &mut self.machines[machine];
        if machine.ailments.failing > self.now {
            return Outcome::Failed(Failure::new(FailureKind::Retryable, "a bad worker"));
        }
        if machine.ailments.full > self.now {
            return Outcome::Failed(Failure::new(FailureKind::Worker, "a full disk"));
        }
        let Assignment {
            job, task, attempt, ..
        } = run.assignment;
        let output = work::output(&run.assignment, self.scenario.job(job).1, &run.fetched);
        if let Task::Map(map) = task {
            machine.outputs.push(Held {
                offer: Offer {
                    job,
                    map,
                    attempt,
                    digest: output.digest,
                },
                damaged: false,
            });
        }
        Outcome::Succeeded(output)
    }
}
