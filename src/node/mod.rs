//! What one process needs to be part of a job: a runtime, a transport, a worker, child workers.

mod children;
mod machine;
mod network;
mod worker;

pub(crate) use children::{Child, Order, is_child, orders, this_program};
pub(crate) use machine::{Resources, cores};
pub(crate) use mr_protocol::blocking;
pub use network::Network;
pub(crate) use network::{Access, load_secret};
pub(crate) use worker::worker_config;

use crate::RunError;
use crate::error::cannot;

/// Runs `main` on a new runtime, and does not wait for calls that are stuck when it returns.
pub(crate) fn block_on<T>(main: impl Future<Output = Result<T, RunError>>) -> Result<T, RunError> {
    // Tasks have threads of their own; these only move messages and shuffle data.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores() / 4).clamp(1, 8))
        .max_blocking_threads(64)
        .enable_all()
        .build()
        .map_err(cannot("start threads"))?;
    let result = runtime.block_on(main);
    runtime.shutdown_background();
    result
}
