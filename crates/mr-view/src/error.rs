//! Why something cannot be shown.

use std::io;

/// Why something cannot be shown.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An option has a wrong value.
    #[error("{0}")]
    Usage(String),
    /// The system refused something.
    #[error("cannot {action}: {cause}")]
    System {
        /// What was tried.
        action: String,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn cannot(action: impl Into<String>, cause: io::Error) -> Self {
        let action = action.into();
        Self::System { action, cause }
    }
}
