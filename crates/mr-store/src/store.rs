//! What differs between files and object storage. The rest of the crate is written once, on this.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::destination::{TICKET, Ticket};
use crate::error::Context;
use crate::part::Upload;
use crate::{Destination, Error, InputFile, InputList, Lock, Part, Result, Version};

/// A kind of storage.
pub(crate) trait Store: InputStore + OutputStore + Objects + Sync {
    /// Whether this process has reason to believe that it can reach `path`.
    fn is_set_up_for(&self, path: &Path) -> bool;
}

/// The entries of a folder, sorted by name.
pub(crate) type Children = Arc<Vec<Child>>;

/// An entry of a folder.
pub(crate) struct Child {
    pub name: OsString,
    pub known: Known,
}

pub(crate) fn sorted(mut children: Vec<Child>) -> Children {
    children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Arc::new(children)
}

/// What is known of a path before it is inspected, because its folder's listing told it.
#[derive(Clone)]
pub(crate) enum Known {
    Nothing,
    /// It is a regular file, and no link.
    IsFile,
    Everything(Node),
}

/// What is at a path.
#[derive(Clone)]
pub(crate) enum Node {
    /// A folder, with its entries if they have been listed already.
    Folder(Option<Children>),
    File {
        len: u64,
        version: Version,
    },
}

/// What was found at a path.
pub(crate) struct Found {
    /// The path itself or, if that is a link, where it leads.
    pub location: PathBuf,
    pub node: Node,
}

/// How much of a folder the caller of [`InputStore::children`] will visit.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "s3"), allow(dead_code))]
pub(crate) enum Wanted<'a> {
    /// Its entries, and perhaps what is below a few of them.
    Entries,
    /// The entries whose names start so, and all that is below them. Others may be left out.
    Trees { name_prefix: &'a str },
}

/// Finding and reading input.
pub(crate) trait InputStore {
    /// The absolute path with no links in it, unless nothing can be there.
    fn resolve(&self, path: &Path) -> Result<Option<PathBuf>>;

    /// What is at `path`. A file that this finds is readable.
    fn inspect(&self, path: PathBuf, known: Known) -> Result<Option<Found>>;

    /// The entries of a folder, or none if it is no folder.
    fn children(&self, folder: &Path, wanted: Wanted) -> Result<Children>;

    /// Fails unless the listed bytes of the file can be read.
    fn check_unchanged(&self, file: &InputFile) -> Result<()>;

    fn open(
        &self,
        file: &InputFile,
        offset: u64,
        expected_end: u64,
    ) -> Result<Box<dyn InputSource>>;
}

/// An open input.
pub(crate) trait InputSource: Send {
    /// Reads on, up to the listed length and only from the listed version.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize>;
}

/// How long a job's staged output is kept if the job never ends.
#[derive(Clone, Copy)]
pub(crate) enum Lifetime {
    /// For ever, so that the job with this id can be resumed.
    Job(u64),
    /// As long as this process lives.
    Process,
}

/// Staging and publishing output. Every step can be repeated.
pub(crate) trait OutputStore {
    /// Checks the output's folder and makes its staging. The lock shows that the process lives.
    fn prepare(
        &self,
        path: &Path,
        lifetime: Lifetime,
        overwrite: bool,
        inputs: &InputList,
    ) -> Result<(Destination, Lock)>;

    fn stage(
        &self,
        destination: &Destination,
        attempt: u64,
        name: &str,
    ) -> Result<Box<dyn PartSink>>;

    /// Whether the output is there, and is this job's.
    fn is_published(&self, destination: &Destination) -> Result<bool>;

    /// Makes the winners the output. It may fail because another leader just did. A failure loses
    /// nothing that is staged.
    fn commit(&self, destination: &Destination, winners: &[Part]) -> Result<()>;

    /// Makes a committed output durable, then removes what it can of the rest.
    fn settle(&self, destination: &Destination, winners: &[Part]) -> Result<()>;

    fn abort(&self, destination: &Destination) -> Result<()>;
}

/// A part being written. Dropped unfinished, it removes its data.
pub(crate) trait PartSink: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// Makes the data durable. Object storage gives the upload that publishing has to complete.
    fn finish(&mut self) -> Result<Option<Upload>>;
}

/// Who may read a new local file. On object storage the bucket's policy decides.
#[derive(Clone, Copy)]
pub(crate) enum Readers {
    Owner,
    AnyoneInItsFolder,
}

/// How the name of a local object ends until it is whole. It starts with the final name.
pub(crate) const DRAFT_SUFFIX: &str = ".draft";

/// Objects that appear whole and never change.
pub(crate) trait Objects {
    /// Makes sure that objects can be created in `folder`, and gives its absolute path.
    fn make_folder(&self, folder: &Path) -> Result<PathBuf>;

    /// Keeps other processes of this machine from locking `folder`.
    fn lock(&self, folder: &Path) -> Result<Lock>;

    fn get(&self, path: &Path) -> Result<Option<Vec<u8>>>;

    /// Durably creates the object if it is absent, and tells whether it was.
    fn put_new(&self, path: &Path, bytes: &[u8], readers: Readers) -> Result<bool>;

    /// Durably stores a private object of any size. If it is there already, it has these bytes.
    fn put_blob(&self, path: &Path, bytes: &[u8]) -> Result<()>;

    /// The names in `folder` that start with `prefix` and sort after `after`, in any order.
    fn names(&self, folder: &Path, prefix: &str, after: &str) -> Result<Vec<String>>;

    /// Deletes those of the objects that exist, in any order.
    fn delete(&self, paths: &[PathBuf]) -> Result<()>;

    /// Like `put_new`, but finding these very bytes there is success: it is the caller's own
    /// write, whose answer was lost.
    fn claim(&self, path: &Path, bytes: &[u8]) -> Result<bool> {
        Ok(self.put_new(path, bytes, Readers::Owner)?
            || self.get(path)?.is_some_and(|found| found == bytes))
    }

    fn load_ticket(&self, staging: &Path) -> Result<Option<Ticket>> {
        let path = staging.join(TICKET);
        let Some(bytes) = self.get(&path)? else {
            return Ok(None);
        };
        let ticket = postcard::from_bytes(&bytes).map_err(io::Error::other);
        Ok(Some(ticket.context("read", &path)?))
    }

    /// Stages this ticket unless there is one, and gives the one that counts.
    fn stage_ticket(&self, staging: &Path, ticket: &Ticket) -> Result<Ticket> {
        let bytes = postcard::to_stdvec(ticket).expect("integers always serialize");
        self.put_new(&staging.join(TICKET), &bytes, Readers::AnyoneInItsFolder)?;
        self.load_ticket(staging)?
            .ok_or_else(|| Error::StagingGone {
                path: staging.into(),
            })
    }
}
