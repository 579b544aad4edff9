//! The operators that call a user's function on each item.

use mr::Steps;
use mr::flow::Next;
use mr::{Data, Result};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyIterator, PyList, PyMapping, PyString, PyTuple};

use crate::function::Function;
use crate::snapshot::snapshot;
use crate::{Item, Items, attempt};

/// With `skip_bad`, this many results of one item wait until its function has ended.
const MAX_HELD_ITEMS: usize = 10_000;

/// Replaces each item with what `convert` makes of it. An exception is that item's fault.
#[inline(always)]
pub(crate) fn convert<'a, T: 'a, F>(
    items: Items<'a>,
    convert: F,
) -> Data<'a, T, impl Steps<'a, Out = T>>
where
    F: Fn(&Item) -> PyResult<T> + Send + Sync + 'static,
{
    items.try_flat_map(
        #[inline(always)]
        move |item| attempt::unless_failed(convert(&item), &item),
    )
}

/// Calls a function whose result nothing will await. A coroutine is the program's fault, not an item's.
#[inline(always)]
fn call(function: &Function, argument: &Item) -> Result<PyResult<Item>> {
    static COROUTINE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = argument.py();
    let coroutine = COROUTINE.import(py, "types", "CoroutineType")?;
    match function.get(py)?.call1((argument,)) {
        Ok(returned) if returned.is_exact_instance(coroutine) => Err(refuse_coroutine(&returned)),
        returned => Ok(returned),
    }
}

#[cold]
fn refuse_coroutine(coroutine: &Item) -> mr::Error {
    // Otherwise Python warns that it was never awaited.
    let _ = coroutine.call_method0("close");
    attempt::fail(PyTypeError::new_err(
        "the function returned a coroutine, which nothing here awaits; call it in a map that has an \
         async function or concurrency=, and filter or flatten the results after that",
    ))
}

pub(crate) fn map(items: Items<'_>, function: Function) -> Items<'_> {
    let step = move |item: Item| {
        let mapped = call(&function, &item)?;
        attempt::unless_failed(mapped, &item)
    };
    items.try_flat_map(step).boxed()
}

pub(crate) fn filter(items: Items<'_>, function: Function) -> Items<'_> {
    let step = move |item: Item| {
        let verdict = call(&function, &item)?;
        let is_kept =
            attempt::unless_failed(verdict.and_then(|verdict| verdict.is_truthy()), &item)?;
        Ok((is_kept == Some(true)).then_some(item))
    };
    items.try_flat_map(step).boxed()
}

pub(crate) fn flat_map(items: Items<'_>, function: Function) -> Items<'_> {
    let step = move |item: Item, next: &mut Next<'_, Item>| {
        let mapped = call(&function, &item)?;
        if next.context().task().skip_bad > 0 && !mapped.as_ref().is_ok_and(is_complete) {
            return emit_all_or_none(mapped, &item, next);
        }
        emit_all(mapped, next, |error| attempt::fail_item(error, &item))
    };
    items.process(step).boxed()
}

/// Whether looping over it cannot raise an exception.
fn is_complete(returned: &Item) -> bool {
    returned.is_exact_instance_of::<PyList>() || returned.is_exact_instance_of::<PyTuple>()
}

/// Emits nothing of an item that is set aside. One with too many results to hold cannot be set aside.
fn emit_all_or_none(
    returned: PyResult<Item>,
    item: &Item,
    next: &mut Next<'_, Item>,
) -> Result<()> {
    let Some(mut iterator) = attempt::unless_failed(returned.and_then(iterate), item)? else {
        return Ok(());
    };
    let mut held = Vec::new();
    for result in iterator.by_ref().take(MAX_HELD_ITEMS + 1) {
        match result {
            Ok(result) => held.push(snapshot(&result)),
            Err(error) => return attempt::fail_item(error, item),
        }
        next.context().tick();
    }
    let has_ended = held.len() <= MAX_HELD_ITEMS;
    for result in held {
        next.emit(result)?;
    }
    if has_ended {
        return Ok(());
    }
    emit_all(Ok(iterator.into_any()), next, |error| {
        Err(attempt::fail(error))
    })
}

#[inline(always)]
fn iterate(returned: Item) -> PyResult<Bound<'static, PyIterator>> {
    if returned.is_none() {
        return Err(PyTypeError::new_err(
            "the function returned None, and must return an iterable; return [] for no items",
        ));
    }
    returned.try_iter()
}

/// Emits the items of what a function has returned. `failed` gets its exception, if it raises one.
#[inline(always)]
fn emit_all(
    returned: PyResult<Item>,
    next: &mut Next<'_, Item>,
    failed: impl FnOnce(PyErr) -> Result<()>,
) -> Result<()> {
    let iterator = match returned.and_then(iterate) {
        Ok(iterator) => iterator,
        Err(error) => return failed(error),
    };
    for item in iterator {
        match item {
            Ok(item) => next.emit(item)?,
            Err(error) => return failed(error),
        }
        next.context().tick();
    }
    Ok(())
}

/// Emits what a function has returned for a batch of up to `size` items.
pub(crate) fn emit_batch(
    returned: PyResult<Item>,
    size: usize,
    next: &mut Next<'_, Item>,
) -> Result<()> {
    next.context().gate().note_batch(size);
    emit_all(returned.and_then(check_batch), next, |error| {
        Err(attempt::fail(error))
    })?;
    attempt::detach_from_line();
    Ok(())
}

/// Refuses what would give its keys, its characters or the names of its columns as items.
fn check_batch(returned: Item) -> PyResult<Item> {
    if is_complete(&returned) {
        return Ok(returned);
    }
    let advice = if returned.cast::<PyMapping>().is_ok() {
        "return [result] for one item, result.items() for pairs, or a dict for each row"
    } else if returned.is_instance_of::<PyString>() || returned.is_instance_of::<PyBytes>() {
        "return [result] for one item"
    } else if returned.get_type().name()? == "DataFrame" {
        "return its rows, as pandas gives them with .to_dict(\"records\")"
    } else {
        return Ok(returned);
    };
    Err(PyTypeError::new_err(format!(
        "the function of map_batches returned a {}, and must return a list of items; {advice}",
        returned.get_type().name()?
    )))
}

/// `follows_user` tells whether the items come from a function, which may change them while they wait.
pub(crate) fn map_batches(
    items: Items<'_>,
    function: Function,
    size: usize,
    follows_user: bool,
) -> Items<'_> {
    items.process_with_state(
        || Ok(Vec::new()),
        move |batch: &mut Vec<Item>, item, next| {
            let is_last = item.is_none();
            batch.extend(item.map(|item| if follows_user { snapshot(&item) } else { item }));
            if batch.is_empty() || batch.len() < size && !is_last {
                return Ok(());
            }
            let py = batch[0].py();
            let list = PyList::new(py, batch.drain(..))?;
            emit_batch(call(&function, &list)?, size, next)
        },
    )
}

/// The calls of an `async` function that are in flight, as `mr._async.Window` keeps them.
struct AsyncCalls(Item);

impl Drop for AsyncCalls {
    fn drop(&mut self) {
        let _ = self.0.call_method0("cancel");
    }
}

/// `function` makes a window.
pub(crate) fn map_async(items: Items<'_>, function: Function) -> Items<'_> {
    let start = move || {
        let window = function.get(attempt::python())?.call0();
        window.map(AsyncCalls).map_err(attempt::fail)
    };
    items.process_with_state(start, |AsyncCalls(window), item, next| {
        let ended = match item {
            Some(item) => window.call_method1("add", (snapshot(&item),)),
            None => window.call_method0("finish"),
        };
        for call in ended
            .and_then(|ended| ended.try_iter())
            .map_err(attempt::fail)?
        {
            let (item, task): (Item, Item) = call
                .and_then(|call| call.extract())
                .map_err(attempt::fail)?;
            match task.call_method0("result") {
                Ok(mapped) => next.emit(mapped)?,
                Err(error) => attempt::fail_item(error, &item)?,
            }
            next.context().tick();
        }
        attempt::detach_from_line();
        Ok(())
    })
}
