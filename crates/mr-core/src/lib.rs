//! A MapReduce scheduler as a pure state machine: events in, actions out.

#![no_std]

extern crate alloc;

mod action;
mod config;
mod ending;
mod event;
mod id;
mod journal;
mod message;
mod scheduler;
mod status;

pub use action::{Action, Notice, Winner};
pub use config::{Config, JobPlan};
pub use ending::{Cause, JobError};
pub use event::Event;
pub use id::{AttemptId, JobId, Millis, Task, WorkerId};
pub use journal::Entry;
pub use message::{
    Assignment, Counters, Failure, FailureKind, FetchFault, Offer, Outcome, Output, Partition, Progress,
    Report, Source,
};
pub use scheduler::Scheduler;
pub use status::{
    AttemptState, AttemptStatus, FailedAttempt, JobStatus, Phase, Status, TaskCounts, WorkerState,
    WorkerStatus,
};
