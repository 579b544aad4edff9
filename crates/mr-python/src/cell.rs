//! A Python value as the engine's writers see it.

use std::cell::RefCell;
use std::collections::HashSet;

use pyo3::exceptions::{PyOverflowError, PyRecursionError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer};

use crate::Item;
use crate::codec::exact_int;

const MAX_DEPTH: usize = 100;
const MAX_NAMES: usize = 100_000;

/// A value that is known to be writable. Making it first lets an item that is not fail as a whole.
pub(crate) enum WritableCell {
    Null,
    Bool(bool),
    Int(i64),
    WideInt(i128),
    Float(f64),
    /// It is known to be Unicode.
    Text(Bound<'static, PyString>),
    Bytes(Bound<'static, PyBytes>),
    /// The name of a newtype that stands for a column's type, and the text of a value of that.
    Typed(&'static str, String),
    List(Vec<WritableCell>),
    Map(Vec<(WritableCell, WritableCell)>),
    Struct(Vec<(&'static str, WritableCell)>),
}

/// What a dict with text for its keys becomes. Only Parquet tells the two apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dicts {
    Maps,
    Structs,
}

impl WritableCell {
    pub(crate) fn of(value: &Item, dicts: Dicts) -> PyResult<Self> {
        Self::within(value, dicts, 0)
    }

    fn within(value: &Item, dicts: Dicts, depth: usize) -> PyResult<Self> {
        static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if depth > MAX_DEPTH {
            return Err(PyRecursionError::new_err(format!(
                "a value that is written may be nested {MAX_DEPTH} deep at most"
            )));
        }
        let part = |part: Item| Self::within(&part, dicts, depth + 1);
        Ok(if let Ok(text) = value.cast_exact::<PyString>() {
            text.to_str()?;
            Self::Text(text.clone())
        } else if let Some(number) = exact_int(value) {
            Self::Int(number)
        } else if let Ok(number) = value.cast_exact::<PyFloat>() {
            Self::Float(number.value())
        } else if value.is_none() {
            Self::Null
        } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
            Self::List(tuple.iter().map(part).collect::<PyResult<_>>()?)
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            Self::List(list.iter().map(part).collect::<PyResult<_>>()?)
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            let entries = dict
                .iter()
                .map(|(key, value)| Ok((part(key)?, part(value)?)));
            Self::of_entries(entries.collect::<PyResult<_>>()?, dicts)?
        } else if let Ok(truth) = value.cast_exact::<PyBool>() {
            Self::Bool(truth.is_true())
        } else if let Ok(bytes) = value.cast_exact::<PyBytes>() {
            Self::Bytes(bytes.clone())
        } else if value.is_exact_instance_of::<PyInt>() {
            match value.extract() {
                Ok(number) => Self::WideInt(number),
                Err(error) if dicts == Dicts::Structs => {
                    return Err(PyOverflowError::new_err(format!(
                        "{error}; write it as text"
                    )));
                }
                Err(_) => Self::Typed("mr:decimal(38,0)", value.str()?.to_string()),
            }
        } else {
            let plain = PLAIN
                .import(value.py(), "mr._columns", "plain")?
                .call1((value,))?;
            match plain.extract::<(Option<String>, Item)>()? {
                (Some(type_name), text) => {
                    Self::Typed(intern(&format!("mr:{type_name}"))?, text.extract()?)
                }
                (None, plain) => part(plain)?,
            }
        })
    }

    fn of_entries(entries: Vec<(Self, Self)>, dicts: Dicts) -> PyResult<Self> {
        if dicts == Dicts::Maps || entries.iter().any(|(key, _)| key.text().is_none()) {
            return Ok(Self::Map(entries));
        }
        let fields = entries
            .into_iter()
            .map(|(key, value)| Ok((intern(key.text().unwrap_or_default())?, value)));
        fields.collect::<PyResult<_>>().map(Self::Struct)
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => text.to_str().ok(),
            _ => None,
        }
    }
}

/// Serde wants names that last for ever.
fn intern(name: &str) -> PyResult<&'static str> {
    thread_local! {
        static NAMES: RefCell<HashSet<&'static str>> = RefCell::default();
    }
    NAMES.with_borrow_mut(|names| {
        if let Some(known) = names.get(name) {
            return Ok(*known);
        }
        if names.len() == MAX_NAMES {
            let advice = "in Parquet each is a column, so write a list of pairs";
            return Err(PyValueError::new_err(format!(
                "the dicts have over {MAX_NAMES} different keys; {advice}"
            )));
        }
        let name: &str = String::leak(name.into());
        names.insert(name);
        Ok(name)
    })
}

impl Serialize for WritableCell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(truth) => serializer.serialize_bool(*truth),
            Self::Int(number) => serializer.serialize_i64(*number),
            Self::WideInt(number) => serializer.serialize_i128(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Text(_) => serializer.serialize_str(self.text().unwrap_or_default()),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes.as_bytes()),
            Self::Typed(name, text) => serializer.serialize_newtype_struct(name, text),
            Self::List(parts) => serializer.collect_seq(parts),
            Self::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
            Self::Struct(fields) => {
                let mut writer = serializer.serialize_struct("dict", fields.len())?;
                for (name, value) in fields {
                    writer.serialize_field(name, value)?;
                }
                writer.end()
            }
        }
    }
}
