//! What the coordinator holds of a running job besides the scheduler's part.

use std::collections::{HashMap, hash_map::Entry};
use std::time::Duration;

use bytes::Bytes;
use mr_core::Winner;
use mr_protocol::{JobSpec, TaskResult};
use mr_store::{BlobId, Blobs};

use crate::held::HOLDER_LOST;

/// The pauses between tries at a step on which a job's whole work hangs.
const RETRY_PAUSES: [Duration; 5] = [
    Duration::from_millis(100),
    Duration::from_millis(500),
    Duration::from_secs(2),
    Duration::from_secs(5),
    Duration::from_secs(10),
];

pub(crate) struct SubmittedJob {
    pub(crate) spec: JobSpec,
    pub(crate) blobs: HashMap<BlobId, Bytes>,
}

impl SubmittedJob {
    pub(crate) fn new(spec: JobSpec, blobs: impl IntoIterator<Item = Bytes>) -> Self {
        Self {
            spec,
            blobs: blobs
                .into_iter()
                .map(|blob| (BlobId::of(&blob), blob))
                .collect(),
        }
    }

    /// A job from the journal, with whether it can go on here. `known` has the files that are in
    /// memory already. It blocks.
    pub(crate) fn recover(
        spec: JobSpec,
        known: HashMap<BlobId, Bytes>,
        stored: &Blobs,
    ) -> (Self, Result<(), String>) {
        let mut job = Self { spec, blobs: known };
        let loaded = with_retries(|| job.load_blobs(stored)).map_err(|error| error.to_string());
        // An output that is to be joined was held by the leader that took the job.
        if job.spec.writing.is_joined {
            return (job, Err(HOLDER_LOST.into()));
        }
        let visibility = loaded.and_then(|()| job.check());
        (job, visibility)
    }

    fn load_blobs(&mut self, stored: &Blobs) -> mr_store::Result<()> {
        for id in self.spec.blobs() {
            if let Entry::Vacant(missing) = self.blobs.entry(id) {
                missing.insert(stored.get(id)?.into());
            }
        }
        Ok(())
    }

    /// Proves that the job's paths mean here what they meant to its user. It blocks.
    pub(crate) fn check(&self) -> Result<(), String> {
        let checked = with_retries(|| {
            self.spec.inputs.check_visible()?;
            self.spec.destination.check_writable()
        });
        checked.map_err(|error| match error {
            mr_store::Error::Changed { path } | mr_store::Error::StagingGone { path } => format!(
                "the coordinator does not see {} as it was submitted. Unless it has just been \
                 rewritten, use s3:// or a disk that is mounted on the coordinators at the same \
                 path, or `mr run --listen`, which needs no shared disk",
                path.display()
            ),
            other => format!("the coordinator cannot use the job's files: {other}"),
        })
    }

    /// Publishes the files that these winners have staged. It blocks.
    pub(crate) fn publish(&self, winners: Vec<Winner>) -> Result<(), String> {
        let mut parts = Vec::new();
        for winner in winners {
            let result =
                TaskResult::decode(&winner.result).ok_or("a task's result is malformed")?;
            parts.extend(result.parts);
        }
        with_retries(|| self.spec.destination.publish(&parts)).map_err(|error| error.to_string())
    }
}

/// Repeats a step for as long as its faults may pass, with growing pauses. It blocks.
fn with_retries(mut step: impl FnMut() -> mr_store::Result<()>) -> mr_store::Result<()> {
    for pause in RETRY_PAUSES {
        match step() {
            Err(error) if error.is_retryable() => std::thread::sleep(pause),
            ended => return ended,
        }
    }
    step()
}
