//! Why a run has no output.

use std::io;

/// Why a run has no output. Each message says what happened, where, and what to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The job or its options are wrong. Nothing was started.
    #[error("{0}")]
    Usage(String),
    /// An input, the output or the journal cannot be used.
    #[error(transparent)]
    Store(#[from] mr_store::Error),
    /// The job ran and failed.
    #[error("{message}")]
    Job {
        /// What the scheduler recorded.
        cause: Box<mr_core::JobError>,
        /// That, with the task's input.
        message: String,
    },
    /// The job succeeded, but what it wrote is not records of the type that `collect` was to give.
    #[error(
        "cannot collect the job's output: {0}; `collect` takes the type that the job passes to `Output::record`"
    )]
    Collect(String),
    /// The job was cancelled, and left nothing behind.
    #[error("the job was cancelled")]
    Cancelled,
    /// The job was stopped, and its state was kept.
    #[error("the job was stopped; run the same command to resume it")]
    Suspended,
    /// The journal belongs to another job.
    #[error("{} holds an unfinished job with {difference}. {}", state.display(), ways_on(*can_keep_finished))]
    OtherJob {
        /// Where the journal is.
        state: std::path::PathBuf,
        /// What differs.
        difference: String,
        /// Whether only its code differs, so that its finished tasks can be kept.
        can_keep_finished: bool,
    },
    /// None of the hosts can work, for these reasons, of which each has a line.
    #[error("no host can work on the job:\n{0}")]
    Hosts(String),
    /// There is no secret to authenticate with.
    #[error(transparent)]
    Secret(#[from] mr_transport::SecretError),
    /// A coordinator could not be reached, or refused.
    #[error(transparent)]
    Network(#[from] mr_protocol::Error),
    /// This process's coordinator failed.
    #[error(transparent)]
    Coordinator(#[from] mr_coordinator::Error),
    /// This process's worker failed.
    #[error(transparent)]
    Worker(#[from] mr_worker::Error),
    /// The system refused something else.
    #[error("cannot {action}: {cause}{}", advice_on_open_files(&cause.to_string()))]
    System {
        /// What was tried.
        action: String,
        /// What the system said.
        cause: io::Error,
    },
}

/// What to add to a message if it tells of the limit on open files. Any call of a task or of its
/// script may run into that, and only its words come back.
pub(crate) fn advice_on_open_files(message: &str) -> &'static str {
    if message.contains("Too many open files") && !message.contains("ulimit -n") {
        return "\nRaise `ulimit -n`, or pass fewer `--slots`.";
    }
    ""
}

fn ways_on(can_keep_finished: bool) -> &'static str {
    if can_keep_finished {
        "Add `--keep-finished` to run only its unfinished tasks in the new way, or `--start-over` to discard its finished ones"
    } else {
        "Add `--start-over` to discard its finished tasks, or keep them and pass another `--state`"
    }
}

impl From<mr_view::Error> for RunError {
    fn from(error: mr_view::Error) -> Self {
        match error {
            mr_view::Error::Usage(message) => Self::Usage(message),
            mr_view::Error::System { action, cause } => Self::System { action, cause },
        }
    }
}

impl From<mr_transport::Error> for RunError {
    fn from(error: mr_transport::Error) -> Self {
        Self::Network(error.into())
    }
}

/// Makes the error for a failure to do `action`.
pub(crate) fn cannot(action: impl Into<String>) -> impl FnOnce(io::Error) -> RunError {
    move |cause| RunError::System {
        action: action.into(),
        cause,
    }
}
