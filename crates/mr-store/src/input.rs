//! One input file, as it was when it was listed.

use std::path::PathBuf;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::{self, Node, Source};

/// A file that [`list`](crate::list) found. Two listings of a file are equal until it changes.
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

/// The identity of a file's contents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    /// A local file. A copy can be given the same modification time, but not the same inode and
    /// change time. The device is left out, since each NFS client numbers its own.
    File {
        /// The inode number.
        inode: u64,
        /// The modification time, as seconds and nanoseconds.
        modified: (i64, i64),
        /// The change time, likewise.
        changed: (i64, i64),
    },
    /// An object's ETag.
    ETag(String),
}

impl InputFile {
    /// Reads from `offset` to the listed length.
    ///
    /// `expected_end` is where the caller expects to stop. It only bounds the read-ahead on object
    /// storage, which holds up to 16 MiB. Local reads go straight to the file, so make them large.
    ///
    /// Opening or reading fails with [`Error::Changed`](crate::Error::Changed) rather than give a
    /// byte of another version.
    pub fn open(&self, offset: u64, expected_end: u64) -> Result<InputReader> {
        store::of(&self.location)?
            .0
            .open(self, offset.min(self.len), expected_end)
            .map(InputReader)
    }

    /// Whether it is a file, and not an object.
    pub fn is_local(&self) -> bool {
        matches!(self.version, Version::File { .. })
    }

    /// Whether this process can read the very file that was listed, unchanged.
    pub fn is_visible(&self) -> bool {
        matches!(
            store::of(&self.location).and_then(|(store, path)| store.inspect(path)),
            Ok(Some((_, Node::File { len, version }))) if len == self.len && version == self.version
        )
    }
}

/// An open [`InputFile`]. [`Error::inside`](crate::Error::inside) recovers its typed errors.
pub struct InputReader(Box<dyn Source>);

impl io::Read for InputReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.0.read(buffer)?)
    }
}

impl fmt::Debug for InputReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputReader").finish_non_exhaustive()
    }
}
