//! Where in the input an error of job code happened.

use std::num::{ParseFloatError, ParseIntError};
use std::str::ParseBoolError;

use mr_formats::{BadRecord, LineNumbers, Position};

use crate::Error;

/// A line of the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub(crate) file: usize,
    pub(crate) name: String,
    pub(crate) position: Position,
    pub(crate) lines_further: u64,
}

impl Place {
    /// The index of its file among the job's files.
    pub fn file(&self) -> usize {
        self.file
    }

    /// The file's name and the line's number.
    pub fn describe(&self, numbers: &mut LineNumbers) -> String {
        let line = numbers.describe(self.file, self.position, self.lines_further);
        format!("{}, {line}", self.name)
    }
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
        is_bad_record(&self.cause)
    }
}

/// Whether an error of job code says that its input is at fault.
pub fn is_bad_record(error: &Error) -> bool {
    error.chain().any(|cause| {
        cause.is::<BadRecord>()
            || cause.is::<ParseIntError>()
            || cause.is::<ParseFloatError>()
            || cause.is::<ParseBoolError>()
            || cause.is::<serde_json::Error>()
    })
}
