//! The async runtime of a process or of a run.

use super::machine::cores;
use crate::error::{RunError, cannot};

/// Tasks have threads of their own. The runtime's only move messages and shuffle data, so one
/// serves several cores.
const CORES_PER_THREAD: usize = 4;
const MAX_THREADS: usize = 8;
const MAX_BLOCKING_THREADS: usize = 64;

/// Runs `main` on a new runtime, and does not wait for calls that are stuck when it returns.
pub(crate) fn block_on<T>(main: impl Future<Output = Result<T, RunError>>) -> Result<T, RunError> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads((cores() / CORES_PER_THREAD).clamp(1, MAX_THREADS))
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .enable_all()
        .build()
        .map_err(cannot("start threads"))?;
    let result = runtime.block_on(main);
    runtime.shutdown_background();
    result
}
