//! One task's facts, and what follows from them.

use alloc::{boxed::Box, vec::Vec};

use super::tally::Share;
use crate::{AttemptId, Partition, Source, WorkerId};

/// The first attempt, its backup, and one more if the backup straggles too.
const MAX_RUNNERS: usize = 3;

#[derive(Debug, Default)]
pub struct TaskState {
    pub winner: Option<Box<Win>>,
    pub location: Location,
    pub runners: Vec<Runner>,
    pub tried: bool,
    /// The attempts whose output was found damaged. Unlike `trouble`, a success does not clear this,
    /// since each round of a loop of damaged fetches holds a success.
    pub damaged: Vec<AttemptId>,
    /// Boxed because few tasks have any.
    pub trouble: Option<Box<Trouble>>,
}

/// The attempt that counts for a task.
#[derive(Debug)]
pub struct Win {
    pub attempt: AttemptId,
    pub digest: u64,
    pub result: Box<[u8]>,
    pub counters: Share,
    pub partition: Option<Box<Partition>>,
}

/// Where a task's output is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Location {
    /// Never made, or lost.
    #[default]
    Nowhere,
    /// Made before a recovery, by a worker that may yet come back with it.
    Awaited,
    Held(Source),
    /// Held by a silent worker: worth remaking, but not given up.
    Doubtful(Source),
    /// It needs no worker.
    Final,
}

/// A running attempt, as its task sees it.
#[derive(Clone, Copy, Debug)]
pub struct Runner {
    pub worker: WorkerId,
    pub attempt: AttemptId,
    pub slow: bool,
    pub silent: bool,
}

/// What has gone wrong since the task last succeeded.
#[derive(Debug, Default)]
pub struct Trouble {
    pub failures: u32,
    /// It has no attempts left, and the job lives only while one is still running.
    pub exhausted: bool,
    pub deaths: u32,
    /// Set once it looks like what kills its workers: the number of the event at which it last died.
    pub suspect_since: Option<u64>,
    /// The workers to keep it from while there are others.
    pub failed_on: Vec<WorkerId>,
}

/// Why a task wants a slot, most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Attempt,
    Backup,
}

impl Location {
    pub fn source(self) -> Option<Source> {
        match self {
            Self::Held(source) | Self::Doubtful(source) => Some(source),
            Self::Nowhere | Self::Awaited | Self::Final => None,
        }
    }

    pub fn is_available(self) -> bool {
        matches!(self, Self::Held(_) | Self::Final)
    }
}

impl TaskState {
    pub fn is_completed(&self) -> bool {
        !matches!(self.location, Location::Nowhere | Location::Awaited)
    }

    pub fn need(&self) -> Option<Need> {
        let exhausted = self
            .trouble
            .as_ref()
            .is_some_and(|trouble| trouble.exhausted);
        if self.location.is_available()
            || self.location == Location::Awaited
            || exhausted && !self.runners.is_empty()
        {
            return None;
        }
        let mut heard = self.runners.iter().filter(|runner| !runner.silent);
        match heard.clone().count() {
            0 => Some(Need::Attempt),
            ..MAX_RUNNERS if heard.all(|runner| runner.slow) => Some(Need::Backup),
            _ => None,
        }
    }

    pub fn runner(&mut self, attempt: AttemptId) -> &mut Runner {
        self.runners
            .iter_mut()
            .find(|runner| runner.attempt == attempt)
            .expect("a task knows its attempts")
    }

    pub fn suspect_since(&self) -> Option<u64> {
        self.trouble.as_ref()?.suspect_since
    }
}
