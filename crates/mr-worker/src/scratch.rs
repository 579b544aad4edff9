//! A worker's own folder. A lock on a file in it tells others whether the worker lives.
//!
//! The folder is marked by its sticky bit, which it has from the instant that it is made until it is
//! gone, so a worker that is killed at any moment leaves nothing that a successor would not touch.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use mr_core::{AttemptId, JobId, Offer};
use mr_data::Body;

const PREFIX: &str = "mr-worker-";
const LOCK: &str = "mr-scratch.lock";
const MARKED: u32 = 0o1700;
const BODY: &str = ".body";

pub(crate) struct Scratch {
    path: PathBuf,
    _lock: File,
}

/// A private folder that is removed when it is dropped, or by the next worker if its process is killed.
pub struct Folder(Scratch);

impl Folder {
    /// Makes one in `dir`. It blocks.
    pub fn new(dir: &Path) -> io::Result<Self> {
        Scratch::make(dir).map(Self)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.0.remove();
    }
}

impl Scratch {
    fn make(dir: &Path) -> io::Result<Self> {
        fs::create_dir_all(dir)?;
        let dir = dir.canonicalize()?;
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(PREFIX)
            .permissions(Permissions::from_mode(MARKED));
        let mut tries = 3;
        loop {
            // Before it is locked, another worker may take it for a dead one's.
            match Self::lock(builder.tempdir_in(&dir)?.keep(), true) {
                Err(_) if tries > 0 => tries -= 1,
                locked => return locked,
            }
        }
    }

    /// Makes a folder in `dir`, and moves the finished map outputs of dead workers into it.
    pub(crate) fn claim(dir: &Path) -> io::Result<(Self, Vec<(Offer, Body)>)> {
        let scratch = Self::make(dir)?;
        let adopted = fs::read_dir(dir)?
            .flatten()
            .filter_map(|entry| Self::of_the_dead(&entry))
            .flat_map(|dead| {
                let outputs: Vec<_> = fs::read_dir(&dead.path)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter_map(|file| scratch.adopt(&file))
                    .collect();
                dead.remove();
                outputs
            });
        let adopted = adopted.collect();
        Ok((scratch, adopted))
    }

    fn lock(path: PathBuf, is_marked: bool) -> io::Result<Self> {
        let lock = File::options()
            .write(true)
            .create(is_marked)
            .truncate(false)
            .open(path.join(LOCK))?;
        lock.try_lock()?;
        // Whoever held the lock a moment ago has removed the folder.
        fs::metadata(&path).map(|_| Self { path, _lock: lock })
    }

    /// Where a file system has no sticky bit, the lock's file is the mark.
    fn of_the_dead(entry: &fs::DirEntry) -> Option<Self> {
        let metadata = entry
            .file_name()
            .to_str()?
            .starts_with(PREFIX)
            .then(|| entry.metadata())?
            .ok()?;
        let is_ours = metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw();
        is_ours
            .then(|| Self::lock(entry.path(), metadata.mode() & 0o1777 == MARKED))?
            .ok()
    }

    fn adopt(&self, file: &fs::DirEntry) -> Option<(Offer, Body)> {
        let name = file.file_name().into_string().ok()?;
        let numbers: Option<Vec<_>> = name
            .strip_suffix(BODY)?
            .split('-')
            .map(|hex| u64::from_str_radix(hex, 16).ok())
            .collect();
        let [job, map, attempt] = numbers?[..] else {
            return None;
        };
        let path = self.path.join(name);
        fs::rename(file.path(), &path).ok()?;
        let body = Body::open(&path).ok()?;
        Some((
            Offer {
                job: JobId(job),
                map: map.try_into().ok()?,
                attempt: AttemptId(attempt),
                digest: body.digest(),
            },
            body,
        ))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The file for an attempt's intermediate data.
    pub(crate) fn body(&self, job: JobId, task: u32, attempt: AttemptId) -> PathBuf {
        self.path
            .join(format!("{job}-{task:x}-{:x}{BODY}", attempt.0))
    }

    pub(crate) fn remove(&self) {
        // An abandoned attempt may still be making files, and cannot once the folder has moved.
        let moved = self.path.with_extension("gone");
        let _ = fs::rename(&self.path, &moved).and_then(|()| fs::remove_dir_all(moved));
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::DirBuilderExt;

    use super::*;

    #[test]
    fn only_marked_folders_of_the_dead_are_removed() {
        let dir = tempfile::tempdir().unwrap();
        let unmarked = dir.path().join("mr-worker-notes");
        fs::create_dir(&unmarked).unwrap();
        let (alive, _) = Scratch::claim(dir.path()).unwrap();
        let dead = Scratch::claim(dir.path()).unwrap().0.path;
        fs::write(dead.join("1-0-1.body"), "cut short").unwrap();

        let unborn = dir.path().join("mr-worker-unborn");
        fs::DirBuilder::new().mode(MARKED).create(&unborn).unwrap();

        let (new, adopted) = Scratch::claim(dir.path()).unwrap();
        assert!(
            adopted.is_empty()
                && alive.path.exists()
                && unmarked.exists()
                && !dead.exists()
                && !unborn.exists()
        );
        assert_eq!(fs::metadata(new.path()).unwrap().mode() & 0o777, 0o700);
        assert_eq!(fs::read_dir(new.path()).unwrap().count(), 1);
    }
}
