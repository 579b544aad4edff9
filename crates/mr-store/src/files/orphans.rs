//! Staged output whose job can never be resumed, because its journal was deleted.
//!
//! A staging folder notes where its job's journal is. That path means something only on the machine
//! that noted it, so the note's name says which one that was.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::folders::parent;
use super::{LocalFiles, staging};
use crate::error::Context;
use crate::process_folder::MACHINE;
use crate::store::Objects;
use crate::{Destination, Result, journal};

const NOTE_PREFIX: &str = "journal-on-";

impl Destination {
    /// Notes that what is staged is of use only while the journal at `path` exists. It does nothing
    /// unless both are local.
    pub fn note_journal(&self, path: &Path) -> Result<()> {
        if !self.staging.is_absolute() || !self.staging.is_dir() || !path.is_dir() {
            return Ok(());
        }
        // The job may have been resumed from another place, or on another machine.
        let earlier = LocalFiles.names(&self.staging, NOTE_PREFIX, "")?;
        let earlier: Vec<_> = earlier.iter().map(|name| self.staging.join(name)).collect();
        LocalFiles.delete(&earlier)?;
        let journal = fs::canonicalize(path).context("read", path)?;
        // A link is whole or absent. A file system that has none only keeps its orphans.
        let _ = symlink(journal, note_in(&self.staging));
        Ok(())
    }

    /// Removes what this user's jobs staged for the same output, if the journal that they
    /// [noted](Self::note_journal) is gone. It passes over any that it cannot judge.
    pub fn remove_orphans(&self) {
        if !self.folder.is_absolute() {
            return;
        }
        let beside = parent(&self.folder);
        let names = LocalFiles.names(beside, &staging::prefix(&self.folder), "");
        for name in names.unwrap_or_default() {
            let staged = beside.join(name);
            if is_orphan(&staged) == Some(true) {
                let _ = staging::remove(&staged);
            }
        }
    }
}

fn note_in(staging: &Path) -> PathBuf {
    staging.join(format!("{NOTE_PREFIX}{}", *MACHINE))
}

fn is_orphan(staging: &Path) -> Option<bool> {
    if fs::symlink_metadata(staging).ok()?.uid() != rustix::process::geteuid().as_raw() {
        return None;
    }
    let folder = fs::read_link(note_in(staging)).ok()?;
    let names = LocalFiles.names(&folder, "", "").ok()?;
    let has_journal =
        journal::is_in(&LocalFiles, &folder, names.iter().map(String::as_str)).ok()?;
    Some(!has_journal)
}
