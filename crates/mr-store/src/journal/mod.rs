//! A numbered, create-if-absent log.
//!
//! Two rules make it safe to delete records while a frozen leader may wake. The highest number is
//! never deleted, so a writer that finds a higher one than its own has been superseded. And a
//! reader starts from the highest and follows checksums back, so it never reaches a stray record.

mod blobs;
mod folder;
mod names;
mod record;
mod retry;

use std::path::Path;

pub use blobs::{BlobId, Blobs};
use folder::JournalFolder;
pub(crate) use names::{is_in, is_own_name};
use record::{Kind, RecordId};
pub use record::{Record, RecordData};
use retry::with_retries;

use crate::process_folder::nonce;
use crate::{Error, Lock, RecordError, Result};

/// A durable log of opaque batches, in a folder or under an `s3://` prefix.
///
/// Whoever appended last leads. A standby follows with [`read_new`](Self::read_new) and takes over
/// by appending, after which the old leader's appends fail.
///
/// ```
/// use mr_store::{RecordData, Error, Journal};
///
/// let state = tempfile::tempdir()?;
/// let (mut leader, _) = Journal::open(&state)?;
/// let (mut standby, _) = Journal::open(&state)?;
///
/// leader.append(b"a job")?;
/// assert_eq!(standby.read_new()?, [RecordData::Batch(b"a job".to_vec())]);
///
/// standby.append(b"I lead now")?;
/// assert!(matches!(leader.append(b"a task"), Err(Error::Superseded { .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Journal {
    folder: JournalFolder,
    /// Makes this writer's records differ from another's with the same contents.
    writer: u64,
    /// The last intact record that was read or written.
    last: RecordId,
    /// The last number known to be taken. It is past `last` if that record is torn.
    head: u64,
    is_leader_idle: bool,
}

impl Journal {
    /// Keeps other processes of this machine from locking the journal at `path`, or fails with
    /// [`Error::Locked`]. It is for a job that should have no standby; opening does not need it.
    pub fn lock(path: impl AsRef<Path>) -> Result<Lock> {
        let folder = JournalFolder::make(path.as_ref())?;
        folder.store.lock(&folder.path)
    }

    /// Opens or starts the journal at `path`, and gives the data of its records from the last snapshot on.
    ///
    /// A torn last record is ignored. Damage or a gap before it is an error, and so is a store that
    /// does not honour conditional writes.
    pub fn open(path: impl AsRef<Path>) -> Result<(Self, Vec<RecordData>)> {
        let folder = JournalFolder::make(path.as_ref())?;
        folder.check_conditional_writes()?;
        let mut journal = Self {
            folder,
            writer: nonce(),
            last: RecordId::default(),
            head: 0,
            is_leader_idle: false,
        };
        let found = journal.read_new()?;
        Ok((journal, found))
    }

    /// The data that others have appended since this journal last read or wrote. Only the first
    /// record can be a snapshot. With nothing new, it costs one listing.
    ///
    /// A leader must not call this: its next append would succeed, though another had taken over.
    pub fn read_new(&mut self) -> Result<Vec<RecordData>> {
        let mut head = self.find_head()?;
        while head != self.head {
            match self.read_up_to(head) {
                Err(error @ Error::Journal { .. }) => {
                    // A compaction may be deleting these records. If so, there is a newer head.
                    let newer = self.find_head()?;
                    if newer == head {
                        return Err(error);
                    }
                    head = newer;
                }
                other => return other,
            }
        }
        Ok(Vec::new())
    }

    /// Appends a batch, which is durable once this returns. It must not be empty.
    ///
    /// [`Error::Superseded`] means that another writer leads. It may or may not have read this
    /// batch first. A fault that may pass is retried for a minute or more, whether or not the write
    /// took effect. After any other error, call this again with the same batch.
    ///
    /// Each call lists a local folder, so [`compact`](Self::compact) every thousand batches or so.
    pub fn append(&mut self, batch: &[u8]) -> Result<()> {
        self.write(Kind::Batch, batch)
    }

    /// Appends a record without data, which says that the leader lives but has nothing to do.
    pub fn append_idle(&mut self) -> Result<()> {
        self.write(Kind::Batch, &[])
    }

    /// Whether the last record that was read or written came from [`append_idle`](Self::append_idle).
    pub fn is_leader_idle(&self) -> bool {
        self.is_leader_idle
    }

    /// The number of the last record that was read or written.
    pub fn head(&self) -> u64 {
        self.head
    }

    /// Whether the journal is in a folder, and not on object storage.
    pub fn is_local(&self) -> bool {
        self.folder.path.is_absolute()
    }

    /// Appends a snapshot that replaces all earlier records, and deletes those. It fails as
    /// [`append`](Self::append) does.
    pub fn compact(&mut self, snapshot: &[u8]) -> Result<()> {
        self.write(Kind::Snapshot, snapshot)?;
        with_retries(|| self.folder.delete_records_before(self.head))
    }

    /// Deletes the journal and its blobs, but neither the folder nor anything else in it. Cut
    /// short, it leaves a journal that is whole or empty.
    pub fn remove(mut self) -> Result<()> {
        self.write(Kind::End, &[])?;
        with_retries(|| {
            self.folder.delete_all(names::BLOB)?;
            self.folder.delete_all(names::PROBE)?;
            // The record that ends the journal goes last.
            self.folder.delete_records_before(self.head)?;
            self.folder.delete_records_before(self.head + 1)
        })
    }

    /// The blobs beside this journal, as a handle that other threads can use.
    pub fn blobs(&self) -> Blobs {
        Blobs(self.folder.clone())
    }

    fn find_head(&self) -> Result<u64> {
        let newer = self.folder.numbers(self.head + 1)?;
        Ok(newer.last().copied().unwrap_or(self.head))
    }

    fn read_up_to(&mut self, head: u64) -> Result<Vec<RecordData>> {
        let Some(mut record) = self.read_last_intact(head)? else {
            self.head = head;
            return Ok(Vec::new());
        };
        let last = record.id;
        let is_leader_idle = record.data.as_ref().is_some_and(is_idle);
        let mut found = Vec::new();
        loop {
            let Record { parent, data, .. } = record;
            let is_first = !matches!(data, Some(RecordData::Batch(_))) || parent == self.last;
            found.extend(data.filter(|data| !is_idle(data)));
            if is_first {
                break;
            }
            record = self.folder.read(parent.number)?;
            if record.id != parent {
                return Err(self.folder.unusable(parent.number, RecordError::Damaged));
            }
        }
        found.reverse();
        self.last = last;
        self.head = head;
        self.is_leader_idle = is_leader_idle;
        Ok(found)
    }

    /// The record `head` or, if that is torn, the one before it, unless that has been read already.
    fn read_last_intact(&self, head: u64) -> Result<Option<Record>> {
        let newest = self.folder.read(head);
        if problem_of(&newest) != Some(RecordError::Damaged) {
            return newest.map(Some);
        }
        if head == self.head + 1 {
            return Ok(None);
        }
        let before = self.folder.read(head - 1);
        // With nothing before it, the damaged record was a snapshot that had been written whole.
        if problem_of(&before) == Some(RecordError::Missing) {
            return newest.map(Some);
        }
        before.map(Some)
    }

    fn write(&mut self, kind: Kind, payload: &[u8]) -> Result<()> {
        let number = self.head + 1;
        let (id, bytes) = record::encode(number, self.writer, self.last, kind, payload);
        with_retries(|| self.claim(number, &bytes))?;
        self.last = id;
        self.head = number;
        self.is_leader_idle = payload.is_empty();
        Ok(())
    }

    /// Makes `bytes` the record `number`, unless another writer leads. It can be repeated.
    fn claim(&self, number: u64, bytes: &[u8]) -> Result<()> {
        let path = self.folder.record_path(number);
        let claimed = self.folder.store.claim(&path, bytes);

        // The number may have been free only because a later compaction or a removal deleted it.
        let numbers = self.folder.numbers(self.head)?;
        let is_overtaken = numbers.last().is_some_and(|&highest| highest > number);
        let is_orphan = self.head > 0 && numbers.first() != Some(&self.head);
        if is_orphan && matches!(claimed, Ok(true)) {
            // Left in a removed journal, the record would look like one after a gap.
            let _ = self.folder.store.delete(&[path]);
        }
        if is_overtaken || is_orphan || !claimed? {
            return Err(Error::Superseded {
                path: self.folder.path.clone(),
            });
        }
        Ok(())
    }
}

fn is_idle(data: &RecordData) -> bool {
    matches!(data, RecordData::Batch(bytes) if bytes.is_empty())
}

fn problem_of(read: &Result<Record>) -> Option<RecordError> {
    match read {
        Err(Error::Journal { problem, .. }) => Some(*problem),
        _ => None,
    }
}
