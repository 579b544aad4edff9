//! The scheduler's entries in a journal: reading them back, standing by, and writing in batches.
//!
//! A batch is its format, 1, a list of entries, and perhaps a reserved job id, all in postcard. A leader with nothing to
//! write appends an empty batch each second, which is how a standby knows that it lives. On object
//! storage each request costs money, so there a leader without jobs says that it is idle, and then
//! both it and its standbys wait longer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use bytes::Bytes;
use mr_core::{Entry, JobId};
use mr_protocol::JobSpec;
use mr_store::{BlobId, Journal};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::{Error, blocking};

const FORMAT: u8 = 1;
const KEEP_ALIVE: Duration = Duration::from_secs(1);
const IDLE_KEEP_ALIVE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);
/// A standby takes over after this many polls find nothing new.
const QUIET_POLLS: u32 = 16;
/// A journal is compacted after this many batches.
const BATCHES: usize = 500;

/// An open journal, and what it held.
pub struct State {
    path: PathBuf,
    journal: Journal,
    pub(crate) entries: Vec<Entry>,
    reserved: Option<JobId>,
    /// The jobs that were submitted and have not ended.
    running: BTreeSet<JobId>,
    is_new: bool,
}

/// What a standby learns from one look at the journal.
#[derive(Debug, PartialEq, Eq)]
enum Observation {
    LeaderWrote,
    Nothing,
    /// This coordinator has appended, and so leads.
    Elected,
}

/// Something for the journal, in order.
pub(crate) enum Write {
    Entry(u64, Entry),
    Snapshot(Vec<Entry>),
    Put(BlobId, Bytes),
    Delete(BlobId),
}

/// What a batch came to.
pub(crate) struct Written {
    /// The last entry in it.
    pub(crate) sequence: Option<u64>,
    pub(crate) wants_snapshot: bool,
}

impl State {
    /// Opens or starts the journal in a folder or under an `s3://` prefix. It blocks.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (journal, stored) = Journal::open(path)?;
        let mut state = Self {
            path: path.to_owned(),
            journal,
            entries: Vec::new(),
            reserved: None,
            running: BTreeSet::new(),
            is_new: stored.is_empty(),
        };
        state.replay(stored)?;
        Ok(state)
    }

    /// The last job that was submitted, unless it failed.
    pub fn last_job(&self) -> Option<JobSpec> {
        let mut failed: Vec<JobId> = Vec::new();
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Submitted { plan, .. } if !failed.contains(&plan.id) => JobSpec::decode(plan),
            Entry::Ended {
                job,
                outcome: Err(_),
                ..
            } => {
                failed.push(*job);
                None
            }
            _ => None,
        })
    }

    /// An id for a new job, made durable before its output is staged. So a run that is killed before
    /// it submits gets the same id again, and finds its staging. It blocks.
    pub fn reserve_id(&mut self) -> Result<JobId, Error> {
        let is_unused = |id: &JobId| {
            !self
                .entries
                .iter()
                .any(|entry| matches!(entry, Entry::Ended { job, .. } if job == id))
        };
        if let Some(id) = self.reserved.filter(is_unused) {
            return Ok(id);
        }
        let id = JobId(fastrand::u64(..));
        Ok(self.journal.append(&encode(&[], Some(id))).map(|()| id)?)
    }

    /// Deletes the journal at `path`, and nothing else there. It blocks.
    pub fn remove(path: &Path) -> Result<(), Error> {
        Ok(Journal::open(path)?.0.remove()?)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn blobs(&self) -> mr_store::Blobs {
        self.journal.blobs()
    }

    fn replay(&mut self, stored: Vec<mr_store::Entry>) -> Result<(), Error> {
        for record in stored {
            if let mr_store::Entry::Snapshot(_) = record {
                self.entries.clear();
                self.running.clear();
            }
            let (mr_store::Entry::Snapshot(bytes) | mr_store::Entry::Batch(bytes)) = record;
            let readable = |entry: &Entry| !matches!(entry, Entry::Submitted { plan, .. } if JobSpec::decode(plan).is_none());
            match postcard::from_bytes::<(u8, Vec<Entry>, Option<JobId>)>(&bytes) {
                Ok((FORMAT, entries, reserved)) if entries.iter().all(readable) => {
                    for entry in &entries {
                        self.track_running(entry);
                    }
                    self.entries.extend(entries);
                    self.reserved = reserved.or(self.reserved);
                }
                _ => return Err(Error::Newer(self.path.clone())),
            }
        }
        Ok(())
    }

    fn track_running(&mut self, entry: &Entry) {
        match entry {
            Entry::Submitted { plan, .. } => self.running.insert(plan.id),
            Entry::Ended { job, .. } => self.running.remove(job),
            _ => return,
        };
    }

    /// Follows the journal until its leader falls quiet and this coordinator is the first to append.
    pub(crate) async fn stand_by(mut self) -> Result<Self, Error> {
        let mut quiet_polls = if self.is_new { QUIET_POLLS } else { 0 };
        let mut has_said = false;
        // The last idle record after which this standby has waited.
        let mut waited_after = 0;
        loop {
            let observation;
            (self, observation) = blocking(move || {
                let observation = if quiet_polls < QUIET_POLLS {
                    self.poll()
                } else {
                    self.take_over()
                };
                (self, observation)
            })
            .await;
            match observation {
                Ok(Observation::Elected) => return Ok(self),
                Ok(Observation::Nothing) => quiet_polls += 1,
                Ok(Observation::LeaderWrote) => {
                    quiet_polls = 0;
                    if !has_said {
                        tracing::info!("standing by: another coordinator leads");
                        has_said = true;
                    }
                }
                Err(Error::Store(error)) if error.is_retryable() => tracing::warn!("{error}"),
                Err(error) => return Err(error),
            }
            // An idle leader's silence starts to count only when its next record is due.
            if self.journal.is_leader_idle() && self.journal.head() != waited_after {
                waited_after = self.journal.head();
                sleep(IDLE_KEEP_ALIVE).await;
            }
            sleep(POLL).await;
        }
    }

    fn poll(&mut self) -> Result<Observation, Error> {
        let head = self.journal.head();
        let new = self.journal.read_new()?;
        self.replay(new)?;
        if self.journal.head() == head {
            return Ok(Observation::Nothing);
        }
        Ok(Observation::LeaderWrote)
    }

    fn take_over(&mut self) -> Result<Observation, Error> {
        match self.journal.append(&encode(&[], None)) {
            Ok(()) => Ok(Observation::Elected),
            Err(mr_store::Error::Superseded { .. }) => Ok(Observation::LeaderWrote),
            Err(error) => Err(error.into()),
        }
    }

    /// Writes all that is queued as one batch, again and again, until the queue closes or a write fails.
    pub(crate) async fn write(
        mut self,
        mut queue: mpsc::UnboundedReceiver<Write>,
        keep_alive: bool,
        written: mpsc::UnboundedSender<Result<Written, mr_store::Error>>,
    ) {
        let keep_alive = if keep_alive {
            KEEP_ALIVE
        } else {
            Duration::MAX
        };
        let mut batches_since_snapshot = 0;
        loop {
            let next_due = if self.journal.is_leader_idle() {
                keep_alive.max(IDLE_KEEP_ALIVE)
            } else {
                keep_alive
            };
            let mut writes = Vec::new();
            if timeout(next_due, queue.recv_many(&mut writes, usize::MAX)).await == Ok(0) {
                return;
            }
            batches_since_snapshot += 1;
            for write in &writes {
                match write {
                    Write::Entry(_, entry) => self.track_running(entry),
                    Write::Snapshot(_) => batches_since_snapshot = 0,
                    Write::Put(..) | Write::Delete(_) => {}
                }
            }
            let is_idle = writes.is_empty() && self.running.is_empty() && !self.journal.is_local();
            let result;
            (self, result) = blocking(move || {
                let result = if is_idle {
                    self.journal.append_idle().map(|()| None)
                } else {
                    commit(&mut self.journal, writes, keep_alive)
                };
                (self, result)
            })
            .await;
            let has_failed = result.is_err();
            let result = result.map(|sequence| Written {
                sequence,
                wants_snapshot: batches_since_snapshot == BATCHES,
            });
            if written.send(result).is_err() || has_failed {
                return;
            }
        }
    }
}

fn encode(entries: &[Entry], reserved: Option<JobId>) -> Vec<u8> {
    postcard::to_stdvec(&(FORMAT, entries, reserved)).expect("entries are plain data")
}

fn commit(
    journal: &mut Journal,
    writes: Vec<Write>,
    patience: Duration,
) -> mr_store::Result<Option<u64>> {
    let (mut entries, mut sequence, mut is_snapshot) = (Vec::new(), None, false);
    let (blobs, mut new, mut unused) = (journal.blobs(), Vec::new(), Vec::new());
    for write in writes {
        match write {
            Write::Entry(number, entry) => {
                entries.push(entry);
                sequence = Some(number);
            }
            Write::Snapshot(snapshot) => (entries, is_snapshot) = (snapshot, true),
            Write::Put(id, blob) => {
                new.push(blob);
                unused.retain(|&unused| unused != id);
            }
            Write::Delete(blob) => unused.push(blob),
        }
    }
    keeping_alive(journal, patience, new, |blob| blobs.put(&blob).map(drop))?;
    let bytes = encode(&entries, None);
    if is_snapshot {
        journal.compact(&bytes)?
    } else {
        journal.append(&bytes)?
    }
    // The append proved that this coordinator still leads, so no newer job can rely on these.
    keeping_alive(journal, patience, unused, |id| blobs.delete(id))?;
    Ok(sequence)
}

/// Does slow work on each item, such as storing a program, without passing for dead meanwhile.
fn keeping_alive<T: Send>(
    journal: &mut Journal,
    patience: Duration,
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
        while ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
            journal.append(&encode(&[], None))?;
        }
        working
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use mr_core::{Config, Phase, Scheduler};

    use super::*;

    #[test]
    fn a_standby_hears_a_leader_that_stores_many_files_though_each_is_quick() {
        let folder = tempfile::tempdir().unwrap();
        let [mut leader, mut standby] = [(); 2].map(|()| State::open(folder.path()).unwrap());
        let mut has_heard = false;
        let listen = |()| {
            has_heard = has_heard || standby.poll().unwrap() == Observation::LeaderWrote;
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

    /// `stored/journal-1` is what a job left that was killed after its maps. Never write it anew.
    #[test]
    fn a_journal_of_the_first_format_opens_whole() {
        let copy = tempfile::tempdir().unwrap();
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/stored/journal-1"))
            .unwrap()
            .flatten()
        {
            std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
        }
        let state = State::open(copy.path()).unwrap();
        let spec = state.last_job().unwrap();
        assert_eq!(
            (
                spec.code.name.as_str(),
                spec.reducers,
                spec.describe_split(1)
            ),
            ("stream", 3, "two.txt".into())
        );
        assert_eq!(
            spec.naming.compression.map(|it| it.extension()),
            Some(".gz")
        );
        assert_eq!(
            state.blobs().get(spec.side_files[0].blob).unwrap(),
            b"#!/bin/sh\ncat\n"
        );
        let job = Scheduler::recover(Config::default(), state.entries)
            .job_status(spec.id)
            .unwrap();
        assert_eq!(
            (job.phase, job.counters["mr.records_in"]),
            (Phase::Reduce, 2)
        );
    }
}
