//! Copies of the values that wait, since the function that emitted one may go on to change it.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::Item;
use crate::codec::{EncodedItem, MAX_DEPTH};

/// A value as it is now. What cannot change is shared, and so is what cannot be pickled.
pub(crate) fn snapshot(value: &Item) -> Item {
    copy(value, 0).unwrap_or_else(|| copy_whole(value))
}

/// It gives nothing for a value that is nested so deeply that it may hold itself.
fn copy(value: &Item, depth: usize) -> Option<Item> {
    if value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_exact_instance_of::<PyBytes>()
        || value.is_none()
    {
        return Some(value.clone());
    }
    if depth > MAX_DEPTH {
        return None;
    }
    let py = value.py();
    let part = |part: Item| copy(&part, depth + 1);
    if let Ok(tuple) = value.cast_exact::<PyTuple>() {
        let parts: Vec<Item> = tuple.iter().map(part).collect::<Option<_>>()?;
        Some(PyTuple::new(py, parts).ok()?.into_any())
    } else if let Ok(list) = value.cast_exact::<PyList>() {
        let parts: Vec<Item> = list.iter().map(part).collect::<Option<_>>()?;
        Some(PyList::new(py, parts).ok()?.into_any())
    } else if let Ok(dict) = value.cast_exact::<PyDict>() {
        let copied = dict.copy().ok()?;
        for (key, original) in dict {
            let value = copy(&original, depth + 1)?;
            if !value.is(&original) {
                copied.set_item(key, value).ok()?;
            }
        }
        Some(copied.into_any())
    } else if is_immutable(value).ok()? {
        Some(value.clone())
    } else {
        Some(copy_whole(value))
    }
}

fn is_immutable(value: &Item) -> PyResult<bool> {
    static TYPES: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let types = TYPES.import(value.py(), "mr._values", "immutable_types")?;
    types.call0()?.contains(value.get_type())
}

fn copy_whole(value: &Item) -> Item {
    let copied = EncodedItem::of(value).and_then(|packed| packed.unpack(value.py()));
    copied.unwrap_or_else(|_| value.clone())
}
