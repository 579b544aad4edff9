//! The model coordinator: a driver around the real scheduler.

use std::{collections::BTreeMap, mem};

use mr_core::{Action, Entry, Event, JobId, Millis, Scheduler, WorkerId};

use crate::{
    graph::one_in,
    network::ConnectionId,
    oracle::{self, Checked, Knowledge},
    world::{Alarm, Happening, World},
};

const MAX_WRITE_TIME: Millis = 60;
const MAX_PUBLISH_TIME: Millis = 200;
const MAX_RESTART_TIME: Millis = 500;
/// Reading the results is dear, so they are checked after one journal write in this many.
const WRITES_PER_RESULT_CHECK: u32 = 8;

pub struct ModelLeader {
    pub is_alive: bool,
    pub frozen_until: Millis,
    pub will_compact: bool,
    pub will_fail_to_publish: bool,
    scheduler: Scheduler,
    knowledge: Knowledge,
    /// The connection on which each worker last joined.
    connections: BTreeMap<WorkerId, ConnectionId>,
    closed: Vec<ConnectionId>,
    unwritten: Vec<Entry>,
    last_sequence: u64,
    next_segment: u64,
    alarm: Alarm,
}

#[derive(Clone)]
pub enum ToLeader {
    Message(ConnectionId, Event),
    Closed(ConnectionId),
    Local(Event),
    Write,
    Publish(JobId),
    Alarm(Millis),
}

impl World<'_> {
    pub fn start_leader(&mut self) -> Checked {
        // A leader that has nothing to write must still find out that it has been replaced.
        for older in 0..self.leaders.len() {
            if self.leaders[older].is_alive {
                let delay = self.rng.u64(..=self.scenario.config.lease);
                self.after(delay, Happening::Leader(older, ToLeader::Write));
            }
        }
        let (journal, next_segment) = self.storage.read();
        let number = self.leaders.len();
        self.trace(format_args!(
            "leader {number} starts from {} entries",
            journal.len()
        ));
        let scheduler = Scheduler::recover(self.scenario.config.clone(), journal.clone());
        self.leaders.push(ModelLeader {
            is_alive: true,
            frozen_until: 0,
            will_compact: false,
            will_fail_to_publish: false,
            knowledge: self.oracle.recovered(&journal, &scheduler)?,
            scheduler,
            connections: BTreeMap::new(),
            closed: Vec::new(),
            unwritten: Vec::new(),
            last_sequence: 0,
            next_segment,
            alarm: Alarm::default(),
        });
        self.resubmit_all();
        self.carry_out_actions(number)
    }

    /// Stops a leader for good. If it was the newest, another is started.
    pub fn depose(&mut self, number: usize) {
        let leader = &mut self.leaders[number];
        let was_alive = mem::take(&mut leader.is_alive);
        for connection in mem::take(&mut leader.connections).into_values() {
            self.close_towards_machine(connection);
        }
        if was_alive && number + 1 == self.leaders.len() {
            let delay = self.rng.u64(..=MAX_RESTART_TIME);
            self.after(delay, Happening::NewLeader);
        }
    }

    pub fn lead(&mut self, number: usize, message: ToLeader) -> Checked {
        let leader = &mut self.leaders[number];
        if !leader.is_alive {
            return Ok(());
        }
        match message {
            ToLeader::Message(connection, event) => self.receive(number, connection, event),
            ToLeader::Closed(connection) => {
                leader.closed.push(connection);
                let worker = self.network.get(connection).worker;
                if leader.connections.get(&worker) != Some(&connection) {
                    return Ok(());
                }
                leader.connections.remove(&worker);
                self.handle(number, Event::Lost { worker })
            }
            ToLeader::Local(event) => self.handle(number, event),
            ToLeader::Write => self.persist(number),
            ToLeader::Publish(job) => {
                let mut result = Ok(());
                if mem::take(&mut leader.will_fail_to_publish) {
                    result = Err("the store is away".into());
                }
                self.handle(number, Event::Published { job, result })
            }
            ToLeader::Alarm(time) if leader.alarm.ring(time) => self.handle(number, Event::Tick),
            ToLeader::Alarm(_) => Ok(()),
        }
    }

    fn persist(&mut self, number: usize) -> Checked {
        if !self.write_journal(number)? {
            self.trace(format_args!(
                "leader {number} finds that another has taken over"
            ));
            self.depose(number);
            return Ok(());
        }
        let sequence = self.leaders[number].last_sequence;
        self.handle(number, Event::Persisted { sequence })?;
        let leader = &self.leaders[number];
        leader
            .knowledge
            .check_nothing_is_left(&self.oracle.unrepeatable)?;
        if one_in(WRITES_PER_RESULT_CHECK, &mut self.rng) {
            oracle::check_results(&leader.knowledge, &leader.scheduler)?;
        }
        Ok(())
    }

    /// Returns whether the leader still leads.
    pub fn write_journal(&mut self, number: usize) -> Checked<bool> {
        let leader = &mut self.leaders[number];
        let batch = mem::take(&mut leader.unwritten);
        let snapshot = mem::take(&mut leader.will_compact).then(|| leader.scheduler.snapshot());
        if !leader.is_alive || !self.storage.is_next(leader.next_segment) {
            return Ok(false);
        }
        leader.next_segment += 1;
        self.oracle.note_stored(&batch)?;
        match snapshot {
            Some(snapshot) => self.storage.replace(snapshot),
            None => self.storage.append(batch),
        }
        Ok(true)
    }

    /// A worker's newer connection replaces its older one, on which nothing more is read.
    fn receive(&mut self, number: usize, connection: ConnectionId, event: Event) -> Checked {
        let leader = &mut self.leaders[number];
        if leader.closed.contains(&connection) {
            return Ok(());
        }
        let worker = self.network.get(connection).worker;
        if let Event::Join { .. } = event
            && let Some(replaced) = leader.connections.insert(worker, connection)
            && replaced != connection
        {
            leader.closed.push(replaced);
            self.close_towards_machine(replaced);
        }
        if self.leaders[number].connections.get(&worker) == Some(&connection) {
            self.handle(number, event)?;
        }
        Ok(())
    }

    fn handle(&mut self, number: usize, event: Event) -> Checked {
        self.oracle.summary.events += 1;
        self.trace(format_args!("leader {number} <- {event:?}"));
        let leader = &mut self.leaders[number];
        leader.knowledge.observe(&event)?;
        leader.scheduler.handle(self.now, event);
        self.carry_out_actions(number)
    }

    fn carry_out_actions(&mut self, number: usize) -> Checked {
        while let Some(action) = self.leaders[number].scheduler.poll_action() {
            self.trace(format_args!("leader {number} -> {action:?}"));
            self.oracle
                .check(&mut self.leaders[number].knowledge, &action)?;
            self.carry_out(number, action);
        }
        let leader = &mut self.leaders[number];
        if let Some(time) = leader.alarm.set(leader.scheduler.poll_timeout()) {
            self.at(time, Happening::Leader(number, ToLeader::Alarm(time)));
        }
        Ok(())
    }

    fn carry_out(&mut self, number: usize, action: Action) {
        let leader = &mut self.leaders[number];
        match action {
            Action::Persist { sequence, entry } => {
                leader.last_sequence = sequence;
                leader.unwritten.push(entry);
                if leader.unwritten.len() == 1 {
                    let delay = self.rng.u64(1..=MAX_WRITE_TIME);
                    self.after(delay, Happening::Leader(number, ToLeader::Write));
                }
            }
            Action::Publish { job, .. } => {
                let delay = self.rng.u64(1..=MAX_PUBLISH_TIME);
                self.after(delay, Happening::Leader(number, ToLeader::Publish(job)));
            }
            Action::Ended(status) => self.announce(status),
            message => {
                let worker = message.recipient();
                if let Some(&connection) = worker.and_then(|it| leader.connections.get(&it)) {
                    self.send_to_machine(connection, message);
                }
            }
        }
    }
}
