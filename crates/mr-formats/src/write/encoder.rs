//! What each format implements in order to be written.

use std::io::{self, Write};

use super::sink::Sink;
use crate::error::Fatal;
use crate::table::{Column, FieldKind};

/// One output file in some format.
pub(crate) trait Encoder: Send {
    /// Writes more of the file. The encoder of a table gets whole rows, as [`pack_field`] made them.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Ends the file, and makes it durable.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// A file that holds what the job wrote, byte for byte.
pub(super) struct Verbatim(pub(super) Box<dyn Sink>);

impl Encoder for Verbatim {
    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.0.finish()
    }
}

/// A field of a row that is being written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field<'a> {
    pub(crate) kind: FieldKind,
    pub(crate) text: &'a [u8],
}

/// The kinds, each at the index that stands for it in a packed field.
const KINDS: [FieldKind; 6] = [
    FieldKind::Untyped,
    FieldKind::Null,
    FieldKind::Text,
    FieldKind::Bytes,
    FieldKind::Literal,
    FieldKind::Nested,
];

/// Appends a field in the form in which rows wait for their file: its kind, its length and its text.
pub(super) fn pack_field(field: Field<'_>, out: &mut Vec<u8>) -> io::Result<()> {
    let len = i32::try_from(field.text.len()).map_err(|_| refused("a field is over 2 GiB"))?;
    out.push(field.kind as u8);
    out.extend_from_slice(&len.to_le_bytes());
    out.extend_from_slice(field.text);
    Ok(())
}

/// The fields of some packed rows, one row after another.
pub(crate) fn unpack_fields(mut packed: &[u8]) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        let (&[kind, ref len @ ..], rest) = packed.split_first_chunk::<5>()?;
        let (text, rest) = rest.split_at(i32::from_le_bytes(*len) as usize);
        packed = rest;
        Some(Field {
            kind: KINDS[usize::from(kind)],
            text,
        })
    })
}

/// An error that the job's output causes, so that a retry would meet it too. It holds a [`Fatal`].
pub(crate) fn refused(message: impl Into<String>) -> io::Error {
    io::Error::other(Fatal(message.into()))
}

/// The error for a value that its column cannot hold.
#[cold]
pub(crate) fn misfit(column: &Column, value: &[u8]) -> io::Error {
    const SHOWN_BYTES: usize = 80;
    let shown = String::from_utf8_lossy(&value[..value.len().min(SHOWN_BYTES)]);
    refused(format!(
        "the output's column {:?} has the type {}, which cannot hold {shown:?}; give it another \
         with `--output-columns`",
        column.name, column.column_type
    ))
}
