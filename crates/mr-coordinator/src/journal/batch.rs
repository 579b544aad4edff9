//! One record of the journal, as this version writes it.

use mr_core::{Entry, JobId};
use mr_protocol::{JobSpec, stored};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct JournalBatch {
    pub(super) entries: Vec<Entry>,
    /// An id that a run has taken for a job that it is about to submit.
    pub(super) reserved: Option<JobId>,
}

impl JournalBatch {
    pub(super) fn encode(&self) -> Vec<u8> {
        stored::encode(self)
    }

    /// The batch, if this version can read it and every job in it.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let batch: Self = stored::decode(bytes)?;
        for entry in &batch.entries {
            if let Entry::Submitted(record) = entry {
                JobSpec::decode(&record.spec)?;
            }
        }
        Some(batch)
    }
}
