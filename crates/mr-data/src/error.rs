//! Why a task failed.

use std::io;
use std::path::PathBuf;

/// `EMFILE`, which has this number on every Unix and no stable `ErrorKind`.
const TOO_MANY_OPEN_FILES: i32 = 24;

/// Why a task failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its result was no longer wanted.
    #[error("the attempt was cancelled")]
    Cancelled,
    /// The job's code failed or panicked.
    #[error("{message}")]
    Job {
        /// What happened, and on which input.
        message: String,
        /// Whether a retry would fail too.
        fatal: bool,
    },
    /// An input file could not be read. The kind is `InvalidData` if its contents are at fault.
    #[error("cannot read {name}: {source}")]
    Input {
        /// The file, as the user named it.
        name: String,
        /// The cause.
        source: io::Error,
    },
    /// An output file could not be written.
    #[error(transparent)]
    Output(io::Error),
    /// A scratch file could not be written or read.
    #[error("cannot use the scratch file {}: {source}{}", path.display(), advice(source))]
    Scratch {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// Intermediate data does not match its checksum or its length.
    #[error("intermediate data is damaged")]
    Damaged,
    /// An earlier task's output could not be fetched, or this one's not be handed over.
    #[error(transparent)]
    Shuffle(Box<dyn std::error::Error + Send + Sync>),
}

fn advice(error: &io::Error) -> &'static str {
    if error.raw_os_error() == Some(TOO_MANY_OPEN_FILES) {
        return "; raise `ulimit -n`, or pass fewer `--slots`";
    }
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; free space there, or pass another `--dir`"
        }
        _ => "; pass another `--dir`",
    }
}

impl From<mr_formats::ReadError> for Error {
    fn from(error: mr_formats::ReadError) -> Self {
        Self::Input {
            name: error.name,
            source: error.source,
        }
    }
}

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Self::Job {
            message: format!("postcard cannot encode a pair: {error}"),
            fatal: true,
        }
    }
}

impl From<mr_job::Fatal> for Error {
    fn from(error: mr_job::Fatal) -> Self {
        Self::Job {
            message: error.0,
            fatal: true,
        }
    }
}

impl From<mr_job::engine::Stopped> for Error {
    fn from(_: mr_job::engine::Stopped) -> Self {
        Self::Cancelled
    }
}
