//! The kinds of error that job code can raise, and where in the input one happened.

use std::num::{ParseFloatError, ParseIntError};
use std::str::ParseBoolError;

use crate::Error;

/// An error that a retry cannot cure, so the job fails at once.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(pub String);

/// A line or row that the job cannot use. The job fails at once with its file and line, unless
/// `--skip-bad` allows it. Errors from parsing a number, JSON or a row count as this too.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadRecord(pub String);

/// A line of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's index among the job's files.
    pub file: usize,
    /// The offset of a line in the file's decoded text.
    pub offset: u64,
    /// How many lines further on this one is.
    pub lines: u64,
}

/// A bad record that was skipped.
#[derive(Debug)]
pub struct Skipped {
    /// Where it is.
    pub place: Place,
    /// Its start.
    pub excerpt: String,
    /// Why it is bad.
    pub cause: String,
}

/// An error of job code, with the line that it was working on.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub struct Located {
    /// Where the line is.
    pub place: Place,
    /// The start of the line.
    pub excerpt: String,
    /// What went wrong.
    pub cause: Error,
}

impl Located {
    /// Whether the line is at fault, so that a retry would fail too.
    pub fn is_bad_record(&self) -> bool {
        self.cause.chain().any(|cause| {
            cause.is::<BadRecord>()
                || cause.is::<ParseIntError>()
                || cause.is::<ParseFloatError>()
                || cause.is::<ParseBoolError>()
                || cause.is::<serde_json::Error>()
        })
    }
}
