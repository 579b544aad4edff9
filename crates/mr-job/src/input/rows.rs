//! Rows of CSV and tab-separated files.

use csv::ByteRecord;
use serde::Deserialize;

use super::dialect::Scanner;
use super::{Dialect, Input, columns};
use crate::{BadRecord, Fatal, Result, Span};

/// Fields are found for this many bytes at a time, a multiple of 64.
const STRETCH: usize = 4096;

/// What the first rows of a table's file say.
#[derive(Debug)]
pub struct Heading {
    names: Option<Vec<String>>,
    /// The width that most of those rows have; of two that are as common, the lesser.
    width: usize,
}

impl Heading {
    /// `rows` are the header, or else some of the first rows.
    pub fn new(dialect: Dialect, rows: &[u8], is_header: bool) -> Self {
        let rows: Vec<_> = dialect.reader(rows).into_byte_records().flatten().collect();
        let names = rows
            .iter()
            .take(1)
            .flatten()
            .map(|name| String::from_utf8_lossy(name).trim().to_owned());
        let mut widths: Vec<_> = rows.iter().map(ByteRecord::len).collect();
        widths.sort_unstable_by(|a, b| b.cmp(a));
        // A row of one field is more likely a title or junk than the rule.
        let alike = widths
            .chunk_by(|a, b| a == b)
            .max_by_key(|alike| (alike.len(), alike[0] > 1));
        Self {
            names: is_header.then(|| names.collect()),
            width: alike.map_or(0, |alike| alike[0]),
        }
    }
}

/// One row of a table.
pub struct Row<'a> {
    text: &'a [u8],
    /// The same, if it is UTF-8.
    valid: Option<&'a str>,
    /// Where each field starts in `text`, and where one more would. A byte stands between fields.
    starts: &'a [usize],
    /// Whether a field that starts with a quote also ends with one, and neither is part of it.
    has_quotes: bool,
    header: Option<&'a [String]>,
    parser: &'a mut Parser,
}

/// What [`Row::parse`] keeps from one row to the next.
#[derive(Default)]
struct Parser {
    /// The header in the spelling of the struct's fields.
    fields: Option<ByteRecord>,
    record: ByteRecord,
}

impl<'a> Row<'a> {
    /// How many fields it has.
    #[inline]
    pub fn width(&self) -> usize {
        self.starts.len() - 1
    }

    /// The field in this column, counted from 0.
    #[inline(always)]
    pub fn get(&self, column: usize) -> Option<Span<'a, [u8]>> {
        self.bounds(column)
            .map(|(start, end)| Span::within(self.text, start, end))
    }

    #[inline(always)]
    fn bounds(&self, column: usize) -> Option<(usize, usize)> {
        let [start, next] = *self.starts.get(column..)?.first_chunk()?;
        let quotes = if self.has_quotes {
            usize::from(self.text[start] == b'"')
        } else {
            0
        };
        Some((start + quotes, next - 1 - quotes))
    }

    /// Whether the fields from this column on hold nothing but spaces and delimiters.
    #[inline(always)]
    fn is_blank_from(&self, column: usize, dialect: Dialect) -> bool {
        let is_blank = |byte: &u8| dialect.is_filler(*byte);
        self.bounds(column)
            .is_none_or(|(start, end)| start == end || is_blank(&self.text[start]))
            && (column..self.width())
                .filter_map(|column| self.get(column))
                .all(|field| field.iter().all(is_blank))
    }

    /// The field in this column as text. A row without it is a [`BadRecord`].
    #[inline(always)]
    pub fn text(&self, column: usize) -> Result<Span<'a, str>> {
        match (self.valid, self.bounds(column)) {
            (Some(text), Some((start, end))) => Ok(Span::within(text, start, end)),
            _ => self
                .text_of_invalid_block(column)
                .map(|text| Span::new(text, text.len())),
        }
    }

    #[cold]
    fn text_of_invalid_block(&self, column: usize) -> Result<&'a str> {
        let field = self.get(column).ok_or_else(|| {
            let (column, width) = (column + 1, self.width());
            let hint = columns::delimiter_hint(self.get(0).filter(|_| width == 1).map(Span::get));
            BadRecord(format!("this row has no column {column}, only {width}; pass {hint}`--skip-lines N` for a title, or `--skip-bad N`"))
        })?;
        Ok(str::from_utf8(field.get()).map_err(|_| BadRecord(super::NOT_UTF8.into()))?)
    }

    /// The row as a serde type, which may borrow from it. Spaces around fields are dropped. Under a
    /// header, a struct's fields go by name, whatever the case; otherwise by position.
    pub fn parse<'de, T: Deserialize<'de>>(&'de mut self) -> Result<T> {
        if let (Some(header), None) = (self.header, &self.parser.fields) {
            self.parser.fields = Some(columns::spell_as::<T>(header));
        }
        self.parser.record.clear();
        for column in 0..self.width() {
            let field = self.get(column).map_or(&[][..], Span::get);
            self.parser.record.push_field(field.trim_ascii());
        }
        let Parser { fields, record } = &*self.parser;
        record
            .deserialize(fields.as_ref())
            .map_err(|error| columns::explain(&error, self.header))
    }
}

impl<'a> Input<'a> {
    /// The names of the table's columns, without the spaces around them.
    pub fn header(&self) -> Option<&'a [String]> {
        self.block.heading?.names.as_deref()
    }

    /// The column with this name in the header, whatever its case, counted from 0.
    pub fn column(&self, name: &str) -> Result<usize> {
        Ok(columns::find(self.header().unwrap_or_default(), name).map_err(Fatal)?)
    }

    /// Calls `map` for each row that is not empty, for [`Feed::Table`](crate::Feed::Table). An error
    /// is tied to its row, as by [`blame`](Self::blame).
    #[inline]
    pub fn rows(&self, mut map: impl FnMut(&mut Row<'_>) -> Result<()>) -> Result<()> {
        let dialect = self.block.dialect;
        let (header, mut parser) = (self.header(), Parser::default());
        // An unquoted `1,5` shifts the columns after it, and shows only in the row's width.
        let (least, most) = match (header, self.block.heading) {
            (Some(header), _) => (0, header.len()),
            (None, Some(heading)) if dialect.quoted => (heading.width, heading.width),
            _ => (0, usize::MAX),
        };
        let mut visit = {
            #[inline(always)]
            |text: &[u8], valid: Option<&str>, starts: &[usize], has_quotes: bool, at: usize| {
                let mut row = Row {
                    text,
                    valid,
                    starts,
                    has_quotes,
                    header,
                    parser: &mut parser,
                };
                let result = match row.width() {
                    _ if row.is_blank_from(0, dialect) => Ok(()),
                    width if width < least || width > most && !row.is_blank_from(most, dialect) => {
                        Err(uneven(width, most))
                    }
                    _ => map(&mut row),
                };
                result.or_else(|error| self.blame(&self.bytes[at..], error))
            }
        };
        let (bytes, valid, mut scanner) = (self.bytes, self.text().ok(), Scanner::new(dialect));
        let (mut starts, mut len) = (vec![0], 1);
        for (stretch, offset) in bytes.chunks(STRETCH).zip((0..).step_by(STRETCH)) {
            let Some(end) = scanner.scan(stretch, offset, &mut starts, len) else {
                return self.escaped_rows(starts[0], &mut visit);
            };
            let (found, mut first) = (&starts[..end], 0);
            for last in len..end {
                if bytes.get(found[last] - 1) == Some(&b'\n') {
                    visit(
                        bytes,
                        valid,
                        &found[first..last + 1],
                        scanner.has_quotes,
                        found[first],
                    )?;
                    first = last;
                }
            }
            if first > 0 {
                starts.copy_within(first..end, 0);
            }
            len = end - first;
        }
        Ok(())
    }

    /// The rows from `start` on, whose fields are not just slices of the text.
    fn escaped_rows(
        &self,
        start: usize,
        mut visit: impl FnMut(&[u8], Option<&str>, &[usize], bool, usize) -> Result<()>,
    ) -> Result<()> {
        let mut reader = self.block.dialect.reader(&self.bytes[start..]);
        let (mut record, mut text, mut starts) = (ByteRecord::new(), Vec::new(), vec![0]);
        while reader.read_byte_record(&mut record)? {
            text.clear();
            starts.truncate(1);
            for field in &record {
                text.extend_from_slice(field);
                text.push(self.block.dialect.delimiter);
                starts.push(text.len());
            }
            let at = start
                + record
                    .position()
                    .map_or(0, |position| position.byte() as usize);
            let blank_lines = self.bytes[at..]
                .iter()
                .take_while(|&&byte| byte == b'\n')
                .count();
            visit(
                &text,
                simdutf8::basic::from_utf8(&text).ok(),
                &starts,
                false,
                at + blank_lines,
            )?;
        }
        Ok(())
    }
}

#[cold]
fn uneven(width: usize, usual: usize) -> crate::Error {
    BadRecord(format!(
        "this row has {width} fields and the table has {usual}; quote a field that holds the \
         delimiter, or pass `--skip-lines N` if N lines stand above the table"
    ))
    .into()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::Context;
    use crate::engine::Block;

    proptest! {
        #[test]
        fn rows_agree_with_the_csv_crate(
            fields in vec(("[a ]{0,9}|a{4000}|\"[a,\n]{0,70}\"", "[,,\n]"), 0..60),
            oddity in proptest::option::of((any::<prop::sample::Index>(), "a\"|\"a\"\"\"|\"a\"b|\"\"\"\"")),
            quoted: bool,
        ) {
            let mut fields = Vec::from_iter(fields.into_iter().map(|(field, end)| field + &end));
            oddity.into_iter().for_each(|(at, field)| fields.insert(at.index(fields.len() + 1), field + ","));
            let (text, dialect) = (fields.concat() + "\n", Dialect { delimiter: b',', quoted });
            let (block, mut found) = (Block { bytes: text.as_bytes(), dialect, ..Block::default() }, Vec::new());
            Input { bytes: block.bytes, block: &block, context: &Context::default() }.rows(|row| {
                found.push(ByteRecord::from_iter((0..row.width()).map(|column| row.text(column).unwrap().get())));
                Ok(())
            }).unwrap();
            let is_filled = |row: &ByteRecord| row.as_slice().iter().any(|byte| b"a\"".contains(byte));
            prop_assert_eq!(found, Vec::from_iter(dialect.reader(block.bytes).into_byte_records().flatten().filter(is_filled)));
        }
    }
}
