//! Writes one part into the staging folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::fs::OFlags;

use super::access::Access;
use super::folders::{parent, sync_folder};
use super::staging::NEW;
use crate::destination::SUCCESS;
use crate::error::Context;
use crate::part::Upload;
use crate::store::PartSink;
use crate::{Destination, Error, Result};

/// How many bytes are written before the disk is asked to start on them.
const WRITEBACK_LEN: u64 = 4 << 20;

/// How many writers of a process keep their file open. The others open it for each write, so a job
/// may write to thousands of folders at once.
const MOST_KEPT_OPEN: usize = 64;

static KEPT_OPEN: AtomicUsize = AtomicUsize::new(0);

/// An open file that counts towards [`MOST_KEPT_OPEN`].
struct KeptFile(File);

impl KeptFile {
    fn new(file: File) -> Option<Self> {
        let others = KEPT_OPEN.fetch_add(1, Ordering::Relaxed);
        let kept = Self(file);
        (others < MOST_KEPT_OPEN).then_some(kept)
    }
}

impl Drop for KeptFile {
    fn drop(&mut self) {
        KEPT_OPEN.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(super) struct FileWriter {
    kept: Option<KeptFile>,
    staged: PathBuf,
    /// The final path, which is the one that a user recognises.
    shown: PathBuf,
    written: u64,
    is_finished: bool,
}

impl FileWriter {
    pub(super) fn create(destination: &Destination, attempt: u64, name: &str) -> Result<Self> {
        let staged = destination.staged(attempt, name);
        let shown = destination.folder.join(name);
        let create = || {
            let access = Access::of(&destination.staging.join(NEW).join(SUCCESS))?;
            let file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&staged)?;
            access.apply(&file);
            Ok(file)
        };
        let file = create().if_found("create", &shown)?;
        Ok(Self {
            kept: KeptFile::new(file.ok_or_else(|| destination.gone())?),
            staged,
            shown,
            written: 0,
            is_finished: false,
        })
    }

    fn with_file<T>(&self, action: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let result = match &self.kept {
            Some(KeptFile(file)) => action(file),
            None => File::options()
                .append(true)
                .custom_flags(OFlags::NOFOLLOW.bits().cast_signed())
                .open(&self.staged)
                .and_then(|file| action(&file)),
        };
        let result = result.if_found("write", &self.shown)?;
        result.ok_or_else(|| self.gone())
    }

    fn gone(&self) -> Error {
        Error::StagingGone {
            path: self.shown.clone(),
        }
    }
}

/// On Linux this advice starts writing dirty pages without waiting, so the disk works while the
/// task does and the final sync is short. It evicts only pages that are already clean.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn start_writeback(file: &File, old_len: u64, new_len: u64) {
    // A page that is still being filled would be written twice.
    let start = old_len - old_len % WRITEBACK_LEN;
    let end = new_len - new_len % WRITEBACK_LEN;
    #[cfg(target_os = "linux")]
    if let Some(len) = std::num::NonZero::new(end - start) {
        let _ = rustix::fs::fadvise(file, start, Some(len), rustix::fs::Advice::DontNeed);
    }
}

impl PartSink for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let new_len = self.written + bytes.len() as u64;
        self.with_file(|mut file| {
            file.write_all(bytes)?;
            start_writeback(file, self.written, new_len);
            Ok(())
        })?;
        self.written = new_len;
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<Upload>> {
        self.with_file(|file| {
            file.sync_data()?;
            // NFS may report a failed write only to `close`, whose result is lost.
            if file.metadata()?.len() != self.written {
                return Err(io::Error::other("some of what was written is missing"));
            }
            Ok(())
        })?;
        // The journal will call this part done, so its name must survive a crash too.
        let synced = sync_folder(parent(&self.staged));
        if !self.staged.try_exists().context("write", &self.shown)? {
            return Err(self.gone());
        }
        synced?;
        self.is_finished = true;
        Ok(None)
    }
}

impl Drop for FileWriter {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = fs::remove_file(&self.staged);
        }
    }
}
