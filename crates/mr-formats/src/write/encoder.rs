//! What each format implements in order to be written.

use std::io::{self, Write};

use super::sink::Sink;
use crate::error::Fatal;
use crate::table::{Column, FieldKind};
use crate::text::Span;

/// One output file in some format.
pub(crate) trait Encoder: Send {
    /// Writes more of the file. The encoder of a table gets whole rows, as [`PackedField`] fields.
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

/// A field in the form in which rows wait for their file: a tag, the length of its text, and that text.
#[derive(Clone, Copy)]
pub(crate) struct PackedField<'a> {
    tag: u8,
    pub(crate) text: Span<'a, [u8]>,
}

impl<'a> PackedField<'a> {
    pub(super) const HEADER_BYTES: usize = 5;
    /// A tag above this one stands for so many bare fields. Only an encoder of CSV or TSV gets those.
    const BARE: u8 = 0x7f;
    pub(super) const MAX_BARE_FIELDS: usize = (u8::MAX - Self::BARE) as usize;

    /// The bytes before a text. The caller refuses one that is over 2 GiB.
    #[inline(always)]
    pub(super) fn header(kind: FieldKind, len: usize) -> [u8; PackedField::HEADER_BYTES] {
        let [a, b, c, d] = (len as u32).to_le_bytes();
        [kind as u8, a, b, c, d]
    }

    /// The bytes before some bare fields and the delimiters between them.
    #[inline(always)]
    pub(super) fn bare_header(count: usize, len: usize) -> [u8; PackedField::HEADER_BYTES] {
        let mut header = Self::header(FieldKind::Untyped, len);
        header[0] = Self::BARE + count as u8;
        header
    }

    /// The one that these bytes start with.
    #[inline(always)]
    pub(super) fn first_in(bytes: &'a [u8]) -> Option<Self> {
        let (&[tag, ref len @ ..], rest) =
            bytes.split_first_chunk::<{ PackedField::HEADER_BYTES }>()?;
        let text = Span::new(rest, u32::from_le_bytes(*len) as usize);
        Some(Self { tag, text })
    }

    /// Those of some rows, one row after another.
    #[inline(always)]
    pub(crate) fn all(mut rows: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let packed = Self::first_in(rows)?;
                rows = &rows[Self::HEADER_BYTES + packed.text.len()..];
                Some(packed)
            },
        )
    }

    /// How many bare fields it is, if it is no single field.
    #[inline(always)]
    pub(crate) fn bare_count(self) -> Option<usize> {
        (self.tag > Self::BARE).then(|| usize::from(self.tag - Self::BARE))
    }

    #[inline(always)]
    pub(crate) fn field(self) -> Field<'a> {
        let kind = KINDS.get(usize::from(self.tag)).copied();
        Field {
            kind: kind.expect("it has the tag of a single field"),
            text: self.text.get(),
        }
    }
}

/// The fields of some packed rows, one row after another.
#[inline(always)]
pub(crate) fn unpack_fields(rows: &[u8]) -> impl Iterator<Item = Field<'_>> {
    PackedField::all(rows).map(PackedField::field)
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
