//! Why a coordinator stopped.

use std::path::PathBuf;

/// Why a coordinator stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its journal could not be read or written.
    #[error(transparent)]
    Store(#[from] mr_store::Error),
    /// Its journal is intact, but holds what this version cannot read.
    #[error("the journal in {} was written by a newer mr; use that, or another `--state`", .0.display())]
    Newer(PathBuf),
    /// A listener was shut down.
    #[error(transparent)]
    Transport(#[from] mr_transport::Error),
}
