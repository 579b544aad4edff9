//! The faults, and how each is inflicted.

use mr_core::{Event, Millis};

use crate::{
    leader::ToLeader,
    world::{Happening, World},
};

/// Something that goes wrong. Those that last take up to two leases, and all end with the healing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A worker dies and its connection closes. Its successor offers its map outputs.
    WorkerCrash,
    /// A worker vanishes with its disk, and no connection closes.
    PowerLoss,
    /// A worker stops, then goes on as if nothing had happened.
    WorkerFreeze,
    /// A worker takes ten times as long.
    SlowWorker,
    /// A worker fails every task.
    FailingWorker,
    /// A worker has no room for any output.
    FullDisk,
    /// An attempt never ends, though its worker heartbeats.
    HungTask,
    /// A map output is corrupted.
    DamagedOutput,
    /// A worker's connection breaks, and it joins again.
    Disconnect,
    /// A worker is drained and replaced.
    Drain,
    /// One message in three is lost.
    LostMessages,
    /// One message in three comes late, and so out of order.
    LateMessages,
    /// One message in three comes twice.
    DoubledMessages,
    /// A worker cannot send to the leader, or cannot hear it.
    OneWayPartition,
    /// A worker cannot be fetched from, or cannot fetch.
    PeerPartition,
    /// The leader dies, perhaps just after a journal write, and another recovers.
    LeaderCrash,
    /// The leader stops, a standby takes over, and the old leader wakes.
    LeaderFreeze,
    /// The leader's next journal write is a snapshot that replaces the rest.
    Compaction,
    /// A user cancels a job.
    CancelJob,
}

impl Fault {
    /// Every fault.
    pub const ALL: [Self; 19] = [
        Self::WorkerCrash,
        Self::PowerLoss,
        Self::WorkerFreeze,
        Self::SlowWorker,
        Self::FailingWorker,
        Self::FullDisk,
        Self::HungTask,
        Self::DamagedOutput,
        Self::Disconnect,
        Self::Drain,
        Self::LostMessages,
        Self::LateMessages,
        Self::DoubledMessages,
        Self::OneWayPartition,
        Self::PeerPartition,
        Self::LeaderCrash,
        Self::LeaderFreeze,
        Self::Compaction,
        Self::CancelJob,
    ];
}

/// Until when the network mistreats messages in each way.
#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub losing: Millis,
    pub delaying: Millis,
    pub doubling: Millis,
}

/// Until when a machine suffers in each way.
#[derive(Clone, Copy, Default)]
pub struct Ailments {
    pub frozen: Millis,
    pub slow: Millis,
    pub failing: Millis,
    pub full: Millis,
    pub mute: Millis,
    pub deaf: Millis,
    pub unreachable: Millis,
    pub isolated: Millis,
}

impl World<'_> {
    pub fn plan_fault(&mut self) {
        let delay = self.rng.u64(1..=2 * self.scenario.fault_interval.max(1));
        if !self.scenario.faults.is_empty() && self.now + delay < self.scenario.heal_at {
            self.after(delay, Happening::Fault);
        }
    }

    pub fn inject(&mut self) {
        let scenario = self.scenario;
        let fault = scenario.faults[self.rng.usize(..scenario.faults.len())];
        let victim = self.rng.usize(..self.machines.len());
        let leader = self.leaders.len() - 1;
        let until = (self.now + self.rng.u64(..=2 * scenario.config.lease)).min(scenario.heal_at);
        let heads = self.rng.bool();
        self.summary.faults += 1;
        self.note(format_args!(
            "fault {fault:?}: machine {victim}, until {until}"
        ));

        let machine = &mut self.machines[victim];
        match fault {
            Fault::WorkerCrash => self.crash(victim),
            Fault::PowerLoss => {
                machine.link = None;
                machine.outputs.clear();
                self.crash(victim);
            }
            Fault::WorkerFreeze => machine.ailments.frozen = until,
            Fault::SlowWorker => machine.ailments.slow = until,
            Fault::FailingWorker => machine.ailments.failing = until,
            Fault::FullDisk => machine.ailments.full = until,
            Fault::HungTask => machine
                .runs
                .iter_mut()
                .take(1)
                .for_each(|run| run.hung = true),
            Fault::DamagedOutput => {
                self.rng
                    .choice(&mut machine.outputs)
                    .into_iter()
                    .for_each(|held| held.damaged = true);
            }
            Fault::Disconnect => self.disconnect(victim),
            Fault::Drain => {
                if let (Some(link), Some(worker)) = (machine.link, machine.worker) {
                    self.send_up(link, Event::Drain { worker });
                    self.add_machine();
                }
            }
            Fault::LostMessages => self.weather.losing = until,
            Fault::LateMessages => self.weather.delaying = until,
            Fault::DoubledMessages => self.weather.doubling = until,
            Fault::OneWayPartition if heads => machine.ailments.mute = until,
            Fault::OneWayPartition => machine.ailments.deaf = until,
            Fault::PeerPartition if heads => machine.ailments.unreachable = until,
            Fault::PeerPartition => machine.ailments.isolated = until,
            Fault::LeaderCrash => {
                if heads {
                    self.write_journal(leader);
                }
                self.depose(leader);
            }
            Fault::LeaderFreeze => {
                self.leaders[leader].frozen_until = until;
                let delay = self.rng.u64(..=until - self.now);
                self.after(delay, Happening::NewLeader);
            }
            Fault::Compaction => self.leaders[leader].compact = true,
            Fault::CancelJob => {
                let job = scenario.jobs[self.rng.usize(..scenario.jobs.len())].0.id;
                self.tell_leader(ToLeader::Local(Event::Cancel { job }));
            }
        }
    }
}
