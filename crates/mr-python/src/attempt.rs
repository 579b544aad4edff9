//! The attempt that this thread runs, and what becomes of the exceptions in it.

use std::cell::RefCell;
use std::io::Write;
use std::sync::Arc;

use mr_data::formats::SKIPPED_FOLDER;
use mr_data::{Error, FileNumber, Task, TaskOutput};
use mr_job::engine::{AttemptControl, counter};
use mr_job::{BadRecord, Context, Fatal, Result, anyhow};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::Item;

/// The engine numbers its own lists of skipped lines below this.
const FIRST_LIST_PIECE: u32 = 1_000_000;

thread_local! {
    static ATTEMPT: RefCell<Option<AttemptScope>> = const { RefCell::new(None) };
}

struct AttemptScope {
    context: Arc<Context>,
    /// The latest exception, of which the engine's errors can carry only a few words.
    raised: Option<Raised>,
    /// Why items were set aside, if they stem from the line that is being read.
    of_this_line: Vec<String>,
    /// The same for items that no line can be named for.
    of_no_line: Vec<String>,
}

struct Raised {
    summary: String,
    error: PyErr,
}

/// Python, for code that the engine calls with no token.
#[allow(unsafe_code)]
#[inline]
pub(crate) fn python() -> Python<'static> {
    assert!(
        ATTEMPT.with_borrow(Option::is_some),
        "items exist only within an attempt"
    );
    // SAFETY: `ATTEMPT` is set only within `run`, whose thread is attached and does not detach. What is
    // made from this token cannot be sent to another thread, and a flow keeps no item beyond its task.
    unsafe { Python::assume_attached() }
}

fn with_attempt<T>(code: impl FnOnce(&mut AttemptScope) -> T) -> T {
    ATTEMPT.with_borrow_mut(|attempt| code(attempt.as_mut().expect("an attempt runs")))
}

pub(crate) fn context() -> Arc<Context> {
    with_attempt(|attempt| attempt.context.clone())
}

/// Runs an attempt. If an exception fails it, the message ends with all that the user's process
/// needs to raise that again.
pub(crate) fn run(
    py: Python<'_>,
    task: &Task,
    code: impl FnOnce() -> Result<TaskOutput, Error>,
) -> Result<TaskOutput, Error> {
    ATTEMPT.set(Some(AttemptScope {
        context: task.context.clone(),
        raised: None,
        of_this_line: Vec::new(),
        of_no_line: Vec::new(),
    }));
    let mut ended = code();
    detach_from_line();
    let attempt = ATTEMPT.take().expect("it was set above");
    let _ = call_errors(py, "flush_streams", ());

    if let (Err(Error::Job { message, .. }), Some(raised)) = (&mut ended, attempt.raised)
        && message.contains(&raised.summary)
        && let Ok(report) = call_errors(py, "report", (raised.error.into_value(py),))
    {
        *message += &report.to_string();
    }
    let output = ended?;
    list_set_aside(task, &attempt.of_no_line).map_err(Error::Output)?;
    Ok(output)
}

fn list_set_aside(task: &Task, reasons: &[String]) -> std::io::Result<()> {
    if reasons.is_empty() {
        return Ok(());
    }
    task.context.count(counter::SKIPPED, reasons.len() as u64);
    let number = FileNumber {
        number: task.assignment.task.index,
        item: 0,
        piece: FIRST_LIST_PIECE + task.assignment.task.stage,
    };
    let mut file = task.outputs.numbered(number).create(SKIPPED_FOLDER)?;
    let lines: String = reasons
        .iter()
        .map(|reason| format!("{}\t{reason}\n", task.stage))
        .collect();
    file.write_all(lines.as_bytes())?;
    file.finish()
}

fn call_errors<'py>(
    py: Python<'py>,
    name: &str,
    arguments: impl pyo3::call::PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    py.import("mr._errors")?.call_method1(name, arguments)
}

/// Keeps an exception for the attempt's report, and gives it in one line.
fn keep(error: PyErr, item: Option<&Item>) -> String {
    let py = python();
    let item = item.cloned();
    let summary = call_errors(py, "summarize", (error.value(py), item.as_slice()));
    let summary = summary.map_or_else(|_| error.to_string(), |summary| summary.to_string());
    let raised = Raised {
        summary: summary.clone(),
        error,
    };
    // The earlier exception is dropped after the borrow, since that may run Python code.
    drop(with_attempt(|attempt| attempt.raised.replace(raised)));
    summary
}

/// Whether another attempt may well succeed.
fn is_transient(error: &PyErr) -> bool {
    let py = python();
    let verdict = call_errors(py, "is_transient", (error.value(py),));
    verdict.is_ok_and(|verdict| verdict.is_truthy().unwrap_or(false))
}

fn end_attempt(error: PyErr, item: Option<&Item>) -> mr_job::Error {
    if is_transient(&error) {
        anyhow!(keep(error, item))
    } else {
        Fatal(keep(error, item)).into()
    }
}

/// The error that ends the attempt for an exception which is not the fault of one item.
#[cold]
pub(crate) fn fail(error: PyErr) -> mr_job::Error {
    end_attempt(error, None)
}

/// Sets aside an item that has caused an exception, or fails if no more may be. An outage or a
/// call of `sys.exit` is not the item's fault, so it fails too.
#[cold]
pub(crate) fn fail_item(error: PyErr, item: &Item) -> Result<()> {
    let has_room = with_attempt(|attempt| {
        let counted = attempt.context.counter(counter::SKIPPED);
        let uncounted = attempt.of_this_line.len() + attempt.of_no_line.len();
        counted + (uncounted as u64) < attempt.context.task().skip_bad
    });
    if !has_room || !error.is_instance_of::<PyException>(python()) || is_transient(&error) {
        return Err(end_attempt(error, Some(item)));
    }
    let summary = keep(error, Some(item));
    with_attempt(|attempt| attempt.of_this_line.push(summary));
    Ok(())
}

/// Ends the work on a line or a row. If any of its items were set aside, the error makes the
/// engine list them under its file and number.
#[inline]
pub(crate) fn finish_line(context: &Context) -> Result<()> {
    if context.task().skip_bad == 0 {
        return Ok(());
    }
    let reasons = with_attempt(|attempt| std::mem::take(&mut attempt.of_this_line));
    if reasons.is_empty() {
        return Ok(());
    }
    // The engine counts the line as one.
    context.count(counter::SKIPPED, reasons.len() as u64 - 1);
    Err(BadRecord(reasons.join("; ")).into())
}

/// Notes that the items which were just set aside need not stem from the line that is being read.
pub(crate) fn detach_from_line() {
    with_attempt(|attempt| attempt.of_no_line.append(&mut attempt.of_this_line));
}

/// The error that ends the attempt when two values cannot be folded.
#[cold]
pub(crate) fn fail_values(error: PyErr, values: (Item, Item)) -> mr_job::Error {
    let values = values.into_pyobject(python()).ok().map(Bound::into_any);
    end_attempt(error, values.as_ref())
}

pub(crate) fn is_stopped() -> bool {
    with_attempt(|attempt| attempt.context.check().is_err())
}

/// What was made of an item, or nothing if that raised an exception and the item is set aside.
#[inline(always)]
pub(crate) fn unless_failed<T>(made: PyResult<T>, item: &Item) -> Result<Option<T>> {
    match made {
        Ok(made) => Ok(Some(made)),
        Err(error) => fail_item(error, item).map(|()| None),
    }
}
