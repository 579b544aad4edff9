//! Writes one part into the staging folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use super::{parent, sync_folder};
use crate::error::Context;
use crate::part::Upload;
use crate::store::Sink;
use crate::{Destination, Error, Result};

/// How much is written before the disk is asked to start on it.
const WRITEBACK: u64 = 4 << 20;

pub(super) struct Writer {
    file: File,
    staged: PathBuf,
    /// The final path, which is the one that a user recognises.
    shown: PathBuf,
    written: u64,
    written_back: u64,
    finished: bool,
}

impl Writer {
    pub(super) fn create(destination: &Destination, attempt: u64, name: &str) -> Result<Self> {
        let (staged, shown) = (
            destination.staged(attempt, name),
            destination.folder.join(name),
        );
        let file = File::create_new(&staged)
            .if_found("create", &shown)?
            .ok_or_else(|| destination.gone())?;
        Ok(Self {
            file,
            staged,
            shown,
            written: 0,
            written_back: 0,
            finished: false,
        })
    }

    /// On Linux this advice starts writing dirty pages without waiting, so the disk works while the
    /// task does and the final sync is short. It evicts only pages that are already clean.
    fn start_writeback(&mut self) {
        // A page that is still being filled would be written twice.
        let end = self.written - self.written % WRITEBACK;
        #[cfg(target_os = "linux")]
        if let len @ Some(_) = std::num::NonZero::new(end - self.written_back) {
            let _ = rustix::fs::fadvise(
                &self.file,
                self.written_back,
                len,
                rustix::fs::Advice::DontNeed,
            );
        }
        self.written_back = self.written_back.max(end);
    }
}

impl Sink for Writer {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).context("write", &self.shown)?;
        self.written += bytes.len() as u64;
        self.start_writeback();
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<Upload>> {
        self.file.sync_data().context("write", &self.shown)?;
        // The journal will call this part done, so its name must survive a crash too.
        let synced = sync_folder(parent(&self.staged));
        if !self.staged.try_exists().context("write", &self.shown)? {
            return Err(Error::StagingGone {
                path: self.shown.clone(),
            });
        }
        self.finished = synced.is_ok();
        synced.map(|()| None)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if !self.finished {
            let _ = fs::remove_file(&self.staged);
        }
    }
}
