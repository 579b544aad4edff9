//! The clock, the agenda of what happens next, and the network.

use std::{collections::BTreeMap, fmt};

use fastrand::Rng;
use mr_core::{Event, Millis};

use crate::{
    Scenario, Summary,
    chaos::Weather,
    leader::{Leader, ToLeader},
    log::Log,
    machine::{Machine, ToMachine},
    oracle::Oracle,
};

/// A failed check, in words.
pub type Checked<T = ()> = Result<T, String>;

const LATENCY: Millis = 2;
const SUBMIT_INTERVAL: Millis = 1_000;

pub struct World<'a> {
    pub scenario: &'a Scenario,
    pub now: Millis,
    pub rng: Rng,
    pub leaders: Vec<Leader>,
    pub machines: Vec<Machine>,
    pub log: Log,
    pub oracle: Oracle<'a>,
    pub weather: Weather,
    pub summary: Summary,
    /// How many of the scenario's jobs have been submitted.
    pub submitted: usize,
    agenda: BTreeMap<(Millis, u64), Happening>,
    serial: u64,
    trace: Option<&'a mut dyn FnMut(fmt::Arguments<'_>)>,
}

#[derive(Clone)]
pub enum Happening {
    Leader(usize, ToLeader),
    Machine(usize, ToMachine),
    Submit,
    Fault,
    NewLeader,
}

/// One connection. What was sent on it is void once either end has moved on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    pub leader: usize,
    pub machine: usize,
    pub serial: u64,
}

impl<'a> World<'a> {
    pub fn new(
        scenario: &'a Scenario,
        trace: Option<&'a mut dyn FnMut(fmt::Arguments<'_>)>,
    ) -> Self {
        Self {
            scenario,
            now: 0,
            rng: Rng::with_seed(scenario.seed),
            leaders: Vec::new(),
            machines: Vec::new(),
            log: Log::default(),
            oracle: Oracle::new(scenario),
            weather: Weather::default(),
            summary: Summary::default(),
            submitted: 0,
            agenda: BTreeMap::new(),
            serial: 0,
            trace,
        }
    }

    pub fn run(&mut self) -> Checked<Summary> {
        self.after(0, Happening::NewLeader);
        for number in 0..self.scenario.jobs.len() as u64 {
            self.after(number * SUBMIT_INTERVAL, Happening::Submit);
        }
        (0..self.scenario.workers).for_each(|_| self.add_machine());
        self.plan_fault();

        while let Some(job) = self.oracle.unfinished() {
            match self.agenda.pop_first() {
                Some(((at, _), happening)) if at <= self.scenario.deadline => {
                    self.now = at;
                    self.step(happening)?;
                }
                _ => {
                    return Err(format!(
                        "job {job} never ended, though the faults had healed"
                    ));
                }
            }
        }
        Ok(Summary {
            took: self.now,
            ..self.oracle.conclude(self.summary)?
        })
    }

    fn step(&mut self, happening: Happening) -> Checked {
        let thaw = match happening {
            Happening::Leader(leader, _) => self.leaders[leader].frozen_until,
            Happening::Machine(machine, _) => self.machines[machine].ailments.frozen,
            _ => 0,
        };
        if thaw > self.now {
            self.after(thaw - self.now, happening);
            return Ok(());
        }
        match happening {
            Happening::Leader(leader, message) => self.lead(leader, message),
            Happening::Machine(machine, message) => {
                self.operate(machine, message);
                Ok(())
            }
            Happening::Submit => {
                self.submitted += 1;
                self.tell_leader(ToLeader::Submit(self.submitted - 1));
                Ok(())
            }
            Happening::Fault => {
                self.inject();
                self.plan_fault();
                Ok(())
            }
            Happening::NewLeader => self.start_leader(),
        }
    }

    pub fn after(&mut self, delay: Millis, happening: Happening) {
        let serial = self.next_serial();
        self.agenda.insert((self.now + delay, serial), happening);
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Clients talk to the newest leader.
    pub fn tell_leader(&mut self, message: ToLeader) {
        self.after(0, Happening::Leader(self.leaders.len() - 1, message));
    }

    pub fn send_up(&mut self, link: Link, event: Event) {
        if self.machines[link.machine].ailments.mute <= self.now {
            self.transmit(Happening::Leader(
                link.leader,
                ToLeader::Message(link, event),
            ));
        }
    }

    pub fn send_down(&mut self, link: Link, message: ToMachine) {
        if self.machines[link.machine].ailments.deaf <= self.now {
            self.transmit(Happening::Machine(link.machine, message));
        }
    }

    fn transmit(&mut self, message: Happening) {
        let Weather {
            losing,
            delaying,
            doubling,
        } = self.weather;
        if self.strikes(losing) {
            return;
        }
        if self.strikes(doubling) {
            let delay = self.lateness();
            self.after(delay, message.clone());
        }
        let delay = if self.strikes(delaying) {
            self.lateness()
        } else {
            LATENCY
        };
        self.after(delay, message);
    }

    fn strikes(&mut self, until: Millis) -> bool {
        until > self.now && self.rng.u8(..3) == 0
    }

    fn lateness(&mut self) -> Millis {
        self.rng.u64(LATENCY..=LATENCY + self.scenario.config.lease)
    }

    pub fn note(&mut self, line: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            trace(format_args!("{:>6} {line}", self.now));
        }
    }
}
