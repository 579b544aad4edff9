//! What can be wrong with input, and where.

use std::io;

/// What a user is told of bytes that should be text.
pub const NOT_UTF8: &str = "this is not UTF-8; name the file's encoding, as in `--encoding latin1`";

/// An error that a retry cannot cure, so the job fails at once.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(pub String);

/// A line or row that the job cannot use. The job fails at once with its file and line, unless
/// `--skip-bad` allows it. Errors from parsing a number, JSON or a row count as this too.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadRecord(pub String);

/// A file that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {name}: {source}")]
pub struct ReadError {
    /// The file as the user named it, with the line if one is at fault.
    pub name: String,
    /// The cause. Its kind is `InvalidData` if the file's contents are at fault.
    pub source: io::Error,
}

/// The start of a line in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The stored byte at which decoding began. It is 0 unless a compressed file was cut.
    pub origin: u64,
    /// The offset in the text that was decoded from there.
    pub offset: u64,
    /// How many lines come before it, if the reader has seen them all.
    pub lines_before: Option<u64>,
}

/// A fault that makes the rest of a file unreadable, some lines after a position.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Malformed {
    pub(crate) position: Position,
    pub(crate) lines_further: u64,
    pub(crate) message: String,
}

impl From<Malformed> for io::Error {
    fn from(error: Malformed) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}

/// An error that a file's contents cause, so that a retry would meet it too.
pub(crate) fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// An error from beneath a decoder. The mark keeps the decoder from reporting it as damage.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Underlying(io::Error);

pub(crate) fn mark_as_underlying(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), Underlying(error))
}

pub(crate) fn is_underlying(error: &io::Error) -> bool {
    error
        .get_ref()
        .is_some_and(|cause| cause.is::<Underlying>())
}

pub(crate) fn unmark(error: io::Error) -> io::Error {
    match error.downcast() {
        Ok(Underlying(inner)) => inner,
        Err(error) => error,
    }
}
