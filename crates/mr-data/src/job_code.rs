//! Calls job code, and turns its errors and panics into a task's.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use mr_job::engine::{AttemptControl, Stopped};
use mr_job::{BadRecord, Context, Fatal};

use crate::{Error, Task};

impl Task {
    /// Runs job code for this task. If it fails or panics, the error names the task's stage.
    pub fn call<T>(&self, code: impl FnOnce() -> mr_job::Result<T>) -> Result<T, Error> {
        guard(&self.context, code).map_err(|error| explain(error, &self.stage))
    }
}

/// Runs the code with which a job loads its side data.
pub fn call_setup<T>(code: impl FnOnce() -> mr_job::Result<T>) -> Result<T, Error> {
    guard(&Context::default(), code).map_err(|error| explain(error, "the job's setup"))
}

/// Runs job code. A fault of the engine outranks whatever that code made of it.
pub(crate) fn guard<T>(
    context: &Context,
    code: impl FnOnce() -> mr_job::Result<T>,
) -> mr_job::Result<T> {
    let result =
        catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|panic| Err(panicked(&*panic)));
    match (context.take_fault(), context.check()) {
        (Some(fault), _) => Err(fault),
        // The fault may have been taken and explained by a guard within this one.
        (None, Err(stopped)) if !result.as_ref().is_err_and(|error| error.is::<Error>()) => {
            Err(stopped.into())
        }
        (None, _) => result,
    }
}

fn panicked(payload: &(dyn Any + Send)) -> mr_job::Error {
    let text = payload
        .downcast_ref::<&str>()
        .copied()
        .or(payload.downcast_ref::<String>().map(String::as_str));
    mr_job::anyhow!("the job's code panicked: {}", text.unwrap_or("no message"))
}

pub(crate) fn is_fatal(error: &mr_job::Error) -> bool {
    error
        .chain()
        .any(|cause| cause.is::<Fatal>() || cause.is::<BadRecord>())
}

/// Turns an error of job code into a task's, which says that it happened `at` this input or key.
pub(crate) fn explain(error: mr_job::Error, at: &str) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(error) => return error,
        Err(error) if error.is::<Stopped>() => return Error::Cancelled,
        Err(error) => error,
    };
    match error.downcast::<mr_job::engine::Unwritten>() {
        Ok(unwritten) => Error::Output(unwritten.0),
        Err(error) => Error::Job {
            message: format!("{at}: {error:#}"),
            fatal: is_fatal(&error),
        },
    }
}
