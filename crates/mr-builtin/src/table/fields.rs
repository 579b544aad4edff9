//! The values of a row on their way through a shuffle.

use std::cell::RefCell;

use mr_job::Row;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::reader::ColumnReader;
use super::value::{Kind, Value};

/// A length of this many bytes or more is this byte, and then eight more.
const LONG: u8 = 0xff;

/// Some values, which are also an iterator of themselves.
#[derive(Clone, Copy)]
pub(crate) enum Fields<'a> {
    InRow(&'a Row<'a>, &'a [ColumnReader]),
    Packed(&'a [u8]),
}

thread_local! {
    static PACKED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

impl Fields<'_> {
    /// Appends the bytes that [`Packed`](Self::Packed) holds.
    #[inline]
    pub(crate) fn pack(self, out: &mut Vec<u8>) {
        for value in self {
            out.push(value.kind as u8);
            push_sized(out, |out| value.text.append_to(out));
        }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        match self {
            Self::InRow(row, readers) => Some(readers.split_off_first()?.value(row)),
            Self::Packed(bytes) => {
                let kind = Kind::ALL[usize::from(*bytes.split_off_first()?)];
                Some(Value::new(kind, take_sized(bytes)))
            }
        }
    }
}

impl Serialize for Fields<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Self::Packed(bytes) = self {
            return serializer.serialize_bytes(bytes);
        }
        PACKED.with_borrow_mut(|bytes| {
            bytes.clear();
            self.pack(bytes);
            serializer.serialize_bytes(bytes)
        })
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Fields<'a> {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(Self::Packed)
    }
}

/// Appends what `write` does, after its length.
#[inline(always)]
pub(crate) fn push_sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(LONG);
    let start = out.len();
    write(out);
    let len = out.len() - start;
    if len < usize::from(LONG) {
        out[start - 1] = len as u8;
    } else {
        insert_long_len(out, start);
    }
}

#[cold]
fn insert_long_len(out: &mut Vec<u8>, start: usize) {
    let len = (out.len() - start) as u64;
    out.splice(start..start, len.to_le_bytes());
}

/// Takes what [`push_sized`] appended.
#[inline(always)]
pub(crate) fn take_sized<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let mut len = usize::from(bytes[0]);
    let mut rest = &bytes[1..];
    if len == usize::from(LONG) {
        let (long, after) = rest.split_first_chunk().expect("a length was written");
        len = u64::from_le_bytes(*long) as usize;
        rest = after;
    }
    let (taken, rest) = rest.split_at(len);
    *bytes = rest;
    taken
}
