//! Getting ready for a job: its code, its side files, and whether its files are in sight.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Component, Path};
use std::sync::{Arc, Mutex, PoisonError};

use mr_data::Runner;
use mr_job::{FileInfo, FileList};
use mr_protocol::{Executable, FromWorker, JobSpec};
use mr_store::BlobId;
use tempfile::TempDir;

use crate::files::Relay;

/// Why a worker is not ready for a job.
pub(crate) enum Unprepared {
    /// It cannot run the job.
    Refused(String),
    /// The job's files stopped coming from the leader.
    Interrupted(io::Error),
}

/// What getting ready comes to.
pub(crate) enum Prepared {
    Loaded(Job),
    /// The job's own program, with the name [`PROGRAM`] in this folder.
    Foreign(TempDir),
}

pub(crate) const PROGRAM: &str = "program";

pub(crate) struct Job {
    pub(crate) spec: Arc<JobSpec>,
    pub(crate) files: FileList,
    /// Holds the side files.
    pub(crate) folder: TempDir,
    pub(crate) sees_inputs: bool,
    pub(crate) sees_output: bool,
    /// The code, and whether its setup has run.
    runner: Mutex<(Arc<dyn Runner>, bool)>,
}

impl Job {
    /// It blocks.
    pub(crate) fn prepare(spec: Arc<JobSpec>, relay: &Relay) -> Result<Prepared, Unprepared> {
        let (config, scratch) = (&relay.shared.config, relay.shared.scratch.path());
        let unwritten = |error: io::Error| match error.kind() {
            io::ErrorKind::ConnectionAborted => Unprepared::Interrupted(error),
            _ => Unprepared::Refused(format!(
                "cannot put the job's files in {}: {error}",
                scratch.display()
            )),
        };
        let loaded = catch_unwind(AssertUnwindSafe(|| config.catalog.load(&spec.code)));
        let loaded = loaded.unwrap_or_else(|_| Err("the code that builds the job panicked".into()));
        let folder = TempDir::with_prefix_in("job-", scratch).map_err(unwritten)?;
        let runner = match (loaded, &spec.code.executable) {
            (Ok(runner), _) => runner,
            (Err(_), Some(Executable { platform, blob })) if config.guest.is_none() => {
                let here = Executable::this_platform();
                if *platform != here {
                    return Err(Unprepared::Refused(format!(
                        "the job's program is built for {platform}, and this worker runs on {here}"
                    )));
                }
                deliver(relay, *blob, folder.path(), Path::new(PROGRAM), true)
                    .map_err(unwritten)?;
                return Ok(Prepared::Foreign(folder));
            }
            (Err(reason), _) => return Err(Unprepared::Refused(reason)),
        };
        for file in &spec.side_files {
            deliver(
                relay,
                file.blob,
                folder.path(),
                file.name.as_ref(),
                file.is_executable,
            )
            .map_err(unwritten)?;
        }
        let listed = spec.clone();
        let describe = move |index| {
            let input = listed.inputs.get(index);
            let input = input.expect("a task names only the job's files");
            FileInfo {
                name: input.name.to_string_lossy().into_owned(),
                tag: listed.tags[input.argument].clone(),
                len: input.len,
            }
        };
        Ok(Prepared::Loaded(Self {
            files: FileList::new(spec.inputs.len(), describe),
            sees_inputs: spec.inputs.is_visible(),
            sees_output: spec.destination.is_writable(),
            runner: Mutex::new((runner, false)),
            folder,
            spec,
        }))
    }

    pub(crate) fn ready(&self) -> FromWorker {
        FromWorker::Ready {
            job: self.spec.id,
            is_direct: self.sees_inputs && self.sees_output,
        }
    }

    /// The job's code. The first attempt runs its setup, and any others wait for that.
    pub(crate) fn runner(&self) -> Result<Arc<dyn Runner>, mr_data::Error> {
        let mut runner = self.runner.lock().unwrap_or_else(PoisonError::into_inner);
        if !runner.1 {
            *runner = (runner.0.clone().prepare(self.folder.path())?, true);
        }
        Ok(runner.0.clone())
    }
}

/// Tasks share the file, so it is read-only.
fn deliver(
    relay: &Relay,
    blob: BlobId,
    folder: &Path,
    name: &Path,
    is_executable: bool,
) -> io::Result<()> {
    if !name
        .components()
        .all(|component| matches!(component, Component::Normal(_)))
    {
        return Err(io::Error::other(format!(
            "{} is not a name within a folder",
            name.display()
        )));
    }
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    let mode = if is_executable { 0o500 } else { 0o400 };
    relay.blob(
        blob,
        &mut File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)?,
    )
}
