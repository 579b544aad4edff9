//! Runs a job, or the command line, for the user's own process.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use mr::hosted::{HostedOptions, Interpreter};
use mr::{App, RunError};
use mr_protocol::Executable;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::codec::EncodedItem;
use crate::executor::{self, Fingerprints};

pyo3::create_exception!(
    mr._native,
    Failure,
    PyException,
    "A message of the engine, and whether it is about wrong usage."
);

fn failure(error: RunError) -> PyErr {
    let is_usage = matches!(error, RunError::Usage(_) | RunError::OtherJob { .. });
    Failure::new_err((error.to_string(), is_usage))
}

/// The fields of `mr._running.Request`.
#[derive(FromPyObject)]
pub(crate) struct RunRequest {
    plan: String,
    arguments: Vec<OsString>,
    fingerprints: Fingerprints,
    version: String,
    interpreter: OsString,
    requirements: Vec<String>,
    source: String,
    shows_progress: bool,
    reads_items: bool,
}

#[derive(IntoPyObject)]
pub(crate) struct RunResult<'py> {
    counters: BTreeMap<String, u64>,
    seconds: f64,
    items: Vec<Bound<'py, PyAny>>,
}

/// Runs a job. An exception from a signal's handler stops it, and is raised once it has stopped.
#[pyfunction]
pub(crate) fn run(py: Python<'_>, request: RunRequest) -> PyResult<RunResult<'_>> {
    let options = HostedOptions::parse(request.arguments).map_err(failure)?;
    let python = mr_protocol::Python {
        version: request.version,
        interpreter: request.interpreter,
        platform: Executable::this_platform(),
        requirements: request.requirements,
        source: request.source,
    };
    let run = executor::app(request.fingerprints, None).start_with(executor::JOB, &request.plan);

    let mut interruption = None;
    let is_interrupted = || match Python::attach(|py| py.check_signals()) {
        Ok(()) => false,
        Err(error) => {
            interruption = Some(error);
            true
        }
    };
    let ended = py.detach(|| run.attend(options, python, request.shows_progress, is_interrupted));
    if let Some(error) = interruption {
        return Err(error);
    }
    let attended = ended.map_err(failure)?;

    let mut packed: Vec<EncodedItem> = Vec::new();
    if request.reads_items {
        mr::read_records(attended.folder(), |item| packed.push(item)).map_err(failure)?;
    }
    let items = packed.into_iter().map(|item| item.unpack(py));
    Ok(RunResult {
        counters: attended.summary().counters.clone(),
        seconds: attended.summary().elapsed.as_secs_f64(),
        items: items.collect::<PyResult<_>>()?,
    })
}

/// Runs the command `mr`, and gives its exit code.
#[pyfunction]
pub(crate) fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| App::with_builtin_jobs().run_with(arguments))
}

/// Says how workers are started in child processes and on hosts.
#[pyfunction]
pub(crate) fn set_interpreter(
    path: PathBuf,
    arguments: Vec<String>,
    library: PathBuf,
    launcher: String,
) {
    let interpreter = Interpreter {
        path,
        arguments,
        library,
        launcher,
    };
    interpreter.install();
}

/// The folder of a checkpoint or of a job's files. If this process is killed, the next one beside it
/// removes it.
#[pyclass(module = "mr._native")]
pub(crate) struct ScratchFolder {
    #[pyo3(get)]
    path: PathBuf,
    folder: Option<mr_worker::TemporaryFolder>,
}

#[pymethods]
impl ScratchFolder {
    #[new]
    fn new(arguments: Vec<OsString>) -> PyResult<Self> {
        let options = HostedOptions::parse(arguments).map_err(failure)?;
        let folder = options.checkpoint_folder().map_err(failure)?;
        Ok(Self {
            path: folder.path().to_owned(),
            folder: Some(folder),
        })
    }

    fn remove(&mut self) {
        self.folder = None;
    }
}
