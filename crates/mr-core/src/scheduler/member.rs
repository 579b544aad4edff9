//! A worker as the scheduler knows it, with the attempts that it runs.

use alloc::{string::String, vec::Vec};

use crate::{
    AttemptId, AttemptStatus, Millis, WorkerId, WorkerState, WorkerStatus, job::Suspicion,
};

#[derive(Debug, Default)]
pub struct Member {
    pub name: String,
    pub attempts: Vec<RunningAttempt>,
    /// How many of its requests are parked.
    pub requests: u32,
    /// The number of the event at which it joined.
    pub joined_event: u64,
    /// The number of the last event from it.
    pub last_event: u64,
    pub last_heard: Millis,
    /// When its timer is due.
    pub check_at: Millis,
    pub is_silent: bool,
    pub is_draining: bool,
}

#[derive(Debug)]
pub struct RunningAttempt {
    pub status: AttemptStatus,
    pub ticks: u64,
    pub last_mentioned: Millis,
    pub last_sign_of_life: Millis,
    pub suspicion: Suspicion,
}

impl Member {
    pub fn position(&self, attempt: AttemptId) -> Option<usize> {
        self.attempts
            .iter()
            .position(|running| running.status.attempt == attempt)
    }

    /// How many attempts it runs, if it can take another.
    pub fn load(&self) -> Option<usize> {
        (self.requests > 0 && !self.is_silent).then_some(self.attempts.len())
    }

    pub fn slots(&self) -> u64 {
        u64::from(self.requests) + self.attempts.len() as u64
    }

    pub fn status(&self, id: WorkerId) -> WorkerStatus {
        let state = if self.is_silent {
            WorkerState::Silent
        } else if self.is_draining {
            WorkerState::Draining
        } else {
            WorkerState::Active
        };
        WorkerStatus {
            id,
            name: self.name.clone(),
            state,
            running: self.attempts.len() as u32,
            free_slots: self.requests,
            last_heard: self.last_heard,
            set_aside_by: Vec::new(),
        }
    }
}
