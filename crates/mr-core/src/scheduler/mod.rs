//! The state machine's public face.
#![allow(unused_variables)]

use alloc::vec::Vec;

use crate::{Action, Config, Entry, Event, JobId, JobPlan, JobStatus, Millis, Status};

/// Decides which worker runs what, and which attempt wins.
#[derive(Debug)]
pub struct Scheduler;

impl Scheduler {
    /// A scheduler with an empty journal.
    pub fn new(config: Config) -> Self {
        todo!()
    }
    /// A scheduler that goes on from a journal. Poll its actions at once.
    pub fn recover(config: Config, journal: impl IntoIterator<Item = Entry>) -> Self {
        todo!()
    }
    /// Takes in one event.
    pub fn handle(&mut self, now: Millis, event: Event) {
        todo!()
    }
    /// The next thing to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        todo!()
    }
    /// When the next [`Event::Tick`] is due.
    pub fn poll_timeout(&self) -> Option<Millis> {
        todo!()
    }
    /// The plans of the jobs that have not ended.
    pub fn plans(&self) -> impl Iterator<Item = &JobPlan> {
        core::iter::empty()
    }
    /// Everything worth showing.
    pub fn status(&self) -> Status {
        todo!()
    }
    /// One job's part of the status.
    pub fn job_status(&self, job: JobId) -> Option<JobStatus> {
        todo!()
    }
    /// Entries that replace every one persisted or asked to be persisted so far. Drain the actions first.
    pub fn snapshot(&self) -> Vec<Entry> {
        todo!()
    }
}
