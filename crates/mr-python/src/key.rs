//! The key of a pair, as a flow groups and joins by it.

use std::borrow::Cow;
use std::fmt;

use mr::flow::KeyReader;
use mr::{FlowKey, Span};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};

use crate::codec::{self, exact_int};
use crate::ordered::{self, KeyPurpose, KeyWriter};
use crate::{Item, attempt};

/// Text is its own encoding. Any other key starts with this byte, which UTF-8 never has.
const NOT_TEXT: u8 = 0xff;
/// The engine loads a short key in one read of this size.
const PADDING: [u8; 16] = [0; 16];

#[derive(Clone)]
pub(crate) enum PythonKey<'a> {
    /// It is known to be Unicode.
    Text(Bound<'static, PyString>),
    Int(i64),
    Encoded(Cow<'a, [u8]>),
}

impl PythonKey<'_> {
    /// A key, and whether its bytes alone give it back. If they do not, as for `True`, which equals `1`,
    /// it must also travel with its value.
    #[inline(always)]
    pub(crate) fn of(key: &Item) -> PyResult<(Self, bool)> {
        if let Ok(text) = key.cast_exact::<PyString>()
            && text.to_str().is_ok()
        {
            return Ok((Self::Text(text.clone()), true));
        }
        match exact_int(key) {
            Some(number) => Ok((Self::Int(number), true)),
            None => Self::of_other(key),
        }
    }

    fn of_other(key: &Item) -> PyResult<(Self, bool)> {
        if let Ok(text) = key.cast::<PyString>()
            && text.to_str().is_ok()
        {
            // This refuses a subclass that compares in a way of its own.
            ordered::stand_in(key, KeyPurpose::Grouping)?;
            return Ok((Self::Text(text.clone()), false));
        }
        let mut writer = KeyWriter::new(KeyPurpose::Grouping);
        writer.bytes.push(NOT_TEXT);
        writer.write(key)?;
        Ok((Self::Encoded(writer.bytes.into()), writer.reads_back))
    }

    /// The key as the user gave it. `original` is its encoding as an item, or is empty if it needs none.
    pub(crate) fn into_item(self, py: Python<'static>, mut original: &[u8]) -> PyResult<Item> {
        if !original.is_empty() {
            return codec::decode(py, &mut original);
        }
        match self {
            Self::Text(text) => Ok(text.into_any()),
            Self::Int(number) => Ok(PyInt::new(py, number).into_any()),
            Self::Encoded(bytes) => match bytes.strip_prefix(&[NOT_TEXT]) {
                Some(mut bytes) => ordered::read(py, &mut bytes),
                None => Ok(PyString::from_bytes(py, &bytes)?.into_any()),
            },
        }
    }
}

impl fmt::Debug for PythonKey<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.clone().into_item(attempt::python(), &[]) {
            Ok(key) => write!(formatter, "{key:?}"),
            Err(_) => formatter.write_str("(an object)"),
        }
    }
}

impl<'a> FlowKey<'a> for PythonKey<'a> {
    fn write(&self, out: &mut Vec<u8>) {
        self.encode(&mut Vec::new()).write(out);
    }

    fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
        Some(Self::Encoded(Cow::Borrowed(FlowKey::read(reader)?)))
    }

    #[inline(always)]
    fn encode<'s>(&'s self, buffer: &'s mut Vec<u8>) -> Span<'s, [u8]> {
        match self {
            Self::Text(text) => text.to_str().unwrap_or_default().as_bytes().into(),
            Self::Encoded(bytes) => bytes[..].into(),
            Self::Int(number) => {
                buffer.push(NOT_TEXT);
                ordered::write_int(*number, buffer);
                let len = buffer.len();
                buffer.extend_from_slice(&PADDING);
                Span::new(buffer, len)
            }
        }
    }

    fn decode(reader: &mut KeyReader<'a>) -> Option<Self> {
        Some(Self::Encoded(reader.take_rest().into()))
    }
}
