//! One running attempt: what all that take part in it share, and the thread that it runs on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use mr_core::{Assignment, Failure, FailureKind, Outcome, Output, Progress};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// How often an attempt's progress is passed on.
pub(crate) const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// Job code may expect the stack of a main thread.
const STACK_BYTES: usize = 8 << 20;

pub(crate) struct Attempt {
    pub(crate) assignment: Arc<Assignment>,
    /// The bytes in which it may combine and sort.
    pub(crate) memory: usize,
    /// Fires when its result is no longer wanted.
    pub(crate) stop: CancellationToken,
    pub(crate) progress: Mutex<Progress>,
}

/// What an attempt that succeeded has to tell, before its partitions are sealed.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AttemptOutput {
    /// Its report, but for the digest and the sizes.
    pub(crate) output: Output,
    /// The digest, if the bytes of the partitions are not to decide it.
    pub(crate) digest: Option<u64>,
}

/// How an attempt ended without success. It is the cause of an `mr_data::Error::Shuffle`, so that it
/// can pass through the job's code.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[error("the attempt ended with {0:?}")]
pub(crate) struct AttemptError(pub(crate) Box<Outcome>);

impl AttemptError {
    pub(crate) fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self(Box::new(Outcome::Failed(Failure::new(kind, message))))
    }
}

impl From<AttemptError> for mr_data::Error {
    fn from(error: AttemptError) -> Self {
        Self::Shuffle(Box::new(error))
    }
}

impl From<mr_data::Error> for AttemptError {
    fn from(error: mr_data::Error) -> Self {
        use mr_data::Error;
        let kind = match &error {
            Error::Shuffle(cause) if let Some(Self(outcome)) = cause.downcast_ref() => {
                return Self(outcome.clone());
            }
            Error::Job { fatal: true, .. } => FailureKind::Fatal,
            Error::Job { .. } | Error::Cancelled | Error::Shuffle(_) => FailureKind::Retryable,
            Error::Input { source, .. } if source.kind() == std::io::ErrorKind::InvalidData => {
                FailureKind::Fatal
            }
            // The store's own errors name their files.
            Error::Input { source, .. } | Error::Output(source) => {
                return Self::new(mr_protocol::failure_of(source).kind, source.to_string());
            }
            Error::Scratch { .. } | Error::Damaged => FailureKind::Worker,
        };
        Self::new(kind, error.to_string())
    }
}

impl Attempt {
    pub(crate) fn new(assignment: Assignment, memory: usize) -> Self {
        Self {
            progress: Mutex::new(Progress::new(assignment.attempt, 0)),
            assignment: assignment.into(),
            memory,
            stop: CancellationToken::new(),
        }
    }
}

/// Runs `work` on a thread of its own, which may be in a call of job code that never returns.
pub(crate) async fn on_own_thread<T: Send + 'static>(
    name: String,
    work: impl FnOnce() -> Result<T, AttemptError> + Send + 'static,
) -> Result<T, AttemptError> {
    let (done, result) = oneshot::channel();
    let runtime = Handle::current();
    let thread = std::thread::Builder::new()
        .name(name)
        .stack_size(STACK_BYTES)
        .spawn(move || {
            let _runtime = runtime.enter();
            if let Ok(result) = catch_unwind(AssertUnwindSafe(work)) {
                let _ = done.send(result);
            }
        });
    if let Err(error) = thread {
        return Err(AttemptError::new(
            FailureKind::Worker,
            format!("cannot start a thread: {error}"),
        ));
    }
    let panicked = |_| {
        AttemptError::new(
            FailureKind::Retryable,
            "the worker panicked; its log says where",
        )
    };
    result.await.map_err(panicked)?
}
