//! The model machine: a driver around the real worker, with a disk.

mod attempts;

use std::collections::{BTreeMap, BTreeSet};

use mr_core::{
    Action, AttemptId, JobId, Millis, Offer, Worker, WorkerAction, WorkerConfig, WorkerEvent,
    WorkerId,
};

use crate::{
    fault::Ailments,
    graph::one_in,
    network::ConnectionId,
    oracle::Checked,
    world::{Alarm, Happening, World},
};
use attempts::ModelAttempt;

const CONNECT_RETRY_TIME: Millis = 200;
const MAX_PREPARE_TIME: Millis = 50;
const MAX_COPY_TIME: Millis = 100;

#[derive(Default)]
pub struct Machine {
    pub ailments: Ailments,
    pub disk: BTreeMap<AttemptId, StoredOutput>,
    pub process: Option<WorkerProcess>,
    /// The last worker that lost power here. Its peers get no answer, not even a refusal.
    pub vanished: Option<WorkerId>,
}

pub struct StoredOutput {
    pub offer: Offer,
    pub is_damaged: bool,
}

/// One run of the worker's program.
pub struct WorkerProcess {
    worker: Worker,
    pub connection: Option<ConnectionId>,
    pub attempts: Vec<ModelAttempt>,
    is_connecting: bool,
    /// The jobs that it has been told to prepare for, and not to unload since.
    loaded: BTreeSet<JobId>,
    alarm: Alarm,
}

#[derive(Clone)]
pub enum ToMachine {
    Start,
    Message(ConnectionId, Action),
    Closed(ConnectionId),
    /// Something that a process has planned for itself, and that dies with it.
    Own(WorkerId, MachineStep),
}

#[derive(Clone)]
pub enum MachineStep {
    Alarm(Millis),
    Connect,
    Prepare(JobId),
    Fetch(AttemptId),
    Finish(AttemptId),
    Copy { offer: Offer, from: WorkerId },
}

impl Machine {
    pub fn worker_id(&self) -> Option<WorkerId> {
        Some(self.process.as_ref()?.worker.id())
    }

    /// Whether it has nothing left of any job.
    pub fn is_clean(&self) -> bool {
        self.disk.is_empty() && self.process.as_ref().is_none_or(|it| it.loaded.is_empty())
    }

    fn process(&mut self) -> &mut WorkerProcess {
        self.process.as_mut().expect("only a running process acts")
    }

    fn store(&mut self, offer: Offer) {
        let is_damaged = false;
        self.disk
            .insert(offer.attempt, StoredOutput { offer, is_damaged });
    }
}

impl World<'_> {
    pub fn add_machine(&mut self) {
        self.after(0, Happening::Machine(self.machines.len(), ToMachine::Start));
        self.machines.push(Machine::default());
    }

    /// Ends a machine's process, if it has one. Another starts later, with what is on the disk.
    pub fn kill(&mut self, number: usize) {
        let Some(process) = self.machines[number].process.take() else {
            return;
        };
        self.trace(format_args!("worker {} ends", process.worker.id()));
        if let Some(connection) = process.connection {
            self.close_towards_leader(connection);
        }
        let delay = self.scenario.restart_delay;
        self.after(delay, Happening::Machine(number, ToMachine::Start));
    }

    pub fn operate(&mut self, number: usize, message: ToMachine) -> Checked {
        let machine = &mut self.machines[number];
        let connection = machine.process.as_ref().and_then(|it| it.connection);
        match message {
            ToMachine::Start => self.start_worker(number),
            ToMachine::Message(on, action) if Some(on) == connection => {
                self.tell_worker(number, WorkerEvent::Received(action))
            }
            ToMachine::Closed(closed) if Some(closed) == connection => {
                machine.process().connection = None;
                self.tell_worker(number, WorkerEvent::Disconnected)
            }
            ToMachine::Own(worker, step) if Some(worker) == machine.worker_id() => {
                self.take_step(number, step)
            }
            ToMachine::Message(..) | ToMachine::Closed(_) | ToMachine::Own(..) => Ok(()),
        }
    }

    fn start_worker(&mut self, number: usize) -> Checked {
        self.workers_started += 1;
        let scenario = self.scenario;
        let heartbeats_in = |span: Millis| span.div_ceil(scenario.heartbeat) as u32;
        let config = WorkerConfig {
            heartbeat: scenario.heartbeat,
            heartbeats_before_search: heartbeats_in(scenario.config.silence),
            heartbeats_before_leaving: heartbeats_in(
                scenario.config.silence + scenario.config.lease,
            ),
            ..WorkerConfig::new(WorkerId(self.workers_started), scenario.slots as u32)
        };
        let machine = &mut self.machines[number];
        machine.process = Some(WorkerProcess {
            worker: Worker::new(config, machine.disk.values().map(|stored| stored.offer)),
            connection: None,
            attempts: Vec::new(),
            is_connecting: false,
            loaded: BTreeSet::new(),
            alarm: Alarm::default(),
        });
        self.tell_worker(number, WorkerEvent::Tick)
    }

    fn take_step(&mut self, number: usize, step: MachineStep) -> Checked {
        let machine = &mut self.machines[number];
        match step {
            MachineStep::Alarm(time) if machine.process().alarm.ring(time) => {
                self.note_progress(number);
                self.tell_worker(number, WorkerEvent::Tick)
            }
            MachineStep::Connect if machine.process().is_connecting => self.connect(number),
            MachineStep::Prepare(job) if machine.process().loaded.contains(&job) => {
                let event = if machine.ailments.refusing > self.now {
                    let reason = "it lacks the program".into();
                    WorkerEvent::Unprepared { job, reason }
                } else {
                    let preferred = self.rng.bool();
                    WorkerEvent::Prepared { job, preferred }
                };
                self.tell_worker(number, event)
            }
            MachineStep::Alarm(_) | MachineStep::Connect | MachineStep::Prepare(_) => Ok(()),
            MachineStep::Fetch(attempt) => self.fetch(number, attempt),
            MachineStep::Finish(attempt) => self.finish(number, attempt),
            MachineStep::Copy { offer, from } => self.copy(number, offer, from),
        }
    }

    /// Reaches the newest leader that answers, or now and then the oldest.
    fn connect(&mut self, number: usize) -> Checked {
        let process = self.machines[number].process();
        let current = process.connection.map(|it| self.network.get(it).leader);
        let mut answering = (0..self.leaders.len()).filter(|&position| {
            let leader = &self.leaders[position];
            leader.is_alive && leader.frozen_until <= self.now && Some(position) != current
        });
        let found = if one_in(4, &mut self.rng) {
            answering.next()
        } else {
            answering.next_back()
        };
        let Some(leader) = found else {
            self.plan_step(number, CONNECT_RETRY_TIME, MachineStep::Connect);
            return Ok(());
        };
        process.is_connecting = false;
        let connection = self.network.connect(leader, number, process.worker.id());
        if let Some(replaced) = process.connection.replace(connection) {
            self.close_towards_leader(replaced);
        }
        let name = String::new();
        self.tell_worker(number, WorkerEvent::Connected { name })
    }

    /// Hands an event to a machine's worker, if it has one, and carries out what follows.
    pub fn tell_worker(&mut self, number: usize, event: WorkerEvent) -> Checked {
        if let Some(process) = &mut self.machines[number].process {
            process.worker.handle(self.now, event);
        }
        while let Some(process) = &mut self.machines[number].process {
            if let Some(action) = process.worker.poll_action() {
                self.obey_worker(number, action)?;
                continue;
            }
            if let Some(time) = process.alarm.set(process.worker.poll_timeout()) {
                self.plan_step(
                    number,
                    time.saturating_sub(self.now),
                    MachineStep::Alarm(time),
                );
            }
            break;
        }
        Ok(())
    }

    fn obey_worker(&mut self, number: usize, action: WorkerAction) -> Checked {
        if !matches!(action, WorkerAction::Send(_) | WorkerAction::Run(_)) {
            self.trace(format_args!("machine {number} -> {action:?}"));
        }
        let machine = &mut self.machines[number];
        let process = machine.process();
        match action {
            WorkerAction::Connect => {
                if !std::mem::replace(&mut process.is_connecting, true) {
                    self.plan_step(number, 1, MachineStep::Connect);
                }
            }
            WorkerAction::StopConnecting => process.is_connecting = false,
            WorkerAction::Disconnect => {
                if let Some(connection) = process.connection.take() {
                    self.close_towards_leader(connection);
                }
            }
            WorkerAction::Send(event) => {
                if let Some(connection) = process.connection {
                    self.send_to_leader(connection, event);
                }
            }
            WorkerAction::Prepare { job, .. } => {
                process.loaded.insert(job);
                let delay = self.rng.u64(..=MAX_PREPARE_TIME);
                self.plan_step(number, delay, MachineStep::Prepare(job));
            }
            WorkerAction::Unload { job } => _ = process.loaded.remove(&job),
            WorkerAction::Run(assignment) => self.begin(number, assignment)?,
            WorkerAction::Stop { attempt } => self.stop(number, attempt),
            WorkerAction::Copy { offer, from } => {
                let delay = self.rng.u64(1..=MAX_COPY_TIME);
                self.plan_step(number, delay, MachineStep::Copy { offer, from });
            }
            WorkerAction::Free { attempts, .. } => {
                for attempt in attempts {
                    machine.disk.remove(&attempt);
                }
            }
            WorkerAction::Exit(_) => {
                let lasting = process.worker.lasting_outputs();
                machine
                    .disk
                    .retain(|_, stored| lasting.contains(&stored.offer));
                self.kill(number);
            }
        }
        Ok(())
    }

    fn plan_step(&mut self, number: usize, delay: Millis, step: MachineStep) {
        let worker = self.machines[number].process().worker.id();
        self.after(
            delay,
            Happening::Machine(number, ToMachine::Own(worker, step)),
        );
    }
}
