//! Where a job's output goes, and the steps from staged to published that all stores share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Context;
use crate::files::Stamp;
use crate::part::check_name;
use crate::store::{self, Store};
use crate::{Error, InputFile, Lock, Part, PartWriter, Result};

/// The empty file that marks an output as complete.
pub(crate) const SUCCESS: &str = "_SUCCESS";

/// The staged file that holds the [`Ticket`].
pub(crate) const TICKET: &str = "ticket";

/// A job's output folder, checked and ready for attempts to write to.
///
/// It is a plain value, to send to workers and to keep in the journal. Keep it there: once
/// [`publish`](Self::publish) has finished, only this value can tell the output from another job's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    #[serde(with = "crate::path_bytes")]
    pub(crate) folder: PathBuf,
    #[serde(with = "crate::path_bytes")]
    pub(crate) staging: PathBuf,
    pub(crate) ticket: Ticket,
    /// The `_SUCCESS` of the one output that this job may replace.
    pub(crate) replaces: Option<Stamp>,
}

/// What a job's first `prepare` stages, for a later one to find and for workers to compare.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub token: u64,
    /// The job's own `_SUCCESS`, on local files.
    pub success: Option<Stamp>,
    /// How many folders above the output were made for it.
    pub parents_made: usize,
}

impl Ticket {
    pub(crate) fn load(store: &dyn Store, staging: &Path) -> Result<Option<Self>> {
        let path = staging.join(TICKET);
        let decode = |bytes: Vec<u8>| postcard::from_bytes(&bytes).map_err(std::io::Error::other);
        store
            .get(&path)?
            .map(decode)
            .transpose()
            .context("read", &path)
    }

    /// Stages this ticket unless there is one, and gives the one that counts.
    pub(crate) fn stage(self, store: &dyn Store, staging: &Path) -> Result<Self> {
        let bytes = postcard::to_stdvec(&self).expect("integers always serialize");
        store.put_new(&staging.join(TICKET), &bytes)?;
        Self::load(store, staging)?.ok_or_else(|| Error::StagingGone {
            path: staging.into(),
        })
    }
}

impl Destination {
    /// Checks that the job may write to the folder `path`, and makes its staging and any missing
    /// parents. Called again with the same `job_id`, it keeps what is staged.
    ///
    /// The folder must be absent or empty. With `overwrite` it may also be an earlier job's output
    /// that holds none of `inputs`: a `_SUCCESS`, and at any depth only files named `mr-out-N` or
    /// `part-N`, bare or with `.gz`, `.zst` or `.bz2`. Object storage refuses `overwrite`.
    ///
    /// A symbolic link stands for its target. The current folder and a mount point are refused,
    /// since a rename cannot take their place.
    pub fn prepare(
        path: impl AsRef<Path>,
        job_id: u64,
        overwrite: bool,
        inputs: &[InputFile],
    ) -> Result<Self> {
        let (store, path) = store::of(path.as_ref())?;
        store.prepare(path, job_id, overwrite, inputs)
    }

    /// The output folder, as an absolute path or an `s3://` URL.
    pub fn location(&self) -> &Path {
        &self.folder
    }

    /// Declares that the job cannot outlive this process. Once the lock is dropped or the process
    /// dies, the next job that prepares the same output on this machine removes the staging.
    ///
    /// A job that can be resumed must not call this. On object storage it does nothing.
    pub fn tie_to_process(&self) -> Result<Lock> {
        self.store()?.tie_to_process(self)
    }

    /// Whether this process sees the job's staging, and not another folder of that name.
    pub fn is_visible(&self) -> bool {
        self.check_staged().is_ok()
    }

    /// Starts the file that is published as `name` if `attempt` wins. An attempt may write several
    /// names, each once. A name is a relative path, such as `mr-out-3` or `fr/mr-out-3.gz`.
    pub fn create(&self, attempt: u64, name: &str) -> Result<PartWriter> {
        check_name(name)?;
        let sink = self.store()?.stage(self, attempt, name)?;
        // Checked last, so that either the staging's removal finds this part, or this finds it gone.
        self.check_staged()?;
        Ok(PartWriter::new(attempt, name, sink))
    }

    /// Makes `winners` and an empty `_SUCCESS` the output, durably, and removes all else that was
    /// staged. With the same winners it can be repeated at any time, also by two processes at once.
    ///
    /// Of jobs that were prepared for one folder, the first to publish wins, even with `overwrite`.
    /// The others get [`Error::OutputTaken`]. After an error, try again or [`abort`](Self::abort).
    pub fn publish(&self, winners: &[Part]) -> Result<()> {
        let mut names = BTreeSet::new();
        for Part { name, .. } in winners {
            check_name(name)?;
            if !names.insert(name) {
                return Err(Error::BadName {
                    name: name.clone(),
                    reason: "two winners have it",
                });
            }
        }
        let store = self.store()?;
        if !store.is_published(self)?
            && let Err(error) = self.check_staged().and_then(|()| store.commit(self, winners))
            // Another leader that gets there first takes the staging from under this one.
            && !store.is_published(self)?
        {
            return Err(error);
        }
        store.settle(self, winners)
    }

    /// Removes all that the job staged, and the parent folders made for it. Attempts that still
    /// run can add nothing afterwards. Published output stays.
    pub fn abort(&self) -> Result<()> {
        self.store()?.abort(self)
    }

    /// Where a part is staged. The hash makes one short step of any name.
    pub(crate) fn staged(&self, attempt: u64, name: &str) -> PathBuf {
        self.staging.join(format!(
            "attempt-{attempt}-{:.32}",
            blake3::hash(name.as_bytes()).to_hex().as_str()
        ))
    }

    pub(crate) fn gone(&self) -> Error {
        Error::StagingGone {
            path: self.folder.clone(),
        }
    }

    fn check_staged(&self) -> Result<()> {
        match Ticket::load(self.store()?, &self.staging)? {
            Some(ticket) if ticket == self.ticket => Ok(()),
            _ => Err(self.gone()),
        }
    }

    fn store(&self) -> Result<&'static dyn Store> {
        Ok(store::of(&self.folder)?.0)
    }
}
