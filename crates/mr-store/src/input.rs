//! One input file, as it was when it was listed.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;

/// A file that a listing found. Two listings of a file are equal until it changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputFile {
    /// The path as it was typed, plus the path below it if that was a folder. It serves only in
    /// messages and results, so it may be replaced.
    #[serde(with = "crate::path_bytes")]
    pub name: PathBuf,
    /// An absolute path without symbolic links, or an `s3://` URL.
    #[serde(with = "crate::path_bytes")]
    pub location: PathBuf,
    /// Its length in bytes.
    pub len: u64,
    /// The index of the path that it was listed from.
    pub argument: usize,
    /// What tells it from another file, and from itself after a change.
    pub version: Version,
}

impl InputFile {
    /// Whether it is a file, and not an object.
    pub fn is_local(&self) -> bool {
        self.location.is_absolute()
    }

    pub(crate) fn changed(&self) -> Error {
        Error::Changed {
            path: self.name.clone(),
        }
    }
}

/// The identity of a file's contents, as a hash of what its store says about it.
#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
pub struct Version {
    pub(crate) digest: [u8; 8],
    /// A hash of a local file's inode and last bytes, by which it is recognised after it has grown.
    pub(crate) tail: Option<[u8; 4]>,
}

impl Version {
    /// The version of a local file. Each time is its seconds and nanoseconds since 1970.
    ///
    /// A copy can be given the same modification time, but not the same inode and change time. The
    /// device is left out, since each NFS client numbers its own.
    pub fn of_file(inode: u64, modified: [i64; 2], changed: [i64; 2]) -> Self {
        let fields = [
            inode.to_le_bytes(),
            modified[0].to_le_bytes(),
            modified[1].to_le_bytes(),
            changed[0].to_le_bytes(),
            changed[1].to_le_bytes(),
        ];
        Self::of_bytes(fields.as_flattened())
    }

    /// The version of an object. Quotes around the ETag do not count, since some servers put them
    /// in a header but not in a listing.
    pub fn of_object(etag: &str) -> Self {
        Self::of_bytes(etag.trim_matches('"').as_bytes())
    }

    fn of_bytes(bytes: &[u8]) -> Self {
        Self {
            digest: xxh3_64(bytes).to_le_bytes(),
            tail: None,
        }
    }
}

/// The tail does not count, since whether a listing notes it depends on the date.
impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}
