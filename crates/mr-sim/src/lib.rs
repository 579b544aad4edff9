//! A seeded fault simulator for the mr-core scheduler.
//!
//! It drives the real [`mr_core::Scheduler`] with model workers, a model network and a model journal,
//! all on made-up time. It injects [`Fault`]s for a while and checks every action as it is issued.
//! Then the faults heal, and every job must end as it should. One seed always replays one run.
//!
//! ```
//! use mr_core::{JobId, JobPlan};
//! use mr_sim::{Behaviour, Fault, Scenario};
//!
//! // Everything from the seed: jobs, workers and faults.
//! Scenario::random(1).run()?;
//!
//! // Or a job and settings of your own.
//! let mut scenario = Scenario::new(1);
//! scenario.config.lease = 5_000;
//! scenario.jobs.push((JobPlan::new(JobId(1), "mine", 20, 4), Behaviour::Steady));
//! scenario.faults = vec![Fault::SlowWorker, Fault::LeaderCrash];
//! let summary = scenario.run()?;
//! assert_eq!(summary.succeeded, 1);
//! # Ok::<(), mr_sim::Violation>(())
//! ```
//!
//! # What is checked
//!
//! - No attempt id is used twice, by any leader.
//! - An attempt goes to an admitted worker that asked for it, and never redoes a final result.
//! - Only a running attempt's own report makes it a winner.
//! - Nothing is assigned, published or announced before what it relies on is durable.
//! - The published output is what a sequential run over the winning maps gives, every time.
//! - Counters count each task once. The status and the snapshot agree with what happened.
//! - A job fails only for cause, and without faults each task runs exactly once.

mod chaos;
mod leader;
mod ledger;
mod log;
mod machine;
mod oracle;
mod scenario;
mod work;
mod world;

pub use chaos::Fault;
pub use scenario::{Scenario, Summary, Violation};
pub use work::Behaviour;
