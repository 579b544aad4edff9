//! Writes rows as CSV or TSV, and splits the lines that a job writes into fields.

use std::io::{self, Write};

use memchr::memchr;

use super::dialect::{Dialect, Quoting};
use super::fields::Fields;
use super::quote::{append_field, is_surely_bare, quote_for_tsv};
use super::row_ends::TableRowEnds;
use crate::lines::RowEnds;
use crate::table::{Column, FieldKind};
use crate::write::Sink;
use crate::write::encoder::{Encoder, Field, PackedField};

pub(crate) fn write_tsv_row<'a>(fields: impl Iterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    for (index, field) in fields.enumerate() {
        if index > 0 {
            out.push(b'\t');
        }
        out.extend_from_slice(&quote_for_tsv(field));
    }
    out.push(b'\n');
}

pub(crate) struct DelimitedEncoder {
    file: Box<dyn Sink>,
    delimiter: u8,
    width: usize,
    /// The column of the next field.
    column: usize,
    text: Vec<u8>,
}

impl DelimitedEncoder {
    pub(crate) fn new(
        file: Box<dyn Sink>,
        delimiter: u8,
        columns: &[Column],
        has_header: bool,
    ) -> Self {
        let mut encoder = Self {
            file,
            delimiter,
            width: columns.len(),
            column: 0,
            text: Vec::new(),
        };
        if has_header {
            for column in columns {
                let name = Field {
                    kind: FieldKind::Text,
                    text: column.name.as_bytes(),
                };
                append_field(name, delimiter, &mut encoder.text);
                encoder.end_fields(1);
            }
        }
        encoder
    }

    /// Appends what follows this many more fields.
    #[inline(always)]
    fn end_fields(&mut self, count: usize) {
        self.column += count;
        if self.column == self.width {
            self.column = 0;
            self.text.push(b'\n');
        } else {
            self.text.push(self.delimiter);
        }
    }
}

impl Encoder for DelimitedEncoder {
    fn write(&mut self, rows: &[u8]) -> io::Result<()> {
        for packed in PackedField::all(rows) {
            let bare_count = packed.bare_count();
            if bare_count.is_some() || is_surely_bare(packed.text, self.delimiter) {
                packed.text.append_to(&mut self.text);
            } else {
                append_field(packed.field(), self.delimiter, &mut self.text);
            }
            self.end_fields(bare_count.unwrap_or(1));
        }
        self.file.write_all(&self.text)?;
        self.text.clear();
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.write(&[])?;
        self.file.finish()
    }
}

/// Splits lines at their tabs, with the quotes that reading a TSV file would honour.
#[derive(Default)]
pub(crate) struct LineSplitter(Fields);

impl LineSplitter {
    /// Takes the first row of some whole lines, and tells how long it is. Unless `is_end`, it leaves
    /// a row whose quote the next lines could close.
    pub(crate) fn split(
        &mut self,
        lines: &[u8],
        width: Option<usize>,
        is_end: bool,
    ) -> Option<usize> {
        if lines.is_empty() {
            return None;
        }
        let line = &lines[..memchr(b'\n', lines).unwrap_or(lines.len())];
        let dialect = Dialect {
            delimiter: b'\t',
            quoting: Quoting::Optional { width },
        };
        if !is_end && dialect.may_open_quote(line) {
            let row_ends = TableRowEnds {
                dialect,
                ..TableRowEnds::LINES
            };
            if matches!(row_ends.whole_len(lines, 1, false), Ok(0)) {
                return None;
            }
        }
        self.0.split(dialect, lines);
        Some(self.0.written_len)
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter()
    }
}
