//! Getting ready for a job: its code, its side files, and whether its files are in sight.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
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
use crate::outputs::WorkerOutputs;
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
    pub(crate) outputs: Arc<WorkerOutputs>,
    pub(crate) slots: usize,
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
        Holders::new(self.peers.clone(), Some(self.outputs.clone()))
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
        let code = self.locate(&spec, &stop)?;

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

        let start_process = |program, files| {
            let starting = ProcessExecutor::start(Launcher {
                program,
                python: spec.code.python.clone(),
                slots: self.slots,
                encoded_spec: encoded_spec.clone(),
                files,
                dialer: self.dialer.clone(),
                outputs: self.outputs.clone(),
            });
            self.wait(starting, &relay.stop).map(Box::new)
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
                start_process(folder.path().join(PROGRAM), files)?
            }
            CodeLocation::Python(interpreter) => start_process(interpreter, files)?,
        };
        Ok(PreparedJob {
            executor,
            budget: self.memory.budget(memory::buffer_bytes(&spec, sight)),
            spec,
            sight,
            _folder: folder,
        })
    }

    fn locate(&self, spec: &JobSpec, stop: &CancellationToken) -> Result<CodeLocation, Unprepared> {
        if let Some(python) = &spec.code.python {
            check_platform(&python.platform)?;
            let is_users_machine = spec.origin.is_some();
            let found = self.wait(executor::find_python(python, is_users_machine), stop);
            return found.map(CodeLocation::Python);
        }
        match (
            executor::load(&*self.catalog, &spec.code),
            &spec.code.executable,
        ) {
            (Ok(runner), _) => Ok(CodeLocation::Here(runner)),
            (Err(_), Some(executable)) => {
                check_platform(&executable.platform)?;
                Ok(CodeLocation::Delivered(SideFile {
                    name: PROGRAM.into(),
                    blob: executable.blob,
                    is_executable: true,
                }))
            }
            (Err(reason), None) => Err(Unprepared::Refused(reason)),
        }
    }

    /// Waits for a step that may give a reason to refuse the job, unless `stop` fires first.
    fn wait<T>(
        &self,
        step: impl Future<Output = Result<T, String>>,
        stop: &CancellationToken,
    ) -> Result<T, Unprepared> {
        match self.peers.runtime.block_on(stop.run_until_cancelled(step)) {
            Some(ended) => ended.map_err(Unprepared::Refused),
            None => Err(Unprepared::Interrupted(io::ErrorKind::Interrupted.into())),
        }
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
    /// It is among the side files, for this interpreter to run.
    Python(PathBuf),
}

/// Refuses machine code that cannot run here.
fn check_platform(platform: &str) -> Result<(), Unprepared> {
    let here = Executable::this_platform();
    if platform != here {
        return Err(Unprepared::Refused(format!(
            "the job's program is built for {platform}, and this worker runs on {here}"
        )));
    }
    Ok(())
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
