//! Files that jobs need, kept beside the journal under the hash of their contents.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::folder::JournalFolder;
use super::names::BLOB;
use super::retry::with_retries;
use crate::{Error, RecordError, Result};

/// The BLAKE3 hash of a blob. It displays as hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlobId(pub [u8; 32]);

impl BlobId {
    /// The id that these bytes are stored under.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

/// The blobs beside a [`Journal`](super::Journal), such as a job's scripts and executable.
///
/// Nothing counts their users or fences their writers: jobs with the same file share one blob.
#[derive(Clone, Debug)]
pub struct Blobs(pub(super) JournalFolder);

impl Blobs {
    /// Stores `bytes` durably, unless they are stored already.
    pub fn put(&self, bytes: &[u8]) -> Result<BlobId> {
        let id = BlobId::of(bytes);
        with_retries(|| self.0.store.put_blob(&self.path(id), bytes))?;
        Ok(id)
    }

    /// Reads a blob, and checks it against its id.
    pub fn get(&self, id: BlobId) -> Result<Vec<u8>> {
        let path = self.path(id);
        let problem = match with_retries(|| self.0.store.get(&path))? {
            Some(bytes) if BlobId::of(&bytes) == id => return Ok(bytes),
            Some(_) => RecordError::Damaged,
            None => RecordError::Missing,
        };
        Err(Error::Journal { path, problem })
    }

    /// Deletes a blob, if it is there.
    pub fn delete(&self, id: BlobId) -> Result<()> {
        with_retries(|| self.0.store.delete(&[self.path(id)]))
    }

    fn path(&self, id: BlobId) -> PathBuf {
        self.0.path.join(format!("{}{id}", BLOB.prefix))
    }
}
