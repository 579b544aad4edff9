//! What can go wrong, and whether trying again can help.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

/// The result of a call to the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the store. Its message is complete, cause included.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each field is explained by the message that it appears in"
)]
pub enum Error {
    /// The system or the object store refused or failed.
    #[error("cannot {action} {path}: {cause}{}", advice(cause))]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },

    /// The path is a URL that this build or this environment cannot serve.
    #[error("cannot use {path}: {reason}")]
    Unsupported { path: PathBuf, reason: String },

    /// An input does not exist.
    #[error("input {path} does not exist")]
    Missing { path: PathBuf },

    /// An input is neither a file's name nor a pattern that matches one.
    #[error("no file is named or matches {pattern}")]
    NoMatch { pattern: PathBuf },

    /// An input is a pipe, a socket or a device.
    #[error(
        "input {path} is {kind}, which cannot be read twice; save its contents to a file first"
    )]
    NotAFile { path: PathBuf, kind: &'static str },

    /// A symbolic link leads nowhere.
    #[error("{path} is a symbolic link to something that does not exist; mend or remove it")]
    DanglingLink { path: PathBuf },

    /// A symbolic link leads back to itself or to a folder that holds it.
    #[error("{path} is part of a loop of symbolic links; remove the link or name the files")]
    LinkLoop { path: PathBuf },

    /// An input is no longer the file that was listed.
    #[error(
        "input {path} changed after the job listed it; run the job again once nothing writes to it"
    )]
    Changed { path: PathBuf },

    /// The output exists, and replacing it was not asked for.
    #[error("output {path} already exists; name another folder, or pass --overwrite to replace it")]
    OutputExists { path: PathBuf },

    /// The output cannot be written, whatever the options.
    #[error("cannot write output to {path}: {reason}")]
    OutputRefused { path: PathBuf, reason: String },

    /// Something else filled the output while the job ran.
    #[error(
        "another job or program wrote to {path} first, and is left untouched; move that away, or name another output"
    )]
    OutputTaken { path: PathBuf },

    /// A part's name would leave the output folder, is reserved, or is given twice.
    #[error("{name:?} cannot name a file of the output: {reason}")]
    BadName { name: String, reason: &'static str },

    /// The job's staged output has been published, aborted or deleted.
    #[error("the staged output for {path} is gone: the job has ended, or its staging was deleted")]
    StagingGone { path: PathBuf },

    /// A winner's data is missing or has the wrong length.
    #[error(
        "cannot publish {path}: the {len} bytes written for it are not all there; run the job again"
    )]
    PartLost { path: PathBuf, len: u64 },

    /// Another writer has appended to the journal, and leads now.
    #[error("another coordinator has taken over the journal in {path}")]
    Superseded { path: PathBuf },

    /// Another process holds the journal's lock.
    #[error("{path} is in use by another run; wait for it, or give this one its own --state")]
    Locked { path: PathBuf },

    /// A record that the journal needs, or a blob, cannot be used.
    #[error("{path} {problem}; {}", problem.advice())]
    Journal { path: PathBuf, problem: RecordError },
}

impl Error {
    /// Whether the same call may succeed later or on another worker. True of a full disk.
    pub fn is_retryable(&self) -> bool {
        use ErrorKind::*;
        let Self::Io { cause, .. } = self else {
            return false;
        };
        !matches!(
            cause.kind(),
            NotFound
                | PermissionDenied
                | AlreadyExists
                | NotADirectory
                | IsADirectory
                | ReadOnlyFilesystem
                | InvalidInput
                | InvalidFilename
                | FileTooLarge
                | Unsupported
        )
    }

    /// Whether a disk or a quota is full.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if is_full(cause))
    }

    /// The store's error inside one that an [`InputReader`](crate::InputReader) or a
    /// [`PartWriter`](crate::PartWriter) returned. [`io::Error::downcast`] takes it by value.
    pub fn inside(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

/// Why a file of the journal cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// It is cut short, or its bytes are not the ones that were written.
    #[error("is damaged")]
    Damaged,
    /// Something refers to it, but it is not there.
    #[error("is missing")]
    Missing,
    /// It has this newer format.
    #[error("has journal format {0}, which is newer than this release")]
    NewerFormat(u32),
}

impl RecordError {
    fn advice(self) -> &'static str {
        match self {
            Self::Damaged | Self::Missing => "restore it, or start afresh with an empty --state",
            Self::NewerFormat(_) => "use the release of mr that wrote it",
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::Io { cause, .. } => cause.kind(),
            _ => ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

fn is_full(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

fn advice(cause: &io::Error) -> &'static str {
    if is_full(cause) {
        "; free some space there, or use another disk"
    } else if Errno::from_io_error(cause) == Some(Errno::MFILE) {
        "; allow more open files with `ulimit -n`"
    } else {
        ""
    }
}

/// Turns a bare [`io::Result`] into one that says what was tried, and where.
pub(crate) trait Context<T>: Sized {
    fn context(self, action: &'static str, path: &Path) -> Result<T>;

    /// Like `context`, but gives `None` if nothing is at the path.
    fn if_found(self, action: &'static str, path: &Path) -> Result<Option<T>> {
        match self.context(action, path) {
            Err(Error::Io { cause, .. })
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io {
            action,
            path: path.into(),
            cause,
        })
    }
}
