//! Getting ready for a job: its code, its side files, and whether its files are in sight.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};
use std::sync::Arc;

use bytes::Bytes;
use mr_protocol::{Executable, JobSpec, SideFile};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::config::Catalog;
use crate::dialer::Dialer;
use crate::executor::{self, Executor, JobFiles, Launcher, ProcessExecutor, ThreadExecutor};
use crate::files::{Relay, Sight};
use crate::memory::{self, TaskBudget, TaskMemory};
use crate::outputs::HeldOutputs;
use crate::peers::Peers;
use crate::shuffle::Holders;

/// The name of a job's own program, and that of the folder of its side files beside it.
const PROGRAM: &str = "program";
const SIDE_FILES: &str = "files";
/// Tasks share a delivered file, so it is read-only.
const READ_ONLY: u32 = 0o400;
const EXECUTABLE: u32 = 0o500;

/// What all of a worker's jobs share.
pub(crate) struct WorkerServices {
    pub(crate) catalog: Arc<dyn Catalog>,
    pub(crate) outputs: Arc<HeldOutputs>,
    pub(crate) memory: TaskMemory,
    pub(crate) dialer: Arc<Dialer>,
    pub(crate) peers: Arc<Peers>,
}

/// A job whose attempts can run.
pub(crate) struct PreparedJob {
    pub(crate) executor: Box<dyn Executor>,
    pub(crate) spec: Arc<JobSpec>,
    pub(crate) sight: Sight,
    pub(crate) budget: TaskBudget,
    _folder: TempDir,
}

/// Why a worker is not ready for a job.
pub(crate) enum Unprepared {
    /// It cannot run the job.
    Refused(String),
    /// The job's files stopped coming from the leader.
    Interrupted(io::Error),
}

impl WorkerServices {
    pub(crate) fn holders(&self) -> Holders {
        Holders {
            peers: self.peers.clone(),
            local: Some(self.outputs.clone()),
        }
    }

    /// Gets ready for a job, unless `stop` fires first. It blocks.
    pub(crate) fn prepare(
        &self,
        encoded_spec: &Bytes,
        stop: CancellationToken,
    ) -> Result<PreparedJob, Unprepared> {
        let spec = JobSpec::decode(encoded_spec)
            .ok_or(Unprepared::Refused("its description is malformed".into()))?;
        let spec = Arc::new(spec);
        let code = match (
            executor::load(&*self.catalog, &spec.code),
            &spec.code.executable,
        ) {
            (Ok(runner), _) => CodeLocation::Here(runner),
            (Err(_), Some(executable)) => CodeLocation::Delivered(check_platform(executable)?),
            (Err(reason), None) => return Err(Unprepared::Refused(reason)),
        };

        let unwritten = |error| self.explain(error);
        let relay = Relay {
            peers: self.peers.clone(),
            job: spec.id,
            stop,
        };
        let folder = TempDir::with_prefix_in("job-", self.outputs.folder()).map_err(unwritten)?;
        let side_folder = folder.path().join(SIDE_FILES);
        fs::create_dir(&side_folder).map_err(unwritten)?;
        for file in &spec.side_files {
            deliver(&relay, file, &side_folder).map_err(unwritten)?;
        }
        let sight = Sight::of(&spec);
        let files = JobFiles {
            folder: side_folder.into(),
            sight,
        };

        let executor: Box<dyn Executor> = match code {
            CodeLocation::Here(runner) => {
                let scratch = self.outputs.folder().to_owned();
                Box::new(ThreadExecutor::new(
                    spec.clone(),
                    runner,
                    files,
                    self.holders(),
                    scratch,
                ))
            }
            CodeLocation::Delivered(program) => {
                deliver(&relay, &program, folder.path()).map_err(unwritten)?;
                let starting = ProcessExecutor::start(Launcher {
                    program: folder.path().join(PROGRAM),
                    encoded_spec: encoded_spec.clone(),
                    files,
                    dialer: self.dialer.clone(),
                    outputs: self.outputs.clone(),
                });
                let started = self
                    .peers
                    .runtime
                    .block_on(relay.stop.run_until_cancelled(starting));
                let started =
                    started.ok_or(Unprepared::Interrupted(io::ErrorKind::Interrupted.into()))?;
                Box::new(started.map_err(Unprepared::Refused)?)
            }
        };
        Ok(PreparedJob {
            executor,
            budget: self.memory.budget(memory::buffer_bytes(&spec, sight)),
            spec,
            sight,
            _folder: folder,
        })
    }

    fn explain(&self, error: io::Error) -> Unprepared {
        if error.kind() == io::ErrorKind::ConnectionAborted {
            return Unprepared::Interrupted(error);
        }
        let scratch = self.outputs.folder().display();
        Unprepared::Refused(format!("cannot put the job's files in {scratch}: {error}"))
    }
}

/// Where a job's code is.
enum CodeLocation {
    /// This program has it.
    Here(Arc<dyn mr_data::Runner>),
    /// It is in a program that the coordinator has.
    Delivered(SideFile),
}

/// The job's program as a file to deliver, if it can run here.
fn check_platform(executable: &Executable) -> Result<SideFile, Unprepared> {
    let here = Executable::this_platform();
    if executable.platform != here {
        return Err(Unprepared::Refused(format!(
            "the job's program is built for {}, and this worker runs on {here}",
            executable.platform
        )));
    }
    Ok(SideFile {
        name: PROGRAM.into(),
        blob: executable.blob,
        is_executable: true,
    })
}

fn deliver(relay: &Relay, file: &SideFile, folder: &Path) -> io::Result<()> {
    let name = Path::new(&file.name);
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
    let mode = if file.is_executable {
        EXECUTABLE
    } else {
        READ_ONLY
    };
    let mut copy = File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?;
    relay.blob(file.blob, &mut copy)
}
