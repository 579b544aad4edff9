//! The scheduler's entries in a journal: reading them back, standing by, and writing in batches.

mod batch;
mod election;
mod format1;
mod writer;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mr_core::journal::SubmittedRecord;
use mr_core::{Config, Entry, JobId, JobStatus, Scheduler};
use mr_protocol::JobSpec;
use mr_store::{Journal, RecordData};

pub(crate) use writer::{Write, WrittenBatch};

use crate::error::Error;
use batch::JournalBatch;

/// An open journal, and what it held.
pub struct State {
    path: PathBuf,
    journal: Journal,
    entries: Vec<Entry>,
    /// The entries that 0.1.0 wrote, from which the first of `entries` were migrated.
    old_entries: Vec<mr_core::journal::format1::Entry>,
    reserved: Option<JobId>,
    /// The jobs that were submitted and have not ended.
    open_jobs: BTreeSet<JobId>,
    is_new: bool,
}

/// The job that an earlier run left in a journal.
pub struct EarlierJob {
    /// What it is.
    pub spec: JobSpec,
    /// How far it came.
    pub status: JobStatus,
}

impl State {
    /// Opens or starts the journal in a folder or under an `s3://` prefix. It blocks.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let (journal, stored) = Journal::open(path)?;
        let mut state = Self {
            path: path.to_owned(),
            journal,
            entries: Vec::new(),
            old_entries: Vec::new(),
            reserved: None,
            open_jobs: BTreeSet::new(),
            is_new: stored.is_empty(),
        };
        state.replay(stored)?;
        Ok(state)
    }

    /// Whether a standing coordinator has written here. The journal of a run holds one job, which
    /// is resumable, though version 0.1.0 did not write that down.
    pub fn is_of_a_cluster(&self) -> bool {
        let mut jobs = BTreeSet::new();
        for entry in &self.entries {
            match entry {
                Entry::Submitted(record) => {
                    if self.old_entries.is_empty() && !record.clone().into_plan().resumable {
                        return true;
                    }
                    jobs.insert(record.job);
                }
                Entry::Ended(record) => {
                    jobs.insert(record.job);
                }
                _ => {}
            }
        }
        // A run reserves its id before its coordinator writes anything.
        jobs.len() > 1 || self.reserved.is_none() && jobs.is_empty() && !self.entries.is_empty()
    }

    /// The last job that was submitted, unless it has failed for good.
    pub fn last_job(&self) -> Option<EarlierJob> {
        let last = self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Submitted(record) => Some(record),
            _ => None,
        })?;
        let scheduler = Scheduler::recover(Config::default(), self.entries.iter().cloned());
        let status = scheduler.job_status(last.job)?;
        if let Some(Err(_)) = status.outcome {
            return None;
        }
        let spec = JobSpec::decode(&last.spec)?;
        Some(EarlierJob { spec, status })
    }

    /// An id for a new job, made durable before its output is staged. So a run that is killed before
    /// it submits gets the same id again, and finds its staging. It blocks.
    pub fn reserve_id(&mut self) -> Result<JobId, Error> {
        let has_ended = |id: JobId| {
            let mut entries = self.entries.iter();
            entries.any(|entry| matches!(entry, Entry::Ended(record) if record.job == id))
        };
        if let Some(id) = self.reserved
            && !has_ended(id)
        {
            return Ok(id);
        }
        let id = JobId(fastrand::u64(..));
        let batch = JournalBatch {
            entries: Vec::new(),
            reserved: Some(id),
        };
        self.journal.append(&batch.encode())?;
        Ok(id)
    }

    /// Deletes the journal at `path`, and nothing else there. It blocks.
    pub fn remove(path: &Path) -> Result<(), Error> {
        let (journal, _) = Journal::open(path)?;
        Ok(journal.remove()?)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn blobs(&self) -> mr_store::Blobs {
        self.journal.blobs()
    }

    /// The entries to recover from. With `one_job` its job is resumable, also if an earlier version
    /// did not write that down.
    pub(crate) fn take_entries(&mut self, one_job: bool) -> Vec<Entry> {
        self.old_entries = Vec::new();
        let mut entries = std::mem::take(&mut self.entries);
        for entry in &mut entries {
            if one_job && let Entry::Submitted(record) = entry {
                let mut plan = record.clone().into_plan();
                plan.resumable = true;
                *record = SubmittedRecord::new(plan, record.at);
            }
        }
        entries
    }

    fn replay(&mut self, stored: Vec<RecordData>) -> Result<(), Error> {
        let newer = || Error::Newer(self.path.clone());
        let mut has_read_old = false;
        let mut new_entries = Vec::new();
        for record in stored {
            if let RecordData::Snapshot(_) = record {
                self.entries.clear();
                self.old_entries.clear();
                new_entries.clear();
            }
            let (RecordData::Snapshot(bytes) | RecordData::Batch(bytes)) = record;
            let reserved = if let Some(batch) = format1::Batch::decode(&bytes) {
                has_read_old = true;
                self.old_entries.extend(batch.entries);
                batch.reserved
            } else {
                let batch = JournalBatch::decode(&bytes).ok_or_else(newer)?;
                new_entries.extend(batch.entries);
                batch.reserved
            };
            self.reserved = reserved.or(self.reserved);
        }
        // Version 0.1.0 refuses a later format, so its batches all come before any other.
        if has_read_old {
            self.entries = format1::migrate(self.old_entries.clone()).ok_or_else(newer)?;
        }
        self.entries.extend(new_entries);

        self.open_jobs.clear();
        for entry in &self.entries {
            track_open_jobs(&mut self.open_jobs, entry);
        }
        Ok(())
    }
}

fn track_open_jobs(open_jobs: &mut BTreeSet<JobId>, entry: &Entry) {
    match entry {
        Entry::Submitted(record) => {
            open_jobs.insert(record.job);
        }
        Entry::Ended(record) => {
            open_jobs.remove(&record.job);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests;
