//! One task's facts, and what follows from them.

use alloc::{boxed::Box, vec::Vec};
use core::slice;

use super::counters::CounterShare;
use crate::{AttemptId, PartitionSummary, Source, WorkerId};

/// The first attempt, its backup, and one more if the backup straggles too.
const MAX_ATTEMPTS_AT_ONCE: usize = 3;

#[derive(Debug, Default)]
pub struct TaskState {
    pub weight: u64,
    /// How many items it has, if a cut has counted them.
    pub items: u64,
    pub winner: Option<Box<WinningAttempt>>,
    pub location: Location,
    pub attempts: Vec<TaskAttempt>,
    pub was_tried: bool,
    /// This is boxed because few tasks have any.
    pub failures: Option<Box<Failures>>,
}

/// The attempt that counts for a task.
#[derive(Debug)]
pub struct WinningAttempt {
    pub attempt: AttemptId,
    pub digest: u64,
    pub result: Box<[u8]>,
    pub counters: CounterShare,
    pub read: Box<[PartitionSummary]>,
}

/// Where a task's output is.
#[derive(Debug, Default, PartialEq, Eq)]
pub enum Location {
    /// It was never made, was lost, or was released.
    #[default]
    Nowhere,
    /// It was made before a recovery, by a worker that may yet come back with it.
    Awaited,
    /// It is on one worker, as most are.
    Held(Holder),
    /// It is on several workers. Readers are sent to the first that is not silent.
    Copied(Box<[Holder]>),
    /// The task makes only a result, which the scheduler has.
    InResult,
}

/// A worker that holds a task's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    pub source: Source,
    /// An output on a silent worker is worth remaking, but is not given up.
    pub is_silent: bool,
}

/// A running attempt, as its task sees it.
#[derive(Clone, Copy, Debug)]
pub struct TaskAttempt {
    pub worker: WorkerId,
    pub id: AttemptId,
    pub is_slow: bool,
    pub is_silent: bool,
}

/// What has gone wrong since the task last succeeded.
#[derive(Debug, Default)]
pub struct Failures {
    /// The attempts that failed or hung.
    pub faults: u32,
    pub deaths: DeathCount,
    /// It has no attempts left, and the job lives only while one is still running.
    pub is_exhausted: bool,
    /// It waits out the delay before a retry.
    pub is_delayed: bool,
    pub suspicion: Suspicion,
    /// The number of the event at which it last died.
    pub last_death: u64,
    /// The workers to keep it from while there are others.
    pub failed_on: Vec<WorkerId>,
}

/// The attempts of one task that died with their process.
#[derive(Debug, Default)]
pub struct DeathCount {
    /// All of them.
    pub total: u32,
    /// Those that are held against the task.
    pub charged: u32,
    /// How many unprovoked deaths the scheduler had seen at the last one.
    pub unprovoked_seen: u64,
}

/// How much a task looks like what kills its workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    #[default]
    None,
    /// It has died, as any task may.
    Slight,
    /// Deaths seem to follow it.
    Strong,
    /// One more death fails its job.
    LastChance,
}

impl Suspicion {
    /// Suspects run apart, so that the next death tells the killer from the bystander.
    pub fn may_run_beside(self, other: Self) -> bool {
        match self.max(other) {
            Self::None | Self::Slight => true,
            Self::Strong => self != other,
            Self::LastChance => self.min(other) == Self::None,
        }
    }
}

/// Why a task wants a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Attempt,
    Backup,
}

impl TaskState {
    pub fn holders(&self) -> &[Holder] {
        match &self.location {
            Location::Held(holder) => slice::from_ref(holder),
            Location::Copied(holders) => holders,
            Location::Nowhere | Location::Awaited | Location::InResult => &[],
        }
    }

    /// How many of its holders are not silent.
    pub fn heard_holders(&self) -> usize {
        self.holders().iter().filter(|it| !it.is_silent).count()
    }

    pub fn add_holder(&mut self, source: Source, is_first: bool) {
        let holder = Holder {
            source,
            is_silent: false,
        };
        if self.holders().is_empty() {
            self.location = Location::Held(holder);
            return;
        }
        let mut holders = self.holders_but(source.worker);
        holders.insert(if is_first { 0 } else { holders.len() }, holder);
        self.set_holders(holders);
    }

    /// Returns the attempt whose output the worker held.
    pub fn remove_holder(&mut self, worker: WorkerId) -> Option<AttemptId> {
        let attempt = self.held_by(worker)?;
        self.set_holders(self.holders_but(worker));
        Some(attempt)
    }

    pub fn set_holder_silent(&mut self, worker: WorkerId, is_silent: bool) {
        let mut holders = self.holders().to_vec();
        if let Some(holder) = holders.iter_mut().find(|it| it.source.worker == worker) {
            holder.is_silent = is_silent;
            self.set_holders(holders);
        }
    }

    fn holders_but(&self, worker: WorkerId) -> Vec<Holder> {
        let holders = self.holders().iter().copied();
        holders.filter(|it| it.source.worker != worker).collect()
    }

    fn set_holders(&mut self, holders: Vec<Holder>) {
        self.location = match holders[..] {
            [] => Location::Nowhere,
            [holder] => Location::Held(holder),
            _ => Location::Copied(holders.into()),
        };
    }

    /// Where later tasks are sent for its output.
    pub fn source(&self) -> Option<Source> {
        let holder = self.holders().iter().find(|holder| !holder.is_silent)?;
        Some(holder.source)
    }

    /// The attempt whose output `worker` holds for this task.
    pub fn held_by(&self, worker: WorkerId) -> Option<AttemptId> {
        let holder = self
            .holders()
            .iter()
            .find(|holder| holder.source.worker == worker)?;
        Some(holder.source.attempt)
    }

    /// Whether later tasks can read its output now.
    pub fn is_available(&self) -> bool {
        self.location == Location::InResult || self.source().is_some()
    }

    /// Whether its output exists, though perhaps only on a silent worker.
    pub fn is_completed(&self) -> bool {
        !matches!(self.location, Location::Nowhere | Location::Awaited)
    }

    pub fn need(&self) -> Option<Need> {
        if self.is_available() || self.location == Location::Awaited {
            return None;
        }
        if let Some(failures) = &self.failures
            && (failures.is_delayed || failures.is_exhausted && !self.attempts.is_empty())
        {
            return None;
        }
        let mut heard = self.attempts.iter().filter(|attempt| !attempt.is_silent);
        match heard.clone().count() {
            0 => Some(Need::Attempt),
            ..MAX_ATTEMPTS_AT_ONCE if heard.all(|attempt| attempt.is_slow) => Some(Need::Backup),
            _ => None,
        }
    }

    pub fn attempt_mut(&mut self, id: AttemptId) -> &mut TaskAttempt {
        let attempt = self.attempts.iter_mut().find(|attempt| attempt.id == id);
        attempt.expect("a task knows its running attempts")
    }

    pub fn failures_mut(&mut self) -> &mut Failures {
        self.failures.get_or_insert_default()
    }

    pub fn suspicion(&self) -> Suspicion {
        self.failures
            .as_ref()
            .map_or(Suspicion::None, |failures| failures.suspicion)
    }
}
