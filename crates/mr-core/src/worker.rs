//! One worker, and the attempts that it runs.

use alloc::{string::String, vec::Vec};

use crate::{AttemptId, AttemptStatus, Millis, WorkerId, WorkerState, WorkerStatus};

#[derive(Debug, Default)]
pub struct Worker {
    pub name: String,
    pub attempts: Vec<Attempt>,
    /// Its parked requests.
    pub requests: u32,
    /// The worker on whose slots it runs.
    pub host: Option<WorkerId>,
    /// How busy those slots are, if it can take another attempt.
    pub load: Option<usize>,
    pub last_heard: Millis,
    /// The number of the last event from it, which orders what one millisecond cannot.
    pub last_event: u64,
    /// Its key among the scheduler's deadlines.
    pub deadline: Millis,
    pub silent: bool,
    pub draining: bool,
}

#[derive(Debug)]
pub struct Attempt {
    pub shown: AttemptStatus,
    pub last_mentioned: Millis,
    pub last_progress: Millis,
    /// Whether its task is suspected of killing workers.
    pub suspect: bool,
}

impl Worker {
    pub fn position(&self, attempt: AttemptId) -> Option<usize> {
        self.attempts
            .iter()
            .position(|running| running.shown.attempt == attempt)
    }

    pub fn status(&self, id: WorkerId) -> WorkerStatus {
        WorkerStatus {
            id,
            name: self.name.clone(),
            host: self.host,
            state: match (self.silent, self.draining) {
                (true, _) => WorkerState::Silent,
                (false, true) => WorkerState::Draining,
                (false, false) => WorkerState::Active,
            },
            running: self.attempts.len() as u32,
            free_slots: 0,
            last_heard: self.last_heard,
            set_aside_by: Vec::new(),
        }
    }
}
