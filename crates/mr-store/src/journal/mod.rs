//! A numbered, create-if-absent log.
//!
//! Two rules make it safe to delete records while a frozen leader may wake. The highest number is
//! never deleted, so a writer that finds a higher one than its own has been superseded. And a
//! reader starts from the highest and follows checksums back, so it never reaches a stray record.

mod blobs;
mod folder;
mod record;

use std::path::Path;

pub use blobs::{BlobId, Blobs};
use folder::Folder;
pub use record::{Entry, Record, RecordError};
use record::{Kind, Link};

use crate::store::nonce;
use crate::{Error, Lock, Result};

/// A durable log of opaque batches, in a folder or under an `s3://` prefix.
///
/// Whoever appended last leads. A standby follows with [`read_new`](Self::read_new) and takes over
/// by appending, after which the old leader's appends fail.
///
/// ```
/// use mr_store::{Entry, Error, Journal};
///
/// let state = tempfile::tempdir()?;
/// let (mut leader, _) = Journal::open(&state)?;
/// let (mut standby, _) = Journal::open(&state)?;
///
/// leader.append(b"a job")?;
/// assert_eq!(standby.read_new()?, [Entry::Batch(b"a job".to_vec())]);
///
/// standby.append(b"I lead now")?;
/// assert!(matches!(leader.append(b"a task"), Err(Error::Superseded { .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Journal {
    folder: Folder,
    /// Makes this writer's records differ from another's with the same contents.
    writer: u64,
    /// The last intact record that was read or written.
    last: Link,
    /// The last number known to be taken. It is past `last` if that record is torn.
    head: u64,
}

impl Journal {
    /// Keeps other processes of this machine from locking the journal at `path`, or fails with
    /// [`Error::Locked`]. It is for a job that should have no standby; opening does not need it.
    pub fn lock(path: impl AsRef<Path>) -> Result<Lock> {
        let folder = Folder::make(path.as_ref())?;
        folder.store.lock(&folder.path)
    }

    /// Opens or starts the journal at `path`, and gives its entries from the last snapshot on.
    ///
    /// A torn last record is ignored. Damage or a gap before it is an error, and so is a store that
    /// does not honour conditional writes.
    pub fn open(path: impl AsRef<Path>) -> Result<(Self, Vec<Entry>)> {
        let folder = Folder::make(path.as_ref())?;
        folder.check_conditional_writes()?;
        let mut journal = Self {
            folder,
            writer: nonce(),
            last: Link::default(),
            head: 0,
        };
        let entries = journal.read_new()?;
        Ok((journal, entries))
    }

    /// The entries that others have appended since this journal last read or wrote. Only the first
    /// can be a snapshot. With nothing new, it costs one listing.
    ///
    /// A leader must not call this: its next append would succeed, though another had taken over.
    pub fn read_new(&mut self) -> Result<Vec<Entry>> {
        let mut failure = None;
        loop {
            let head = self
                .folder
                .numbers(self.head + 1)?
                .pop()
                .unwrap_or(self.head);
            match failure {
                Some((failed_at, error)) if failed_at == head => return Err(error),
                _ if head == self.head => return Ok(Vec::new()),
                _ => {}
            }
            match self.read_up_to(head) {
                // A compaction may be deleting these records. If so, there is a newer head.
                Err(error @ Error::Journal { .. }) => failure = Some((head, error)),
                other => return other,
            }
        }
    }

    /// Appends a batch, which is durable once this returns.
    ///
    /// [`Error::Superseded`] means that another writer leads. It may or may not have read this
    /// batch first. After any other error, call this again with the same batch.
    ///
    /// Each call lists a local folder, so [`compact`](Self::compact) every thousand batches or so.
    pub fn append(&mut self, batch: &[u8]) -> Result<()> {
        self.write(Kind::Batch, batch)
    }

    /// Appends a snapshot that replaces all earlier entries, and deletes those. It fails as
    /// [`append`](Self::append) does.
    pub fn compact(&mut self, snapshot: &[u8]) -> Result<()> {
        self.write(Kind::Snapshot, snapshot)?;
        self.folder.delete_before(self.head)
    }

    /// Deletes the journal and its blobs, but neither the folder nor anything else in it. Cut
    /// short, it leaves a journal that is whole or empty.
    pub fn remove(mut self) -> Result<()> {
        self.write(Kind::End, &[])?;
        self.blobs().delete_all()?;
        self.folder.delete_probes()?;
        self.folder.delete_before(self.head)?;
        self.folder.delete_before(self.head + 1)
    }

    /// The blobs beside this journal, as a handle that other threads can use.
    pub fn blobs(&self) -> Blobs {
        Blobs(self.folder.clone())
    }

    fn read_up_to(&mut self, head: u64) -> Result<Vec<Entry>> {
        let mut record = match self.folder.read(head) {
            Err(
                torn @ Error::Journal {
                    problem: RecordError::Damaged,
                    ..
                },
            ) => {
                if head == self.head + 1 {
                    self.head = head;
                    return Ok(Vec::new());
                }
                // With nothing before it, it was a snapshot that had been written whole.
                match self.folder.read(head - 1) {
                    Err(Error::Journal {
                        problem: RecordError::Missing,
                        ..
                    }) => return Err(torn),
                    other => other?,
                }
            }
            other => other?,
        };
        let last = record.link;
        let mut entries = Vec::new();
        loop {
            let Record { parent, entry, .. } = record;
            let is_first = !matches!(entry, Some(Entry::Batch(_))) || parent == self.last;
            entries.extend(entry);
            if is_first {
                break;
            }
            record = self.folder.read(parent.number)?;
            if record.link != parent {
                return Err(self.folder.unusable(parent.number, RecordError::Damaged));
            }
        }
        entries.reverse();
        (self.last, self.head) = (last, head);
        Ok(entries)
    }

    fn write(&mut self, kind: Kind, payload: &[u8]) -> Result<()> {
        let number = self.head + 1;
        let path = self.folder.record_path(number);
        let (link, bytes) = record::encode(number, self.writer, self.last, kind, payload);
        let claimed = self.folder.store.claim(&path, &bytes);

        // The number may have been free only because a later compaction or a removal deleted it.
        let numbers = self.folder.numbers(self.head)?;
        let is_overtaken = numbers.last().is_some_and(|&highest| highest > number);
        let is_orphan = self.head > 0 && numbers.first() != Some(&self.head);
        if is_orphan && matches!(claimed, Ok(true)) {
            // Left in a removed journal, it would look like a gap.
            let _ = self.folder.store.delete(&[path]);
        }
        if is_overtaken || is_orphan || !claimed? {
            return Err(Error::Superseded {
                path: self.folder.path.clone(),
            });
        }
        (self.last, self.head) = (link, number);
        Ok(())
    }
}
