//! The model worker: a machine with a disk, and the process on it that talks to the leader.

mod run;

use mr_core::{Assignment, AttemptId, Event, Millis, Offer, WorkerId};

use crate::{
    Fault,
    chaos::Ailments,
    leader::ToLeader,
    world::{Happening, Link, World},
};
use run::Run;

const RESTART_TIME: Millis = 1_000;

#[derive(Default)]
pub struct Machine {
    /// The process on it, if there is one.
    pub worker: Option<WorkerId>,
    pub link: Option<Link>,
    pub runs: Vec<Run>,
    pub outputs: Vec<Held>,
    pub ailments: Ailments,
    last_request: Millis,
}

pub struct Held {
    pub offer: Offer,
    pub damaged: bool,
}

#[derive(Clone)]
pub enum ToMachine {
    Boot,
    Beat(WorkerId),
    /// The run with this serial number takes its next step.
    Step(u64),
    Assign(Link, Assignment),
    Cancel(Link, AttemptId),
    Closed(Link),
    Exit(Link),
}

impl World<'_> {
    pub fn add_machine(&mut self) {
        self.after(0, Happening::Machine(self.machines.len(), ToMachine::Boot));
        self.machines.push(Machine::default());
    }

    pub fn operate(&mut self, number: usize, message: ToMachine) {
        let machine = &mut self.machines[number];
        match message {
            ToMachine::Boot => {
                let worker = WorkerId(self.next_serial());
                self.machines[number].worker = Some(worker);
                self.beat(number, worker);
            }
            ToMachine::Beat(worker) if machine.worker == Some(worker) => self.beat(number, worker),
            ToMachine::Step(serial) => self.step_run(number, serial),
            ToMachine::Assign(link, assignment) if machine.link == Some(link) => {
                self.start_run(number, assignment)
            }
            ToMachine::Cancel(link, attempt) if machine.link == Some(link) => {
                if let Some(position) = machine
                    .runs
                    .iter()
                    .position(|run| run.assignment.attempt == attempt)
                {
                    machine.runs.remove(position);
                    self.request(number);
                }
            }
            ToMachine::Closed(link) if machine.link == Some(link) => self.disconnect(number),
            ToMachine::Exit(link) if machine.link == Some(link) => *machine = Machine::default(),
            // Meant for a process or a connection that is gone.
            _ => {}
        }
    }

    pub fn crash(&mut self, number: usize) {
        self.disconnect(number);
        if let Some(worker) = self.machines[number].worker.take() {
            self.note(format_args!("worker {worker} dies"));
            self.after(RESTART_TIME, Happening::Machine(number, ToMachine::Boot));
        }
    }

    pub fn disconnect(&mut self, number: usize) {
        let machine = &mut self.machines[number];
        machine.runs.clear();
        if let (Some(link), Some(worker)) = (machine.link.take(), machine.worker) {
            self.send_up(link, Event::Lost { worker });
        }
    }

    fn beat(&mut self, number: usize, worker: WorkerId) {
        self.after(
            self.scenario.heartbeat,
            Happening::Machine(number, ToMachine::Beat(worker)),
        );
        // A worker may stay with a deposed leader for a while, so that two leaders act at once.
        if let Some(link) = self.machines[number].link
            && (!self.leaders[link.leader].alive
                || link.leader + 1 < self.leaders.len() && self.rng.u8(..3) == 0)
        {
            self.disconnect(number);
        }
        let machine = &self.machines[number];
        let Some(link) = machine.link else {
            return self.connect(number, worker);
        };
        let attempts = machine
            .runs
            .iter()
            .map(|run| run.progress(self.now))
            .collect();
        // A lost request or assignment would cost a slot for good. Asking again on a sound network
        // would hide a scheduler that drops requests.
        let lossy = |fault: &Fault| matches!(fault, Fault::LostMessages | Fault::OneWayPartition);
        let overdue = self.now >= machine.last_request + self.scenario.config.lease;
        self.send_up(link, Event::Heartbeat { worker, attempts });
        if overdue && self.scenario.faults.iter().any(lossy) {
            self.request(number);
        }
    }

    fn connect(&mut self, number: usize, worker: WorkerId) {
        let link = Link {
            leader: self.leaders.len() - 1,
            machine: number,
            serial: self.next_serial(),
        };
        let machine = &mut self.machines[number];
        if machine.ailments.mute.max(machine.ailments.deaf) > self.now {
            return;
        }
        machine.link = Some(link);
        let outputs = machine.outputs.iter().map(|held| held.offer).collect();
        // The handshake is reliable: a connection either opens or does not.
        self.tell_leader(ToLeader::Message(
            link,
            Event::Join {
                worker,
                name: String::new(),
                outputs,
            },
        ));
        (0..self.scenario.slots).for_each(|_| self.request(number));
    }

    fn request(&mut self, number: usize) {
        let machine = &mut self.machines[number];
        if let (Some(link), Some(worker)) = (machine.link, machine.worker)
            && machine.runs.len() < self.scenario.slots
        {
            machine.last_request = self.now;
            self.send_up(link, Event::Request { worker });
        }
    }
}
