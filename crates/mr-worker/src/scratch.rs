//! A worker's own folder, which the next worker on its machine takes over if it is killed.

use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use mr_core::{AttemptId, JobId, Offer, Task};
use mr_data::Body;
use mr_store::{ProcessFolder, SCRATCH_PREFIX};

const PRIVATE: u32 = 0o700;
const BY_UMASK: u32 = 0o777;
const BODY_SUFFIX: &str = ".body";

fn make(dir: &Path, mode: u32) -> io::Result<ProcessFolder> {
    fs::create_dir_all(dir)?;
    ProcessFolder::make(&dir.canonicalize()?, SCRATCH_PREFIX, mode)
}

fn make_private(dir: &Path) -> io::Result<ProcessFolder> {
    make(dir, PRIVATE)
}

/// A folder that is removed when it is dropped, or by the next worker if its process is killed.
#[derive(Debug)]
pub struct TemporaryFolder(ProcessFolder);

impl TemporaryFolder {
    /// Makes a private one in `dir`. It blocks.
    pub fn new(dir: &Path) -> io::Result<Self> {
        make_private(dir).map(Self)
    }

    /// Makes one in `dir` that is as open as the umask allows. It blocks.
    pub fn shared(dir: &Path) -> io::Result<Self> {
        make(dir, BY_UMASK).map(Self)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        // What cannot be removed now is left to the next worker.
        let _ = self.0.remove();
    }
}

/// Moves the outputs that dead workers left in `from`, so that the next worker in `to` finds them.
/// It blocks.
pub fn move_outputs(from: &Path, to: &Path) -> io::Result<()> {
    let (source, outputs) = ScratchFolder::claim(from)?;
    let target = make_private(to)?;
    for (offer, _) in outputs {
        let old = source.body(offer.job, offer.task, offer.attempt);
        let new = target.path().join(old.file_name().unwrap_or_default());
        match fs::rename(&old, &new) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                fs::copy(&old, &new)?;
            }
            renamed => renamed?,
        }
    }
    source.remove();
    Ok(())
}

/// The folder that holds a worker's intermediate data.
pub(crate) struct ScratchFolder(ProcessFolder);

impl ScratchFolder {
    /// Makes a folder in `dir`, and moves the finished outputs of dead workers into it.
    pub(crate) fn claim(dir: &Path) -> io::Result<(Self, Vec<(Offer, Body)>)> {
        let scratch = Self(make_private(dir)?);
        let mut adopted = Vec::new();
        for dead in ProcessFolder::abandoned(dir, SCRATCH_PREFIX) {
            if let Ok(files) = fs::read_dir(dead.path()) {
                adopted.extend(files.flatten().filter_map(|file| scratch.adopt(&file)));
            }
            let _ = dead.remove();
        }
        Ok((scratch, adopted))
    }

    /// Moves a file here if it is a whole output, as [`body`](Self::body) names them.
    fn adopt(&self, file: &DirEntry) -> Option<(Offer, Body)> {
        let name = file.file_name().into_string().ok()?;
        let fields = name.strip_suffix(BODY_SUFFIX)?.split('-');
        let mut numbers = fields.map(|hex| u64::from_str_radix(hex, 16).ok());
        let job = JobId(numbers.next()??);
        let stage = u32::try_from(numbers.next()??).ok()?;
        let task = Task::new(stage, u32::try_from(numbers.next()??).ok()?);
        let attempt = AttemptId(numbers.next()??);

        let path = self.body(job, task, attempt);
        fs::rename(file.path(), &path).ok()?;
        let Ok(body) = Body::open(&path) else {
            let _ = fs::remove_file(path);
            return None;
        };
        let offer = Offer {
            job,
            task,
            attempt,
            digest: body.digest(),
        };
        Some((offer, body))
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// The file for an attempt's intermediate data.
    pub(crate) fn body(&self, job: JobId, task: Task, attempt: AttemptId) -> PathBuf {
        let Task { stage, index } = task;
        self.path().join(format!(
            "{job}-{stage:x}-{index:x}-{:x}{BODY_SUFFIX}",
            attempt.0
        ))
    }

    pub(crate) fn remove(&self) {
        let _ = self.0.remove();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn only_the_folders_of_this_machines_dead_workers_are_removed() {
        let dir = tempfile::tempdir().unwrap();
        let (alive, _) = ScratchFolder::claim(dir.path()).unwrap();
        let dead = ScratchFolder::claim(dir.path())
            .unwrap()
            .0
            .path()
            .to_owned();
        fs::write(dead.join("1-0-0-1.body"), "cut short").unwrap();

        // It was killed before it made its lock.
        let unborn = PathBuf::from(format!("{}0", dead.display()));
        // Where locks are local to each machine, this one's looks free.
        let elsewhere = dir
            .path()
            .join("mr-worker-0123456789abcdef-0123456789abcdef");
        let users = dir.path().join("mr-worker-notes");
        for folder in [&unborn, &elsewhere, &users] {
            fs::create_dir(folder).unwrap();
        }
        fs::write(elsewhere.join("owner.lock"), "").unwrap();

        let (new, adopted) = ScratchFolder::claim(dir.path()).unwrap();
        assert!(adopted.is_empty());
        assert!(alive.path().exists() && elsewhere.exists() && users.exists());
        assert!(!dead.exists() && !unborn.exists());
        assert_eq!(fs::metadata(new.path()).unwrap().mode() & 0o777, PRIVATE);
        assert_eq!(fs::read_dir(new.path()).unwrap().count(), 1);
    }
}
