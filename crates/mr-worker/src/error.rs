//! Why a worker ended early.

use std::path::PathBuf;

/// Why a worker ended early.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It has no place for its scratch files.
    #[error("cannot make a scratch folder in {}: {cause}; pass another `--dir`", dir.display())]
    Scratch {
        /// The folder that it was given.
        dir: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// It cannot listen, or its coordinator is wrong or gone.
    #[error(transparent)]
    Network(#[from] mr_protocol::Error),
    /// It cannot run the one job that it came for.
    #[error("{0}")]
    Refused(String),
}
