//! A MapReduce scheduler as a pure state machine: events in, actions out.
//!
//! It has no clock, randomness, threads or I/O, so the same events always give the same actions. It
//! does not know what a task does. A *driver* supplies all that, in a loop like this one:
//!
//! ```
//! use mr_core::{Action, Config, Event, JobId, JobPlan, Outcome, Output, Scheduler, WorkerId};
//! use std::collections::VecDeque;
//!
//! let (job, worker) = (JobId(7), WorkerId(1));
//! let mut scheduler = Scheduler::new(Config::default());
//! let mut journal = Vec::new();
//! let mut inbox = VecDeque::from([
//!     Event::Submit(JobPlan::new(job, "three maps, two reducers", 3, 2)),
//!     Event::Join { worker, name: "here".into(), outputs: Vec::new() },
//!     Event::Admit { worker, job, preferred: true },
//!     Event::Request { worker },
//! ]);
//!
//! let mut now = 0;
//! let status = 'job: loop {
//!     // A real driver waits for a message, or else until the timeout.
//!     let event = inbox.pop_front().unwrap_or_else(|| {
//!         now = scheduler.poll_timeout().expect("a worker's lease is running");
//!         Event::Tick
//!     });
//!     scheduler.handle(now, event);
//!     while let Some(action) = scheduler.poll_action() {
//!         match action {
//!             Action::Assign { worker, assignment } => {
//!                 // The work happens here, or on another machine.
//!                 let report = assignment.report(Outcome::Succeeded(Output::default()));
//!                 inbox.extend([Event::Report { worker, report }, Event::Request { worker }]);
//!             }
//!             Action::Persist { sequence, entry } => {
//!                 journal.push(entry);
//!                 inbox.push_back(Event::Persisted { sequence });
//!             }
//!             Action::Publish { job, .. } => inbox.push_back(Event::Published { job, result: Ok(()) }),
//!             Action::Ended(status) => break 'job status,
//!             Action::Notice(notice) => eprintln!("{notice}"),
//!             // These are for workers that are slow, dead or leaving.
//!             Action::Cancel { .. } | Action::TimedOut { .. } | Action::Exit { .. } => {}
//!         }
//!     }
//! };
//! assert_eq!(status.outcome, Some(Ok(())));
//!
//! // The journal alone is enough to go on after a crash.
//! let recovered = Scheduler::recover(Config::default(), journal);
//! assert_eq!(recovered.job_status(job).unwrap().outcome, Some(Ok(())));
//! ```
//!
//! # How a job runs
//!
//! An optional sample goes first, then the maps, then the reducers. A map's output stays on its
//! worker, and a reducer starts only while every map's output is available, so it never holds a slot
//! just to wait. Each try at a task is an attempt. The first to succeed wins, the others are
//! cancelled, and a report from an attempt that has ended changes nothing.
//!
//! | When | Then |
//! | --- | --- |
//! | An attempt fails, hangs, or dies with its worker | Its task is charged, and tried elsewhere up to [`JobPlan::max_attempts`] |
//! | A worker is lost | Its attempts rerun, and so do its maps once a reducer needs them |
//! | A worker is silent | The same work is duplicated, and nothing is discarded until its lease ends |
//! | An attempt takes three times the median, scaled by weight | Another worker starts a backup |
//! | A worker keeps failing, or cannot be reached by its peers | The job sets it aside, unless it is the last |
//! | A fetch fails | The map reruns once, and no reducer is charged |
//! | A map's rerun has another digest | Every reducer starts over |
//!
//! The examples hold a driver on plain threads (`threads`) and a unit test with made-up time
//! (`made_up_time`). The `mr-sim` crate runs this one through random faults.

#![no_std]

extern crate alloc;

mod action;
mod config;
mod ending;
mod event;
mod id;
mod job;
mod journal;
mod message;
mod recent;
mod scheduler;
mod status;
mod worker;

pub use action::{Action, Notice, Winner};
pub use config::{Config, JobPlan};
pub use ending::{Cause, JobError};
pub use event::Event;
pub use id::{AttemptId, JobId, Millis, Task, WorkerId};
pub use journal::Entry;
pub use message::{
    Assignment, Counters, Failure, FailureKind, FetchFault, Offer, Outcome, Output, Partition,
    Progress, Report, Source,
};
pub use scheduler::Scheduler;
pub use status::{
    AttemptState, AttemptStatus, FailedAttempt, JobStatus, Phase, Status, TaskCounts, WorkerState,
    WorkerStatus,
};
