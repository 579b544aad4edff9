//! Why a command line cannot be translated.

use std::{fmt, io};

/// Why a command line cannot be translated.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command line is wrong, or asks for what is not supported.
    #[error("{0}")]
    Usage(String),
    /// A file that comes with the job cannot be prepared.
    #[error("cannot {action}: {cause}")]
    System {
        /// What was tried.
        action: String,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    /// Refuses what would change a job's result if it were ignored.
    pub(crate) fn unsupported(what: impl fmt::Display) -> Self {
        Self::Usage(format!(
            "`{what}` is not supported, and would change the result"
        ))
    }
}
