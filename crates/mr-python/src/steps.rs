//! The operators that call a user's function on each item.

use mr::Steps;
use mr::flow::Next;
use mr::{Data, Result};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::function::Function;
use crate::{Item, Items, attempt};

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

pub(crate) fn map(items: Items<'_>, function: Function) -> Items<'_> {
    let step = move |item: Item| {
        let mapped = function.get(item.py())?.call1((&item,));
        attempt::unless_failed(mapped, &item)
    };
    items.try_flat_map(step).boxed()
}

pub(crate) fn filter(items: Items<'_>, function: Function) -> Items<'_> {
    let step = move |item: Item| {
        let verdict = function.get(item.py())?.call1((&item,));
        let is_kept =
            attempt::unless_failed(verdict.and_then(|verdict| verdict.is_truthy()), &item)?;
        Ok((is_kept == Some(true)).then_some(item))
    };
    items.try_flat_map(step).boxed()
}

pub(crate) fn flat_map(items: Items<'_>, function: Function) -> Items<'_> {
    let step = move |item: Item, next: &mut Next<'_, Item>| {
        let mapped = function.get(item.py())?.call1((&item,));
        emit_all(mapped, next, |error| attempt::fail_item(error, &item))
    };
    items.process(step).boxed()
}

/// Emits the items of what a function has returned. `failed` gets its exception, if it raises one.
#[inline(always)]
fn emit_all(
    returned: PyResult<Item>,
    next: &mut Next<'_, Item>,
    failed: impl FnOnce(PyErr) -> Result<()>,
) -> Result<()> {
    let iterator = returned.and_then(|returned| {
        if returned.is_none() {
            return Err(PyTypeError::new_err(
                "the function returned None, and must return an iterable; return [] for no items",
            ));
        }
        returned.try_iter()
    });
    let iterator = match iterator {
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
    emit_all(returned, next, |error| Err(attempt::fail(error)))?;
    attempt::detach_from_line();
    Ok(())
}

pub(crate) fn map_batches(items: Items<'_>, function: Function, size: usize) -> Items<'_> {
    items.process_with_state(
        || Ok(Vec::new()),
        move |batch: &mut Vec<Item>, item, next| {
            let is_last = item.is_none();
            batch.extend(item);
            if batch.is_empty() || batch.len() < size && !is_last {
                return Ok(());
            }
            let py = batch[0].py();
            let list = PyList::new(py, batch.drain(..))?;
            emit_batch(function.get(py)?.call1((list,)), size, next)
        },
    )
}

/// The calls of an `async` function that are in flight, as `mr._async.Window` keeps them.
struct Window(Item);

impl Drop for Window {
    fn drop(&mut self) {
        let _ = self.0.call_method0("cancel");
    }
}

/// `function` makes a window.
pub(crate) fn map_async(items: Items<'_>, function: Function) -> Items<'_> {
    let start = move || {
        let window = function.get(attempt::python())?.call0();
        window.map(Window).map_err(attempt::fail)
    };
    items.process_with_state(start, |Window(window), item, next| {
        let ended = match item {
            Some(item) => window.call_method1("add", (item,)),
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
