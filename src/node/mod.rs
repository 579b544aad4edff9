//! What one process needs to be part of a job: a runtime, a transport, a worker, child workers.

mod children;
mod machine;
mod network;
mod runtime;
mod signals;
mod worker;

pub(crate) use children::ChildWorker;
pub(crate) use machine::{Allotment, Resources, cores};
pub(crate) use mr_protocol::blocking;
pub use network::Network;
pub(crate) use network::{Access, load_secret, wait_for_secret};
pub(crate) use runtime::block_on;
pub(crate) use signals::Signals;
pub(crate) use worker::{run_worker, worker_config};
