//! What the coordinator holds of a running job besides the scheduler's part.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use mr_protocol::JobSpec;
use mr_store::{BlobId, Part};

pub(crate) struct Job {
    pub(crate) spec: Arc<JobSpec>,
    pub(crate) blobs: HashMap<BlobId, Bytes>,
}

impl Job {
    pub(crate) fn new(spec: JobSpec, blobs: impl IntoIterator<Item = Bytes>) -> Self {
        Self {
            spec: spec.into(),
            blobs: blobs
                .into_iter()
                .map(|blob| (BlobId::of(&blob), blob))
                .collect(),
        }
    }

    /// Proves that the job's paths mean here what they meant to its user. It blocks.
    pub(crate) fn check(&self) -> Result<(), String> {
        let checked = self.spec.inputs.check_visible();
        let checked = checked.and_then(|()| self.spec.destination.check_writable());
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

    /// Publishes the files that these results of winning attempts list. It blocks.
    pub(crate) fn publish(&self, results: &[Vec<u8>]) -> Result<(), String> {
        let mut parts: Vec<Part> = Vec::new();
        for result in results.iter().filter(|result| !result.is_empty()) {
            parts.extend(
                postcard::from_bytes::<Vec<Part>>(result).map_err(|error| error.to_string())?,
            );
        }
        // Publishing can be repeated, and a job's whole work hangs on it.
        let publish = || self.spec.destination.publish(&parts);
        publish()
            .or_else(|error| {
                if error.is_retryable() {
                    publish()
                } else {
                    Err(error)
                }
            })
            .map_err(|error| error.to_string())
    }
}
