//! The steps from staged to published output that all stores share.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fmt, io};

use crate::part::check_name;
use crate::process_folder::nonce;
use crate::scheme::store_of;
use crate::store::{Lifetime, PartSink, Store};
use crate::{Destination, Error, InputList, Lock, Part, Result};

/// The part that a process starts and drops to learn whether it may write.
const PROBE: &str = ".mr-probe";

impl Destination {
    /// Checks that the job may write to the folder `path`, and makes its staging and any missing
    /// parents. Called again with the same `job_id`, it keeps what is staged.
    ///
    /// The folder must be absent or empty. With `overwrite` it may also be an earlier job's output
    /// that holds none of `inputs`: a `_SUCCESS`, and at any depth only files named `mr-out-N` or
    /// `part-N`, with the extensions of formats and compressions. Litter such as `.DS_Store` does
    /// not count. Object storage refuses `overwrite`.
    ///
    /// A symbolic link stands for its target. The current folder and a mount point are refused,
    /// since a rename cannot take their place.
    ///
    /// The new output is open to no one to whom the caller's umask or the folder that it replaces
    /// is closed, whichever process writes its parts.
    pub fn prepare(
        path: impl AsRef<Path>,
        job_id: u64,
        overwrite: bool,
        inputs: &InputList,
    ) -> Result<Self> {
        let (store, path) = store_of(path.as_ref())?;
        let (destination, _) = store.prepare(path, Lifetime::Job(job_id), overwrite, inputs)?;
        Ok(destination)
    }

    /// Like [`prepare`](Self::prepare), for a job that cannot outlive this process. Once the lock
    /// is dropped or the process dies, the next job that prepares the same local output on this
    /// machine removes the staging.
    pub fn prepare_for_process(
        path: impl AsRef<Path>,
        overwrite: bool,
        inputs: &InputList,
    ) -> Result<(Self, Lock)> {
        let (store, path) = store_of(path.as_ref())?;
        store.prepare(path, Lifetime::Process, overwrite, inputs)
    }

    /// Proves that this process sees the job's staging, and not another folder of that name, and
    /// that it may write there.
    pub fn check_writable(&self) -> Result<()> {
        // The staging is proved first, so that nothing is ever written to another place.
        self.check_staged()?;
        self.store()?.stage(self, nonce(), PROBE)?;
        Ok(())
    }

    /// Whether [`check_writable`](Self::check_writable) succeeds, for a process that has another
    /// way to the output. It sends no request to an object store that it has no settings for.
    pub fn is_writable(&self) -> bool {
        self.store()
            .is_ok_and(|store| store.is_set_up_for(&self.folder))
            && self.check_writable().is_ok()
    }

    /// Starts the file that is published as `name` if `attempt` wins. An attempt may write several
    /// names, each once. A name is a relative path, such as `mr-out-3` or `fr/mr-out-3.gz`.
    pub fn create(&self, attempt: u64, name: &str) -> Result<PartWriter> {
        check_name(name)?;
        let sink = self.store()?.stage(self, attempt, name)?;
        // This comes last, so that either the staging's removal finds the part, or this finds the
        // staging gone.
        self.check_staged()?;
        Ok(PartWriter {
            part: Part {
                name: name.into(),
                attempt,
                len: 0,
                upload: None,
            },
            sink,
            has_failed: false,
        })
    }

    /// Makes `winners` and an empty `_SUCCESS` the output, durably, and removes all else that was
    /// staged. With the same winners it can be repeated at any time, also by two processes at once.
    ///
    /// Of jobs that were prepared for one folder, the first to publish wins, even with `overwrite`.
    /// The others get [`Error::OutputTaken`]. No error loses staged work: remove the cause and
    /// publish again, or [`abort`](Self::abort).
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
        if !store.is_published(self)? {
            let committed = self
                .check_staged()
                .and_then(|()| store.commit(self, winners));
            // Another leader that gets there first takes the staging from under this one.
            if committed.is_err() && !store.is_published(self)? {
                return committed;
            }
        }
        store.settle(self, winners)
    }

    /// Whether the output is this job's.
    pub fn is_published(&self) -> Result<bool> {
        self.store()?.is_published(self)
    }

    /// The destination with which the job `job_id` goes on in a later run. All that is staged is kept,
    /// but it is that run's `overwrite` which says whether an output may be replaced.
    pub fn resume(&self, job_id: u64, overwrite: bool, inputs: &InputList) -> Result<Self> {
        if self.is_published()? {
            return Ok(self.clone());
        }
        self.check_staged()?;
        if overwrite || self.replaces.is_some() {
            return Self::prepare(&self.folder, job_id, overwrite, inputs);
        }
        Ok(self.clone())
    }

    /// Removes all that the job staged, and the parent folders made for it. Attempts that still
    /// run can add nothing afterwards. Published output stays.
    pub fn abort(&self) -> Result<()> {
        self.store()?.abort(self)
    }

    fn check_staged(&self) -> Result<()> {
        match self.store()?.load_ticket(&self.staging)? {
            Some(ticket) if ticket == self.ticket => Ok(()),
            _ => Err(self.gone()),
        }
    }

    fn store(&self) -> Result<&'static dyn Store> {
        let (store, _) = store_of(&self.folder)?;
        Ok(store)
    }
}

/// Writes a [`Part`]. Dropped unfinished, it removes what it wrote.
///
/// Local writes go straight to the file, so make them large. A process may have any number of
/// writers, since only a few keep their file open between writes. On object storage a writer holds
/// what it was given and has not sent: at most 16 MiB for a part of up to 62 GiB.
///
/// [`Error::inside`] recovers its typed errors.
pub struct PartWriter {
    part: Part,
    sink: Box<dyn PartSink>,
    has_failed: bool,
}

impl PartWriter {
    /// Makes the data durable, though not yet visible. It fails if any write did.
    pub fn finish(mut self) -> Result<Part> {
        if self.has_failed {
            return Err(Error::Io {
                action: "finish",
                path: self.part.name.into(),
                cause: io::Error::other("an earlier write to it failed"),
            });
        }
        self.part.upload = self.sink.finish()?;
        Ok(self.part)
    }
}

impl io::Write for PartWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Err(error) = self.sink.write(bytes) {
            // A compressor or a buffer that is dropped swallows this error, so `finish` repeats it.
            self.has_failed = true;
            return Err(error.into());
        }
        self.part.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for PartWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PartWriter")
            .field("part", &self.part)
            .finish_non_exhaustive()
    }
}
