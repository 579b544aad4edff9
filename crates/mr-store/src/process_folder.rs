//! A local folder that belongs to one process, and that a later one can tell has been abandoned.
//!
//! The folder's name says which machine made it, and a lock on a file in it says whether its maker
//! lives. Only folders of this machine are judged, since some network file systems keep each
//! machine's locks to itself. The name is there from the first instant, so a process that is killed
//! at any moment leaves nothing that its successor would not touch.

use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64;

use crate::Lock;

/// How the names of scratch folders start. A [`ProcessFolder`] of this prefix is never input.
pub const SCRATCH_PREFIX: &str = "mr-worker-";

/// The extension of a folder that is being removed.
pub(crate) const REMOVED: &str = "removed";

const LOCK_FILE: &str = "owner.lock";

/// This machine, as 16 hexadecimal digits. Clones of one image may share their name or their id,
/// but seldom both.
pub(crate) static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let mut identity = fs::read("/etc/machine-id").unwrap_or_default();
    identity.extend_from_slice(rustix::system::uname().nodename().to_bytes());
    format!("{:016x}", xxh3_64(&identity))
});

/// A number that no other process picks: the standard hasher's keys come from the system.
pub(crate) fn nonce() -> u64 {
    RandomState::new().hash_one(())
}

/// A folder named `PREFIXMACHINE-RANDOM`, which is this process's until the value is dropped.
#[derive(Debug)]
pub struct ProcessFolder {
    pub(crate) path: PathBuf,
    pub(crate) lock: Lock,
}

impl ProcessFolder {
    /// Makes a folder in `parent`. The umask applies to its `mode`.
    pub fn make(parent: &Path, prefix: &str, mode: u32) -> io::Result<Self> {
        loop {
            let path = parent.join(format!("{prefix}{}-{:016x}", *MACHINE, nonce()));
            DirBuilder::new().mode(mode).create(&path)?;
            // Until it is locked, another process may take it for an abandoned one.
            let file = match open_lock_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => {
                    let _ = fs::remove_dir(&path);
                    return Err(error);
                }
                Ok(file) => file,
            };
            // A file system without locks still serves, though its folders are never swept.
            if let Some(lock) = Lock::try_new(file).unwrap_or(Some(Lock::NONE))
                && path.exists()
            {
                return Ok(Self { path, lock });
            }
        }
    }

    /// Takes over the folders with this prefix that this user's dead processes on this machine
    /// have left in `parent`. It passes over any that it cannot judge.
    pub fn abandoned(parent: &Path, prefix: &str) -> impl Iterator<Item = Self> + use<> {
        let own_prefix = format!("{prefix}{}-", *MACHINE);
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        entries.filter_map(move |entry| {
            if !entry.file_name().to_str()?.starts_with(&own_prefix) {
                return None;
            }
            let metadata = entry.metadata().ok()?;
            if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
                return None;
            }
            let path = entry.path();
            let lock = open_lock_file(&path).and_then(Lock::try_new).ok()??;
            // Whoever held the lock a moment ago may have removed the folder.
            path.exists().then_some(Self { path, lock })
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the folder and all that it holds.
    pub fn remove(&self) -> io::Result<()> {
        remove_folder(&self.path)
    }
}

/// NFS locks only what is open for writing, so the lock cannot be on the folder itself.
fn open_lock_file(folder: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(folder.join(LOCK_FILE))
}

/// Removes a folder, if it exists, in which others may still be at work. It is renamed first, so
/// that they can add nothing and never see half of it.
pub(crate) fn remove_folder(folder: &Path) -> io::Result<()> {
    let ignore_absence = |result: io::Result<()>| match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    };
    let removed = folder.with_extension(REMOVED);
    ignore_absence(fs::rename(folder, &removed))?;
    ignore_absence(fs::remove_dir_all(&removed))
}

/// Whether this is the name of a scratch folder, made on any machine.
pub(crate) fn is_scratch_name(name: &str) -> bool {
    let is_id = |id: &str| id.len() == MACHINE.len() && u64::from_str_radix(id, 16).is_ok();
    let stem = name.split('.').next().unwrap_or(name);
    stem.strip_prefix(SCRATCH_PREFIX)
        .and_then(|ids| ids.split_once('-'))
        .is_some_and(|(machine, random)| is_id(machine) && is_id(random))
}
