//! A lock that the system releases when its process dies.

use std::fs::{File, TryLockError};
use std::io;

/// A lock on local files, held until it is dropped or its process dies. Object storage has no
/// such thing, so there it holds nothing.
#[derive(Debug)]
#[must_use = "the lock is released when it is dropped"]
pub struct Lock(Option<File>);

impl Lock {
    /// Stands in where there is nothing to lock.
    pub(crate) const NONE: Self = Self(None);

    /// Locks `file`, unless someone else has.
    pub(crate) fn try_new(file: File) -> io::Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(Some(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        if let Some(file) = &self.0 {
            let _ = file.unlock();
        }
    }
}
