//! Errors of the protocol, and how a file's error crosses the wire.

use std::io;

use mr_core::{Failure, FailureKind};

/// Why talking to a peer failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The stream failed, or could not be opened.
    #[error(transparent)]
    Transport(#[from] mr_transport::Error),
    /// The peer was built from another version.
    #[error(
        "{peer} speaks protocol {theirs} and this program {ours}; run one version of mr everywhere"
    )]
    Protocol {
        /// Its address.
        peer: String,
        /// Its protocol.
        theirs: u32,
        /// This program's.
        ours: u32,
    },
    /// No coordinator answered as the leader in time.
    #[error(
        "no coordinator answers at {addresses}; check that it is running with the same `--transport`, and name the leader too if it is a standby"
    )]
    NoLeader {
        /// Where it was looked for.
        addresses: String,
    },
    /// The leader fell silent, and another has taken over.
    #[error("the coordinator at {successor} has taken over")]
    Replaced {
        /// Where that one is.
        successor: String,
    },
    /// The coordinator would not do what was asked.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// Whether the peer may only be away for now.
    pub fn is_transient(&self) -> bool {
        use mr_transport::Error::{Broken, Closed, Unreachable};
        matches!(
            self,
            Self::Replaced { .. }
                | Self::Transport(Unreachable { .. } | Closed { .. } | Broken { .. })
        )
    }
}

/// A failure with one of the job's files, which the coordinator met on a worker's behalf.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Remote(pub Failure);

/// What an error with one of the job's files means for the task.
pub fn failure_of(error: &io::Error) -> Failure {
    if let Some(Remote(failure)) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
        return failure.clone();
    }
    let inside = mr_store::Error::inside(error);
    let is_retryable = inside.is_none_or(mr_store::Error::is_retryable);
    Failure::new(
        if is_retryable {
            FailureKind::Retryable
        } else {
            FailureKind::Fatal
        },
        error.to_string(),
    )
}
