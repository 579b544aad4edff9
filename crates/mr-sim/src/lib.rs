//! A seeded fault simulator for the scheduler and the worker of mr-core.
//!
//! It drives the real [`mr_core::Scheduler`] and [`mr_core::Worker`] with model tasks, a model network
//! and a model journal, all on made-up time. It injects [`Fault`]s for a while and checks every action
//! as it is issued. Then the faults heal, and every job must end as it should. One seed always replays
//! one run.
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
//! - What is published equals a sequential evaluation over one version of every output, every time.
//! - The winners read each partition of each output once, however partitions were merged or spread.
//! - Each item is done once however tasks were cut, and readers get outputs in the order of their items.
//! - Counters cover each task once. Results and snapshots agree with the journal.
//! - No attempt id is used twice, by any leader, and only a running attempt's report makes a winner.
//! - Nothing is assigned, released, published or announced before what it relies on is durable.
//! - No output is freed while an unfinished task may read it, and none is left once nothing needs it.
//! - No task is rerun that nothing needs, and a resumable job keeps its winners until it is discarded.
//! - An attempt goes to a prepared worker that asked for it, and no worker runs more than its slots.
//! - A job fails only for cause: deaths count only if they follow a task, and then they do count.
//! - Every job ends once the faults have healed.

mod fault;
mod graph;
mod leader;
mod machine;
mod network;
mod oracle;
mod scenario;
mod storage;
mod user;
mod work;
mod world;

pub use fault::{Fault, TimedFault};
pub use scenario::{Scenario, Summary, Violation};
pub use work::Behaviour;
