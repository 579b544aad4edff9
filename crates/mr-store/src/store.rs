//! What differs between files and object storage. The rest of the crate is written once, on this.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::files::Files;
use crate::part::Upload;
use crate::{Destination, Error, InputFile, Lock, Part, Result, Version};

/// A kind of storage.
pub(crate) trait Store: Inputs + Outputs + Objects + Sync {}

impl<T: Inputs + Outputs + Objects + Sync> Store for T {}

/// The store that serves `path`, and the path as that store takes it.
pub(crate) fn of(path: &Path) -> Result<(&'static dyn Store, &Path)> {
    let bytes = path.as_os_str().as_bytes();
    let (scheme, rest) = bytes.split_at(
        bytes
            .iter()
            .take_while(|b| b.is_ascii_alphanumeric())
            .count(),
    );
    let reason = match (scheme, rest.strip_prefix(b"://")) {
        (_, None) => return Ok((&Files, path)),
        (b"file", Some(local @ [b'/', ..])) => {
            return Ok((&Files, Path::new(OsStr::from_bytes(local))));
        }
        #[cfg(feature = "s3")]
        (b"s3", _) => return Ok((&crate::s3::S3, path)),
        #[cfg(not(feature = "s3"))]
        (b"s3", _) => "this build has no s3:// support; build it with the cargo feature `s3`",
        _ => "only local paths, file:/// and s3:// are supported",
    };
    Err(Error::Unsupported {
        path: path.into(),
        reason: reason.into(),
    })
}

/// A number that no other process picks: the standard hasher's keys come from the system.
pub(crate) fn nonce() -> u64 {
    RandomState::new().hash_one(())
}

/// What is at a path.
pub(crate) enum Node {
    Folder,
    File { len: u64, version: Version },
}

/// An entry of a folder, with its node if listing alone tells it. A link's is never told.
pub(crate) struct Child {
    pub name: OsString,
    pub node: Option<Node>,
}

/// Finding and reading input.
pub(crate) trait Inputs {
    /// The absolute path with no links in it, unless nothing can be there.
    fn resolve(&self, path: &Path) -> Result<Option<PathBuf>>;

    /// What is at `path`, and where it is if `path` is a link. A file is known to be readable.
    fn inspect(&self, path: &Path) -> Result<Option<(PathBuf, Node)>>;

    /// The entries of a folder in any order, or none if it is no folder.
    fn children(&self, folder: &Path) -> Result<Vec<Child>>;

    fn open(&self, file: &InputFile, offset: u64, expected_end: u64) -> Result<Box<dyn Source>>;
}

/// An open input.
pub(crate) trait Source: Send {
    /// Reads on, up to the listed length and only from the listed version.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize>;
}

/// Staging and publishing output. Every step can be repeated.
pub(crate) trait Outputs {
    fn prepare(
        &self,
        path: &Path,
        job: u64,
        overwrite: bool,
        inputs: &[InputFile],
    ) -> Result<Destination>;

    fn tie_to_process(&self, destination: &Destination) -> Result<Lock>;

    fn stage(&self, destination: &Destination, attempt: u64, name: &str) -> Result<Box<dyn Sink>>;

    /// Whether the output is there, and is this job's.
    fn is_published(&self, destination: &Destination) -> Result<bool>;

    /// Makes the winners the output. It may fail because another leader just did.
    fn commit(&self, destination: &Destination, winners: &[Part]) -> Result<()>;

    /// Makes a committed output durable, then removes what it can of the rest.
    fn settle(&self, destination: &Destination, winners: &[Part]) -> Result<()>;

    fn abort(&self, destination: &Destination) -> Result<()>;
}

/// A part being written. Dropped unfinished, it removes its data.
pub(crate) trait Sink: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    fn finish(&mut self) -> Result<Option<Upload>>;
}

/// Small objects that appear whole and never change.
pub(crate) trait Objects {
    /// Makes sure that objects can be created in `folder`, and gives its absolute path.
    fn make_folder(&self, folder: &Path) -> Result<PathBuf>;

    /// Keeps other processes of this machine from locking `folder`.
    fn lock(&self, folder: &Path) -> Result<Lock>;

    fn get(&self, path: &Path) -> Result<Option<Vec<u8>>>;

    /// Durably creates the object if it is absent, and tells whether it was.
    fn put_new(&self, path: &Path, bytes: &[u8]) -> Result<bool>;

    /// The names in `folder` that start with `prefix` and sort after `after`, in any order.
    fn names(&self, folder: &Path, prefix: &str, after: &str) -> Result<Vec<String>>;

    /// Deletes those of the objects that exist, in any order.
    fn delete(&self, paths: &[PathBuf]) -> Result<()>;

    /// Like `put_new`, but finding these very bytes there is success: it is the caller's own
    /// write, whose answer was lost.
    fn claim(&self, path: &Path, bytes: &[u8]) -> Result<bool> {
        Ok(self.put_new(path, bytes)? || self.get(path)?.is_some_and(|found| found == bytes))
    }
}
