//! Outputs that wait on this machine's disk for their users, who need share no folder with it.
//!
//! Each belongs to the stream that asked for it, and ends with that. So none outlasts its user or
//! this leader.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_core::JobId;
use mr_protocol::blocking;
use mr_store::{Destination, InputList, ProcessFolder};
use mr_transport::Stream;
use parking_lot::Mutex;

use crate::relay;

/// The dot keeps these folders out of any job's input.
const PREFIX: &str = ".mr-held-";
const PRIVATE: u32 = 0o700;

/// Why a job fails whose user has gone.
pub(crate) const USER_LOST: &str =
    "the job was ended, since the connection to the process that awaited its output was lost";
/// Why a job fails whose output an earlier leader held.
pub(crate) const HOLDER_LOST: &str = "the coordinator that held the job's output has stopped or \
    been replaced; run the job again, or write to a folder, which outlasts a coordinator";

/// Where a coordinator holds outputs.
pub(crate) struct HeldOutputs {
    dir: PathBuf,
    folders: HeldFolders,
}

/// The folders that exist. One is removed while this is locked, so that a process which is about to
/// exit waits for that.
type HeldFolders = Arc<Mutex<Vec<ProcessFolder>>>;

impl HeldOutputs {
    pub(crate) fn new(dir: &Path) -> Arc<Self> {
        Arc::new(Self {
            dir: dir.to_owned(),
            folders: HeldFolders::default(),
        })
    }

    /// Removes what killed coordinators of this machine have left.
    pub(crate) async fn sweep(&self) {
        let dir = self.dir.clone();
        blocking(move || {
            for folder in ProcessFolder::abandoned(&dir, PREFIX) {
                let _ = folder.remove();
            }
        })
        .await;
    }

    /// Makes a folder, and stages the job's output there. It blocks.
    pub(crate) fn add(&self, job: JobId) -> Result<(Arc<HeldFolder>, Destination), String> {
        self.try_add(job).map_err(|error| {
            format!(
                "the coordinator cannot hold the job's output in {}: {error}; give it another \
                 `--dir`, or write to a folder",
                self.dir.display()
            )
        })
    }

    fn try_add(&self, job: JobId) -> io::Result<(Arc<HeldFolder>, Destination)> {
        fs::create_dir_all(&self.dir)?;
        let folder = ProcessFolder::make(&self.dir.canonicalize()?, PREFIX, PRIVATE)?;
        let path = folder.path().to_owned();
        self.folders.lock().push(folder);
        let folders = self.folders.clone();
        let folder = Arc::new(HeldFolder { path, folders });
        let no_inputs = InputList::default();
        let destination = Destination::prepare(folder.output(), job.0, false, &no_inputs)?;
        Ok((folder, destination))
    }
}

/// Removes every held output when it is dropped. A process that is told to stop may exit before its
/// streams have dropped theirs.
pub(crate) struct RemoveOnDrop(pub(crate) Arc<HeldOutputs>);

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        for folder in self.0.folders.lock().drain(..) {
            let _ = folder.remove();
        }
    }
}

/// The folder for one job's output, which is removed when it is dropped.
pub(crate) struct HeldFolder {
    path: PathBuf,
    folders: HeldFolders,
}

impl HeldFolder {
    /// It exists only once it is complete.
    fn output(&self) -> PathBuf {
        self.path.join("out")
    }

    /// Sends the names of the output's files, and then each file.
    pub(crate) async fn send(&self, stream: &mut Stream) -> mr_transport::Result<()> {
        let output = self.output();
        let names = blocking(move || list_files(&output, "")).await;
        let names = names.map_err(|error| format!("it cannot list the files: {error}"));
        stream.sender.send(&names).await?;
        for name in names.unwrap_or_default() {
            let path = self.output().join(name);
            let open = move || {
                let file = File::open(path)?;
                let len = file.metadata()?.len();
                Ok(file.take(len))
            };
            relay::send(stream, blocking(open).await).await?;
        }
        Ok(())
    }
}

impl Drop for HeldFolder {
    fn drop(&mut self) {
        let mut folders = self.folders.lock();
        for folder in folders.extract_if(.., |folder| folder.path() == self.path) {
            // What cannot be removed now is left to the next sweep.
            let _ = folder.remove();
        }
    }
}

/// The paths of the files at any depth of `folder`, each after `prefix`.
fn list_files(folder: &Path, prefix: &str) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            names.extend(list_files(&entry.path(), &format!("{name}/"))?);
        } else {
            names.push(name);
        }
    }
    Ok(names)
}
