//! The values of `reduce_by_key`. Numbers are added and compared here, with no call of Python.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::codec::{EncodedItem, exact_int};
use crate::function::Function;
use crate::snapshot::snapshot;
use crate::{Item, attempt};

/// An object takes about this many times the bytes of its encoding, and this many more.
const BYTES_PER_ENCODED_BYTE: usize = 8;
const BYTES_PER_OBJECT: usize = 96;

/// What the function of a `reduce_by_key` is known to be.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KnownFold {
    Add,
    Min,
    Max,
    Other,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum PythonTotal {
    Int(i64),
    Float(f64),
    Other(Box<Other>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Other {
    #[serde(
        serialize_with = "serialize_item",
        deserialize_with = "deserialize_item"
    )]
    value: Item,
    /// The pair's key, if its bytes do not give it back.
    key: Option<EncodedItem>,
}

impl PythonTotal {
    /// The value of a pair. It waits for the next one of its key, so it is copied if it could change.
    #[inline(always)]
    pub(crate) fn new(value: &Item, key: Option<EncodedItem>) -> Self {
        Self::holding(value, key, snapshot)
    }

    #[inline(always)]
    fn holding(value: &Item, key: Option<EncodedItem>, keep: impl FnOnce(&Item) -> Item) -> Self {
        if key.is_none() {
            if let Some(number) = exact_int(value) {
                return Self::Int(number);
            }
            if let Ok(number) = value.cast_exact::<PyFloat>() {
                return Self::Float(number.value());
            }
        }
        let value = keep(value);
        Self::Other(Box::new(Other { value, key }))
    }

    pub(crate) fn value(&self, py: Python<'static>) -> Item {
        match self {
            Self::Int(number) => PyInt::new(py, *number).into_any(),
            Self::Float(number) => PyFloat::new(py, *number).into_any(),
            Self::Other(other) => other.value.clone(),
        }
    }

    pub(crate) fn original_key(&self) -> &[u8] {
        match self {
            Self::Other(other) => other.key.as_ref().map_or(&[], |key| &key.0),
            _ => &[],
        }
    }

    #[inline(always)]
    pub(crate) fn heap_bytes(&self) -> usize {
        match self {
            Self::Other(other) => other.heap_bytes(),
            _ => 0,
        }
    }

    /// Folds a later value into this one. The earlier key stays, as it does in a dict.
    #[inline(always)]
    pub(crate) fn fold(&mut self, later: Self, fold: KnownFold, function: &Function) {
        match (fold, &mut *self, &later) {
            (KnownFold::Add, Self::Int(total), Self::Int(value))
                if let Some(sum) = total.checked_add(*value) =>
            {
                *total = sum
            }
            (KnownFold::Min, Self::Int(total), Self::Int(value)) => *total = *value.min(total),
            (KnownFold::Max, Self::Int(total), Self::Int(value)) => *total = *value.max(total),
            (KnownFold::Add, Self::Float(total), Self::Float(value)) => *total += value,
            (KnownFold::Min, Self::Float(total), &Self::Float(value)) => {
                *total = if value < *total { value } else { *total }
            }
            (KnownFold::Max, Self::Float(total), &Self::Float(value)) => {
                *total = if value > *total { value } else { *total }
            }
            _ => self.call(&later, function),
        }
    }

    #[inline(never)]
    fn call(&mut self, later: &Self, function: &Function) {
        let py = attempt::python();
        if attempt::is_stopped() {
            return;
        }
        let folded = function.get(py).and_then(|function| {
            let values = (self.value(py), later.value(py));
            function
                .call1(values.clone())
                .map_err(|error| attempt::fail_values(error, values))
        });
        match (folded, self) {
            (Ok(value), Self::Other(other)) if other.key.is_some() => other.value = value,
            (Ok(value), total) => *total = Self::holding(&value, None, Item::clone),
            (Err(error), _) => drop(attempt::context().fail(error)),
        }
    }
}

impl Other {
    #[inline(never)]
    fn heap_bytes(&self) -> usize {
        let value_len = EncodedItem::of(&self.value).map_or(0, |packed| packed.0.len());
        let key_len = self.key.as_ref().map_or(0, |key| key.0.capacity());
        BYTES_PER_OBJECT + BYTES_PER_ENCODED_BYTE * value_len + key_len
    }
}

/// Postcard drops the message of an error, so the attempt is failed from here.
fn stop(error: PyErr) -> mr_job::engine::Stopped {
    if attempt::is_stopped() {
        return mr_job::engine::Stopped;
    }
    attempt::context().fail(attempt::fail(error))
}

fn serialize_item<S: Serializer>(item: &Item, serializer: S) -> Result<S::Ok, S::Error> {
    let packed = EncodedItem::of(item)
        .map_err(stop)
        .map_err(ser::Error::custom)?;
    packed.serialize(serializer)
}

fn deserialize_item<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Item, D::Error> {
    let item = EncodedItem::deserialize(deserializer)?.unpack(attempt::python());
    item.map_err(stop).map_err(de::Error::custom)
}
