//! An executor's process, which runs every task on Python's main thread.
//!
//! So what a user's class has built in one task may be tied to its thread, as a connection to SQLite
//! is, and a function may set signal handlers.

use std::path::Path;
use std::sync::{Arc, mpsc};

use mr::App;
use mr_data::{Error, PlannedStage, Runner, Shape, Splits, Task, TaskOutput};
use mr_flow::Pipeline;
use mr_job::engine::decode_value;
use pyo3::prelude::*;

use crate::attempt;
use crate::plan::PythonPlan;

/// The name of every Python job.
pub(crate) const JOB: &str = "python";

/// The name and the digest of each function and module that a job's result depends on.
pub(crate) type Fingerprints = Vec<(String, Vec<u8>)>;

/// An attempt that waits for the main thread.
pub(crate) struct MainThreadCall {
    pipeline: Arc<Pipeline>,
    task: Task,
    runtime: tokio::runtime::Handle,
    reply: mpsc::Sender<Result<TaskOutput, Error>>,
}

struct PythonRunner {
    pipeline: Arc<Pipeline>,
    fingerprints: Fingerprints,
    /// Only an executor has one. The user's process just plans.
    main_thread: Option<mpsc::Sender<MainThreadCall>>,
}

/// The program whose one job takes a plan as its options.
pub(crate) fn app(
    fingerprints: Fingerprints,
    main_thread: Option<mpsc::Sender<MainThreadCall>>,
) -> App {
    App::new().runner_from_bytes(JOB, move |options| {
        let plan: PythonPlan = serde_json::from_str(decode_value(options)?)?;
        Ok(Arc::new(PythonRunner {
            pipeline: Pipeline::new(|flow| Ok(plan.build(&flow)))?.into(),
            fingerprints: fingerprints.clone(),
            main_thread: main_thread.clone(),
        }))
    })
}

/// Runs attempts for the worker that started this process. The process exits when that is gone.
#[pyfunction]
pub(crate) fn execute(py: Python<'_>) {
    let (main_thread, mut orders) = mpsc::channel();
    std::thread::spawn(move || app(Vec::new(), Some(main_thread)).work_if_asked());
    loop {
        let waiting = &mut orders;
        let Ok(order) = py.detach(move || waiting.recv()) else {
            // The other thread is about to end the process with its own verdict.
            return;
        };
        let _runtime = order.runtime.enter();
        let ended = attempt::run(py, &order.task, || order.pipeline.run(&order.task));
        drop(order.task);
        let _ = order.reply.send(ended);
    }
}

impl Runner for PythonRunner {
    fn shape(&self) -> Shape {
        Shape {
            // The package asks for none, unless its user does.
            refuses_backups: false,
            ..self.pipeline.shape()
        }
    }

    fn stages(&self, splits: &Splits, partitions: u32) -> Vec<PlannedStage> {
        self.pipeline.stages(splits, partitions)
    }

    fn fingerprints(&self) -> Fingerprints {
        self.fingerprints.clone()
    }

    fn prepare(self: Arc<Self>, _: &Path) -> Result<Arc<dyn Runner>, Error> {
        Ok(self)
    }

    fn run(&self, task: &Task) -> Result<TaskOutput, Error> {
        let main_thread = self.main_thread.as_ref().expect("only executors run tasks");
        let (reply, ended) = mpsc::channel();
        let _ = main_thread.send(MainThreadCall {
            pipeline: self.pipeline.clone(),
            task: task.clone(),
            runtime: tokio::runtime::Handle::current(),
            reply,
        });
        ended.recv().unwrap_or(Err(Error::Cancelled))
    }
}
