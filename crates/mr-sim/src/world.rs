//! The clock, and the agenda of what happens next.

use std::{cmp::Reverse, collections::BinaryHeap, fmt};

use fastrand::Rng;
use mr_core::Millis;

use crate::{
    Fault, Scenario, Summary,
    leader::{ModelLeader, ToLeader},
    machine::{Machine, ToMachine},
    network::{ConnectionId, ModelNetwork},
    oracle::{Checked, Oracle, ensure},
    storage::Storage,
    user::User,
};

const SUBMIT_INTERVAL: Millis = 1_000;

pub type TraceSink<'a> = &'a mut dyn FnMut(fmt::Arguments<'_>);

pub struct World<'a> {
    pub scenario: &'a Scenario,
    pub now: Millis,
    pub rng: Rng,
    /// Every leader that has been started, oldest first.
    pub leaders: Vec<ModelLeader>,
    pub machines: Vec<Machine>,
    /// One for each of the scenario's jobs.
    pub users: Vec<User>,
    pub workers_started: u64,
    pub network: ModelNetwork,
    pub storage: Storage,
    pub oracle: Oracle,
    /// The time and the position in `happenings` of all that is yet to happen.
    agenda: BinaryHeap<Reverse<(Millis, usize)>>,
    happenings: Vec<Option<Box<Happening>>>,
    tracer: Option<TraceSink<'a>>,
}

#[derive(Clone)]
pub enum Happening {
    Leader(usize, ToLeader),
    Machine(usize, ToMachine),
    /// The user with this number submits a job, or does so again.
    Submit(usize),
    /// A connection breaks, and both ends notice.
    Reset(ConnectionId),
    RandomFault,
    Fault(Fault, usize),
    NewLeader,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, tracer: Option<TraceSink<'a>>) -> Self {
        Self {
            scenario,
            now: 0,
            rng: Rng::with_seed(scenario.seed),
            leaders: Vec::new(),
            machines: Vec::new(),
            users: vec![User::default(); scenario.jobs.len()],
            workers_started: 0,
            network: ModelNetwork::default(),
            storage: Storage::default(),
            oracle: Oracle::default(),
            agenda: BinaryHeap::new(),
            happenings: Vec::new(),
            tracer,
        }
    }

    pub fn run(&mut self) -> Checked<Summary> {
        self.start_leader()?;
        for user in 0..self.users.len() {
            self.after(user as u64 * SUBMIT_INTERVAL, Happening::Submit(user));
        }
        for _ in 0..self.scenario.workers {
            self.add_machine();
        }
        for timed in &self.scenario.timed_faults {
            self.after(timed.at, Happening::Fault(timed.fault, timed.worker));
        }
        self.plan_random_fault();

        while let Some(user) = self.users.iter().position(|user| user.status.is_none()) {
            let job = self.scenario.jobs[user].0.id;
            ensure!(
                self.step()?,
                "job {job} never ended, though the faults had healed"
            );
        }
        self.oracle.summary.took = self.now;
        while let Some(machine) = self.machines.iter().position(|it| !it.is_clean()) {
            ensure!(
                self.step()?,
                "machine {machine} keeps data of a job that has ended"
            );
        }
        self.check_outcomes()?;
        Ok(self.oracle.summary)
    }

    /// Lets the next thing happen, and returns whether there was one before the deadline.
    fn step(&mut self) -> Checked<bool> {
        let Some(Reverse((at, position))) = self.agenda.pop() else {
            return Ok(false);
        };
        if at > self.scenario.deadline {
            return Ok(false);
        }
        self.now = at;
        // What waits for a frozen process keeps its position, and so its turn.
        let thaw = match self.happenings[position].as_deref() {
            Some(&Happening::Leader(leader, _)) => self.leaders[leader].frozen_until,
            Some(&Happening::Machine(machine, _)) => self.machines[machine].ailments.frozen,
            _ => 0,
        };
        if thaw > self.now {
            self.agenda.push(Reverse((thaw, position)));
            return Ok(true);
        }
        let happening = *self.happenings[position].take().expect("it happens once");
        match happening {
            Happening::Leader(leader, message) => self.lead(leader, message)?,
            Happening::Machine(machine, message) => self.operate(machine, message)?,
            Happening::Submit(user) => self.submit(user),
            Happening::Reset(connection) => self.reset(connection),
            Happening::RandomFault => self.inject_random_fault()?,
            Happening::Fault(fault, machine) => {
                self.inject(fault, machine % self.machines.len())?
            }
            Happening::NewLeader => self.start_leader()?,
        }
        Ok(true)
    }

    /// Things that are due at the same time happen in the order in which they were planned.
    pub fn at(&mut self, time: Millis, happening: Happening) {
        self.agenda
            .push(Reverse((time.max(self.now), self.happenings.len())));
        self.happenings.push(Some(Box::new(happening)));
    }

    pub fn after(&mut self, delay: Millis, happening: Happening) {
        self.at(self.now + delay, happening);
    }

    pub fn trace(&mut self, line: fmt::Arguments<'_>) {
        if let Some(tracer) = &mut self.tracer {
            tracer(format_args!("{:>6} {line}", self.now));
        }
    }
}

/// The one pending wake-up of a state machine.
#[derive(Default)]
pub struct Alarm(Option<Millis>);

impl Alarm {
    /// Returns the time for which to plan a wake-up, if none is planned early enough.
    pub fn set(&mut self, due: Option<Millis>) -> Option<Millis> {
        let due = due.filter(|&due| self.0.is_none_or(|planned| due < planned))?;
        self.0 = Some(due);
        Some(due)
    }

    /// Returns whether the wake-up for this time is the pending one.
    pub fn ring(&mut self, time: Millis) -> bool {
        self.0.take_if(|planned| *planned == time).is_some()
    }
}
