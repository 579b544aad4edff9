//! The faults, and how each is inflicted.

use mr_core::{Event, Millis, WorkerEvent};

use crate::{
    oracle::Checked,
    world::{Happening, World},
};

/// Something that goes wrong. Those that last take up to two leases, and all end with the healing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A worker dies and its connection closes. Its successor offers its outputs.
    WorkerCrash,
    /// A worker dies and its connection closes. Its successor has an empty disk.
    DiskLoss,
    /// The process that runs one job's attempts on a worker dies, and the worker lives.
    ExecutorCrash,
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
    /// A worker restarts, and refuses every job.
    Refusal,
    /// An attempt never ends, though its worker heartbeats.
    HungTask,
    /// An output is corrupted.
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
    /// A user discards a job, whether it waits or not.
    DiscardJob,
    /// The leader's next attempt to publish fails.
    FailedPublish,
}

impl Fault {
    /// Every fault.
    pub const ALL: [Self; 24] = [
        Self::WorkerCrash,
        Self::DiskLoss,
        Self::ExecutorCrash,
        Self::PowerLoss,
        Self::WorkerFreeze,
        Self::SlowWorker,
        Self::FailingWorker,
        Self::FullDisk,
        Self::Refusal,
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
        Self::DiscardJob,
        Self::FailedPublish,
    ];
}

/// A fault that strikes at a set time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedFault {
    /// When.
    pub at: Millis,
    /// What goes wrong.
    pub fault: Fault,
    /// Which of the scenario's workers it strikes, if it strikes one. The count wraps around.
    pub worker: usize,
}

/// Until when a machine suffers in each way.
#[derive(Clone, Copy, Default)]
pub struct Ailments {
    pub frozen: Millis,
    pub slow: Millis,
    pub failing: Millis,
    pub full: Millis,
    pub refusing: Millis,
    pub mute: Millis,
    pub deaf: Millis,
    pub unreachable: Millis,
    pub isolated: Millis,
}

impl World<'_> {
    pub fn plan_random_fault(&mut self) {
        let delay = self.rng.u64(1..=2 * self.scenario.fault_interval.max(1));
        if !self.scenario.faults.is_empty() && self.now + delay < self.scenario.heal_at {
            self.after(delay, Happening::RandomFault);
        }
    }

    pub fn inject_random_fault(&mut self) -> Checked {
        let fault = self.scenario.faults[self.rng.usize(..self.scenario.faults.len())];
        let victim = self.rng.usize(..self.machines.len());
        self.plan_random_fault();
        self.inject(fault, victim)
    }

    pub fn inject(&mut self, fault: Fault, victim: usize) -> Checked {
        let scenario = self.scenario;
        let leader = self.leaders.len() - 1;
        let job = scenario.jobs[self.rng.usize(..scenario.jobs.len())].0.id;
        let time_left = scenario.heal_at.saturating_sub(self.now);
        let duration = self.rng.u64(..=2 * scenario.config.lease).min(time_left);
        let until = self.now + duration;
        let heads = self.rng.bool();
        self.oracle.summary.faults += 1;
        self.trace(format_args!(
            "fault {fault:?}: machine {victim}, until {until}"
        ));

        let machine = &mut self.machines[victim];
        match fault {
            Fault::WorkerCrash => self.kill(victim),
            Fault::DiskLoss => {
                machine.disk.clear();
                self.kill(victim);
            }
            Fault::ExecutorCrash => self.crash_executor(victim, job)?,
            Fault::PowerLoss => {
                machine.disk.clear();
                machine.vanished = machine.worker_id();
                if let Some(process) = &mut machine.process {
                    process.connection = None;
                }
                self.kill(victim);
            }
            Fault::WorkerFreeze => machine.ailments.frozen = until.max(machine.ailments.frozen),
            Fault::SlowWorker => machine.ailments.slow = until,
            Fault::FailingWorker => machine.ailments.failing = until,
            Fault::FullDisk => machine.ailments.full = until,
            Fault::Refusal => {
                machine.ailments.refusing = until;
                self.kill(victim);
            }
            Fault::HungTask => {
                if let Some(attempt) = machine
                    .process
                    .as_mut()
                    .and_then(|it| it.attempts.first_mut())
                {
                    attempt.is_hung = true;
                }
            }
            Fault::DamagedOutput => {
                if let Some(stored) = self.rng.choice(machine.disk.values_mut()) {
                    stored.is_damaged = true;
                }
            }
            Fault::Disconnect => {
                if let Some(connection) = machine.process.as_ref().and_then(|it| it.connection) {
                    self.reset(connection);
                }
            }
            // A draining worker stays while its outputs are needed, so another must read them.
            Fault::Drain => {
                self.tell_worker(victim, WorkerEvent::Drain)?;
                self.add_machine();
            }
            Fault::LostMessages => self.network.weather.losing = until,
            Fault::LateMessages => self.network.weather.delaying = until,
            Fault::DoubledMessages => self.network.weather.doubling = until,
            Fault::OneWayPartition if heads => machine.ailments.mute = until,
            Fault::OneWayPartition => machine.ailments.deaf = until,
            Fault::PeerPartition if heads => machine.ailments.unreachable = until,
            Fault::PeerPartition => machine.ailments.isolated = until,
            Fault::LeaderCrash => {
                if heads {
                    self.write_journal(leader)?;
                }
                self.depose(leader);
            }
            Fault::LeaderFreeze => {
                let frozen_until = &mut self.leaders[leader].frozen_until;
                *frozen_until = until.max(*frozen_until);
                let delay = self.rng.u64(..=duration);
                self.after(delay, Happening::NewLeader);
            }
            Fault::Compaction => self.leaders[leader].will_compact = true,
            Fault::CancelJob => self.tell_leader(0, Event::Cancel { job }),
            Fault::DiscardJob => self.tell_leader(0, Event::Discard { job }),
            Fault::FailedPublish => self.leaders[leader].will_fail_to_publish = true,
        }
        Ok(())
    }
}
