//! Runs a job's code in this process, on each attempt's own thread.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use mr_core::{Input, Output};
use mr_data::{Chunks, Downstream, Error, Runner, Task, Upstream};
use mr_job::engine::AttemptControl;
use mr_job::{Context, FileList, TaskInfo};
use mr_protocol::{Code, JobSpec, TaskResult, file_list};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use super::Executor;
use crate::attempt::{Attempt, AttemptError, AttemptOutput, PROGRESS_INTERVAL};
use crate::config::Catalog;
use crate::files::{AttemptFiles, JobInputs, Relay, Sight};
use crate::shuffle::{Fetcher, Holders};

/// The job that `code` names, or why this program cannot run it.
pub(crate) fn load(catalog: &dyn Catalog, code: &Code) -> Result<Arc<dyn Runner>, String> {
    let loaded = catch_unwind(AssertUnwindSafe(|| catalog.load(code)));
    loaded.unwrap_or_else(|_| Err("the code that builds the job panicked".into()))
}

/// How a worker has found a job's files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobFiles {
    /// The folder that holds the side files.
    pub(crate) folder: std::ffi::OsString,
    pub(crate) sight: Sight,
}

pub(crate) struct ThreadExecutor {
    spec: Arc<JobSpec>,
    files: JobFiles,
    file_list: FileList,
    holders: Holders,
    /// The folder for sorted runs.
    scratch: PathBuf,
    code: Mutex<JobCode>,
}

struct JobCode {
    runner: Arc<dyn Runner>,
    is_set_up: bool,
}

impl ThreadExecutor {
    pub(crate) fn new(
        spec: Arc<JobSpec>,
        runner: Arc<dyn Runner>,
        files: JobFiles,
        holders: Holders,
        scratch: PathBuf,
    ) -> Self {
        Self {
            file_list: file_list(&spec.inputs, &spec.tags),
            spec,
            files,
            holders,
            scratch,
            code: Mutex::new(JobCode {
                runner,
                is_set_up: false,
            }),
        }
    }

    /// The job's code. The first attempt runs its setup, and any others wait for that.
    fn runner(&self) -> Result<Arc<dyn Runner>, Error> {
        let mut code = self.code.lock();
        if !code.is_set_up {
            code.runner = code.runner.clone().prepare(self.files.folder.as_ref())?;
            code.is_set_up = true;
        }
        Ok(code.runner.clone())
    }

    fn context(&self, attempt: &Attempt) -> Context {
        Context::new(TaskInfo {
            job: self.spec.id.0,
            index: attempt.assignment.stretch.planned,
            attempt: attempt.assignment.attempt.0,
            reducers: self.spec.reducers,
            files: self.file_list.clone(),
            folder: self.files.folder.clone().into(),
            origin: self.spec.origin.clone().map(Into::into),
            memory: attempt.memory,
            skip_bad: self.spec.reading.skip_bad,
        })
    }
}

impl Executor for ThreadExecutor {
    fn run(
        &self,
        attempt: &Arc<Attempt>,
        downstream: Arc<dyn Downstream>,
    ) -> Result<AttemptOutput, AttemptError> {
        let spec = &self.spec;
        let assignment = &attempt.assignment;
        let context = Arc::new(self.context(attempt));
        let _watch = AbortOnDropHandle::new(tokio::spawn(watch(attempt.clone(), context.clone())));
        // A job's setup has no way to show that it lives, and may have much to load.
        let setting_up = AbortOnDropHandle::new(tokio::spawn(keep_ticking(context.clone())));
        let runner = self.runner()?;
        drop(setting_up);

        let relay = Relay {
            peers: self.holders.peers.clone(),
            job: spec.id,
            stop: attempt.stop.clone(),
        };
        let outputs = AttemptFiles::new(
            spec.clone(),
            self.files.sight,
            relay.clone(),
            assignment.attempt,
        );
        let task = Task {
            context: context.clone(),
            assignment: assignment.clone(),
            stage: spec.stages[assignment.task.stage as usize].clone(),
            splits: spec.splits.clone(),
            reading: spec.reading.clone(),
            inputs: Arc::new(JobInputs::new(spec.inputs.clone(), self.files.sight, relay)),
            outputs: Arc::new(outputs.clone()),
            upstream: Arc::new(EarlierStages {
                holders: self.holders.clone(),
                attempt: attempt.clone(),
            }),
            downstream,
            scratch: self.scratch.clone(),
        };
        let made = runner.run(&task)?;

        let result = TaskResult {
            parts: outputs.finished_parts(),
            data: made.result,
        };
        let output = Output {
            result: result.encode(),
            counters: context.counters(),
            read: made.read,
            hot_key: made.hot_key,
            rest: made.rest,
            ..Output::default()
        };
        Ok(AttemptOutput {
            output,
            digest: made.digest,
        })
    }
}

/// Passes the job's progress on to the attempt, and the attempt's end on to the job.
async fn watch(attempt: Arc<Attempt>, context: Arc<Context>) {
    let pause = || tokio::time::sleep(PROGRESS_INTERVAL);
    while attempt.stop.run_until_cancelled(pause()).await.is_some() {
        let mut progress = attempt.progress.lock();
        progress.done = context.progress();
        progress.ticks = context.ticks();
        progress.status = context.status();
    }
    context.cancel();
}

async fn keep_ticking(context: Arc<Context>) {
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        context.tick();
    }
}

struct EarlierStages {
    holders: Holders,
    attempt: Arc<Attempt>,
}

impl Upstream for EarlierStages {
    fn fetch(
        &self,
        edge: usize,
        tasks: Range<u32>,
        partitions: Range<u32>,
    ) -> Box<dyn Chunks + '_> {
        let input = Input {
            tasks,
            partitions,
            ..self.attempt.assignment.inputs[edge].clone()
        };
        Box::new(Fetcher::new(&self.holders, &self.attempt, input))
    }

    fn results(&self, edge: usize) -> Result<Vec<Vec<u8>>, Error> {
        let results = self.attempt.assignment.inputs[edge].results.iter();
        let data = results.map(|result| Some(TaskResult::decode(result)?.data));
        data.collect::<Option<_>>().ok_or(Error::Damaged)
    }
}
