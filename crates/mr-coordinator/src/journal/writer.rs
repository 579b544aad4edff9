//! Writes the leader's entries in batches, and stores the files that its jobs need.

use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use bytes::Bytes;
use mr_core::Entry;
use mr_protocol::blocking;
use mr_store::{BlobId, Journal};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::batch::JournalBatch;
use super::election::{IDLE_KEEP_ALIVE, KEEP_ALIVE};
use super::{State, track_open_jobs};

/// A journal is compacted after this many batches.
const BATCHES_PER_SNAPSHOT: usize = 500;

/// Something for the journal, in order.
pub(crate) enum Write {
    Entry(u64, Entry),
    Snapshot(Vec<Entry>),
    Put(BlobId, Bytes),
    Delete(BlobId),
}

/// What a batch came to.
pub(crate) struct WrittenBatch {
    /// The last entry in it.
    pub(crate) sequence: Option<u64>,
    pub(crate) wants_snapshot: bool,
}

impl State {
    /// Writes all that is queued as one batch, again and again, until the queue closes or a write fails.
    pub(crate) async fn write(
        mut self,
        mut queue: mpsc::UnboundedReceiver<Write>,
        may_have_standbys: bool,
        written: mpsc::UnboundedSender<Result<WrittenBatch, mr_store::Error>>,
    ) {
        let keep_alive_interval = if may_have_standbys {
            KEEP_ALIVE
        } else {
            Duration::MAX
        };
        let mut batches_since_snapshot = 0;
        loop {
            let next_due = if self.journal.is_leader_idle() {
                keep_alive_interval.max(IDLE_KEEP_ALIVE)
            } else {
                keep_alive_interval
            };
            let mut writes = Vec::new();
            if timeout(next_due, queue.recv_many(&mut writes, usize::MAX)).await == Ok(0) {
                return;
            }
            batches_since_snapshot += 1;
            for write in &writes {
                match write {
                    Write::Entry(_, entry) => track_open_jobs(&mut self.open_jobs, entry),
                    Write::Snapshot(_) => batches_since_snapshot = 0,
                    Write::Put(..) | Write::Delete(_) => {}
                }
            }
            let is_idle =
                writes.is_empty() && self.open_jobs.is_empty() && !self.journal.is_local();
            let result;
            (self, result) = blocking(move || {
                let result = if is_idle {
                    self.journal.append_idle().map(|()| None)
                } else {
                    commit(&mut self.journal, writes, keep_alive_interval)
                };
                (self, result)
            })
            .await;
            let has_failed = result.is_err();
            let result = result.map(|sequence| WrittenBatch {
                sequence,
                wants_snapshot: batches_since_snapshot == BATCHES_PER_SNAPSHOT,
            });
            if written.send(result).is_err() || has_failed {
                return;
            }
        }
    }
}

/// Writes one batch, and returns the sequence number of its last entry.
fn commit(
    journal: &mut Journal,
    writes: Vec<Write>,
    keep_alive_interval: Duration,
) -> mr_store::Result<Option<u64>> {
    let mut batch = JournalBatch::default();
    let mut sequence = None;
    let mut is_snapshot = false;
    let mut new = Vec::new();
    let mut unused = Vec::new();
    for write in writes {
        match write {
            Write::Entry(number, entry) => {
                batch.entries.push(entry);
                sequence = Some(number);
            }
            Write::Snapshot(snapshot) => {
                batch.entries = snapshot;
                is_snapshot = true;
            }
            Write::Put(id, blob) => {
                new.push(blob);
                unused.retain(|&unused| unused != id);
            }
            Write::Delete(blob) => unused.push(blob),
        }
    }
    let blobs = journal.blobs();
    keeping_alive(journal, keep_alive_interval, new, |blob| {
        blobs.put(&blob).map(drop)
    })?;
    let bytes = batch.encode();
    if is_snapshot {
        journal.compact(&bytes)?
    } else {
        journal.append(&bytes)?
    }
    // The append proved that this coordinator still leads, so no newer job can rely on these.
    keeping_alive(journal, keep_alive_interval, unused, |id| blobs.delete(id))?;
    Ok(sequence)
}

/// Does slow work on each item, such as storing a program, without passing for dead meanwhile.
fn keeping_alive<T: Send>(
    journal: &mut Journal,
    keep_alive_interval: Duration,
    items: Vec<T>,
    work: impl FnMut(T) -> mr_store::Result<()> + Send,
) -> mr_store::Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    let (running, ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let working = scope.spawn(move || {
            let _running = running;
            items.into_iter().try_for_each(work)
        });
        while ended.recv_timeout(keep_alive_interval) == Err(RecvTimeoutError::Timeout) {
            journal.append(&JournalBatch::default().encode())?;
        }
        working
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use super::super::election::JournalObservation;
    use super::*;

    #[test]
    fn a_standby_hears_a_leader_that_stores_many_files_though_each_is_quick() {
        let folder = tempfile::tempdir().unwrap();
        let [mut leader, mut standby] = [(); 2].map(|()| State::open(folder.path()).unwrap());
        let mut has_heard = false;
        let listen = |()| {
            has_heard = has_heard || standby.poll().unwrap() == JournalObservation::LeaderWrote;
            Ok(())
        };
        keeping_alive(
            &mut leader.journal,
            Duration::from_millis(20),
            vec![(); 2_000_000],
            listen,
        )
        .unwrap();
        assert!(has_heard);
    }
}
