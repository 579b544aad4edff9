//! Items as bytes. Python's plain types have an encoding of their own, which is quicker and smaller than
//! a pickle, and the same in every run. Anything else is pickled.

use std::fmt;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const NONE: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const TEXT: u8 = 5;
const BYTES: u8 = 6;
const TUPLE: u8 = 7;
const LIST: u8 = 8;
const DICT: u8 = 9;
const PICKLE: u8 = 10;
/// Text that is the key of a dict, and so is likely to come again.
const NAME: u8 = 11;

/// A value that is nested more deeply may hold itself, which only a pickle can express.
pub(crate) const MAX_DEPTH: usize = 32;

/// An encoded item. In a pair, its key may follow it: see [`PythonKey::of`](crate::key::PythonKey::of).
#[derive(Clone)]
pub(crate) struct EncodedItem(pub(crate) Vec<u8>);

impl EncodedItem {
    pub(crate) fn of(item: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut bytes = Vec::with_capacity(64);
        encode(item, &mut bytes)?;
        Ok(Self(bytes))
    }

    pub(crate) fn unpack<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        decode(py, &mut &self.0[..])
    }

    /// The item, and the encoded key that follows it, if one does.
    pub(crate) fn unpack_with_key<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, &[u8])> {
        let mut rest = &self.0[..];
        Ok((decode(py, &mut rest)?, rest))
    }
}

impl Serialize for EncodedItem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for EncodedItem {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(PackedVisitor)
    }
}

struct PackedVisitor;

impl Visitor<'_> for PackedVisitor {
    type Value = EncodedItem;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an encoded Python value")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<EncodedItem, E> {
        Ok(EncodedItem(bytes.to_vec()))
    }
}

enum Unencoded {
    TooDeep,
    Raised(PyErr),
}

/// Appends an item.
pub(crate) fn encode(item: &Bound<'_, PyAny>, out: &mut Vec<u8>) -> PyResult<()> {
    let start = out.len();
    match encode_within(item, 0, out) {
        Ok(()) => Ok(()),
        Err(Unencoded::Raised(error)) => Err(error),
        Err(Unencoded::TooDeep) => {
            out.truncate(start);
            pickle(item, out)
        }
    }
}

fn encode_within(
    item: &Bound<'_, PyAny>,
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), Unencoded> {
    if depth > MAX_DEPTH {
        return Err(Unencoded::TooDeep);
    }
    if let Some(text) = exact_text(item) {
        write_bytes(TEXT, text.as_bytes(), out);
    } else if let Some(number) = exact_int(item) {
        write_head(INT, (number << 1 ^ number >> 63) as u64, out);
    } else if let Ok(number) = item.cast_exact::<PyFloat>() {
        out.push(FLOAT);
        out.extend_from_slice(&number.value().to_le_bytes());
    } else if let Ok(tuple) = item.cast_exact::<PyTuple>() {
        write_head(TUPLE, tuple.len() as u64, out);
        for part in tuple.iter_borrowed() {
            encode_within(&part, depth + 1, out)?;
        }
    } else if let Ok(list) = item.cast_exact::<PyList>() {
        write_head(LIST, list.len() as u64, out);
        for part in list {
            encode_within(&part, depth + 1, out)?;
        }
    } else if let Ok(dict) = item.cast_exact::<PyDict>() {
        write_head(DICT, dict.len() as u64, out);
        for (key, value) in dict {
            match exact_text(&key) {
                Some(name) => write_bytes(NAME, name.as_bytes(), out),
                None => encode_within(&key, depth + 1, out)?,
            }
            encode_within(&value, depth + 1, out)?;
        }
    } else if item.is_none() {
        out.push(NONE);
    } else if let Ok(truth) = item.cast_exact::<PyBool>() {
        out.push(if truth.is_true() { TRUE } else { FALSE });
    } else if let Ok(bytes) = item.cast_exact::<PyBytes>() {
        write_bytes(BYTES, bytes.as_bytes(), out);
    } else {
        pickle(item, out).map_err(Unencoded::Raised)?;
    }
    Ok(())
}

/// The text of a `str`, unless it is of a subclass or is not Unicode.
#[inline(always)]
pub(crate) fn exact_text<'i>(item: &'i Bound<'_, PyAny>) -> Option<&'i str> {
    item.cast_exact::<PyString>().ok()?.to_str().ok()
}

/// The value of an `int`, unless it is of a subclass or is too large.
#[inline(always)]
pub(crate) fn exact_int(item: &Bound<'_, PyAny>) -> Option<i64> {
    item.cast_exact::<PyInt>().ok()?.extract().ok()
}

fn pickle(item: &Bound<'_, PyAny>, out: &mut Vec<u8>) -> PyResult<()> {
    static DUMPS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let pickled = DUMPS
        .import(item.py(), "mr._pickling", "dump_item")?
        .call1((item,))?;
    write_bytes(PICKLE, pickled.cast::<PyBytes>()?.as_bytes(), out);
    Ok(())
}

/// Whether this is a `SpilledValues`, which stands for a list.
pub(crate) fn is_spilled(item: &Bound<'_, PyAny>) -> PyResult<bool> {
    static CLASS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let class = CLASS.import(item.py(), "mr._values", "SpilledValues")?;
    Ok(item.is_exact_instance(class))
}

fn write_bytes(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    write_head(tag, bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

fn write_head(tag: u8, number: u64, out: &mut Vec<u8>) {
    out.push(tag);
    write_number(number, out);
}

/// Writes seven bits to the byte.
fn write_number(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Reads one item, and moves past it.
pub(crate) fn decode<'py>(py: Python<'py>, bytes: &mut &[u8]) -> PyResult<Bound<'py, PyAny>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    Ok(match take(bytes, 1)?[0] {
        NONE => py.None().into_bound(py),
        tag @ (FALSE | TRUE) => PyBool::new(py, tag == TRUE).to_owned().into_any(),
        INT => {
            let zigzag = read_number(bytes)?;
            PyInt::new(py, (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)).into_any()
        }
        FLOAT => PyFloat::new(py, f64::from_le_bytes(take(bytes, 8)?.try_into()?)).into_any(),
        TEXT => PyString::from_bytes(py, read_bytes(bytes)?)?.into_any(),
        NAME => jiter::cached_py_string(
            py,
            str::from_utf8(read_bytes(bytes)?).map_err(|_| damaged())?,
        )
        .into_any(),
        BYTES => PyBytes::new(py, read_bytes(bytes)?).into_any(),
        TUPLE => PyTuple::new(py, read_parts(py, bytes)?)?.into_any(),
        LIST => PyList::new(py, read_parts(py, bytes)?)?.into_any(),
        DICT => {
            let dict = PyDict::new(py);
            for _ in 0..read_number(bytes)? {
                dict.set_item(decode(py, bytes)?, decode(py, bytes)?)?;
            }
            dict.into_any()
        }
        PICKLE => LOADS
            .import(py, "pickle", "loads")?
            .call1((read_bytes(bytes)?,))?,
        _ => return Err(damaged()),
    })
}

/// The values of the pairs that [`append_packed`] has gathered.
#[pyfunction]
pub(crate) fn decode_all<'py>(py: Python<'py>, mut bytes: &[u8]) -> PyResult<Bound<'py, PyList>> {
    let values = PyList::empty(py);
    while !bytes.is_empty() {
        values.append(decode(py, &mut read_bytes(&mut bytes)?)?)?;
    }
    Ok(values)
}

/// Appends a packed pair for [`decode_all`].
pub(crate) fn append_packed(packed: &EncodedItem, out: &mut Vec<u8>) {
    append_bytes(&packed.0, out);
}

/// Appends bytes for [`read_bytes`].
pub(crate) fn append_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_number(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

fn read_parts<'py>(py: Python<'py>, bytes: &mut &[u8]) -> PyResult<Vec<Bound<'py, PyAny>>> {
    (0..read_number(bytes)?)
        .map(|_| decode(py, bytes))
        .collect()
}

pub(crate) fn read_bytes<'b>(bytes: &mut &'b [u8]) -> PyResult<&'b [u8]> {
    let len = read_number(bytes)?;
    take(bytes, len as usize)
}

fn read_number(bytes: &mut &[u8]) -> PyResult<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = take(bytes, 1)?[0];
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(damaged())
}

pub(crate) fn take<'b>(bytes: &mut &'b [u8], len: usize) -> PyResult<&'b [u8]> {
    bytes.split_off(..len).ok_or_else(damaged)
}

#[cold]
pub(crate) fn damaged() -> PyErr {
    PyValueError::new_err("an encoded item is damaged")
}
