//! Rows of CSV and tab-separated files.

use csv::ByteRecord;
use serde::Deserialize;
use wide::u8x16;

use super::{Input, columns};
use crate::text::sparse_marks;
use crate::{BadRecord, Fatal, Result, Span};

/// Fields are found for this many bytes at a time.
const STRETCH: usize = 4096;

/// How a table's rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The byte between fields.
    pub delimiter: u8,
    /// Whether a field in `"` may hold delimiters and line ends, as in CSV.
    pub quoted: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self { delimiter: b'\t', quoted: false }
    }
}

impl Dialect {
    pub(super) fn reader(self, bytes: &[u8]) -> csv::Reader<&[u8]> {
        csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .quoting(self.quoted)
            .terminator(csv::Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true)
            .from_reader(bytes)
    }
}

/// One row of a table.
pub struct Row<'a> {
    text: &'a [u8],
    /// The same, if it is UTF-8.
    valid: Option<&'a str>,
    /// Where each field starts in `text`, and where one more would. A byte stands between fields.
    starts: &'a [usize],
    parser: &'a mut Parser,
}

/// What [`Row::parse`] keeps from one row to the next.
#[derive(Default)]
struct Parser {
    header: Option<Vec<String>>,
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
        let [start, next] = *self.starts.get(column..)?.first_chunk()?;
        Some(Span::within(self.text, start, next - 1))
    }

    /// The field in this column as text. A row without it is a [`BadRecord`].
    #[inline(always)]
    pub fn text(&self, column: usize) -> Result<Span<'a, str>> {
        match (self.valid, self.starts.get(column..).and_then(|starts| starts.first_chunk())) {
            (Some(text), Some(&[start, next])) => Ok(Span::within(text, start, next - 1)),
            _ => self.text_of_invalid_block(column).map(|text| Span::new(text, text.len())),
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
        let Parser { header, fields, record } = &mut *self.parser;
        if let (Some(header), None) = (&header, &fields) {
            *fields = Some(columns::spell_as::<T>(header));
        }
        record.clear();
        for bounds in self.starts.windows(2) {
            record.push_field(self.text[bounds[0]..bounds[1] - 1].trim_ascii());
        }
        record.deserialize(fields.as_ref()).map_err(|error| columns::explain(&error, header.as_deref()))
    }
}

impl Input<'_> {
    /// The names of the table's columns, without the spaces around them.
    pub fn header(&self) -> Option<Vec<String>> {
        let row = self.block.has_header.then(|| self.first_rows().next().unwrap_or_default())?;
        Some(row.iter().map(|name| String::from_utf8_lossy(name).trim().to_owned()).collect())
    }

    fn first_rows(&self) -> impl Iterator<Item = ByteRecord> {
        self.block.dialect.reader(self.block.first_rows).into_byte_records().flatten()
    }

    /// The width that most of the first rows have; of two that are as common, the lesser.
    fn usual_width(&self) -> usize {
        let mut widths: Vec<_> = self.first_rows().map(|row| row.len()).collect();
        widths.sort_unstable_by(|a, b| b.cmp(a));
        // A row of one field is more likely a title or junk than the rule.
        let alike = widths.chunk_by(|a, b| a == b).max_by_key(|alike| (alike.len(), alike[0] > 1));
        alike.map_or(0, |alike| alike[0])
    }

    /// The column with this name in the header, whatever its case, counted from 0.
    pub fn column(&self, name: &str) -> Result<usize> {
        Ok(columns::find(&self.header().unwrap_or_default(), name).map_err(Fatal)?)
    }

    /// Calls `map` for each row that is not empty, for [`Feed::Table`](crate::Feed::Table). An error
    /// is tied to its row, as by [`blame`](Self::blame).
    #[inline]
    pub fn rows(&self, mut map: impl FnMut(&mut Row<'_>) -> Result<()>) -> Result<()> {
        let Dialect { delimiter, quoted } = self.block.dialect;
        let mut parser = Parser { header: self.header(), ..Parser::default() };
        // An unquoted `1,5` shifts the columns after it, and shows only in the row's width.
        let (least, most) = match (&parser.header, quoted) {
            (Some(header), _) => (0, header.len()),
            (None, true) => [self.usual_width(); 2].into(),
            (None, false) => (0, usize::MAX),
        };
        let mut visit = {
            #[inline(always)]
            |text: &[u8], valid: Option<&str>, starts: &[usize], at: usize| {
                let mut row = Row { text, valid, starts, parser: &mut parser };
                let is_blank = |byte: u8| byte == delimiter || byte.is_ascii_whitespace();
                let filled_from = |column: usize| {
                    let fields = &text[starts[column]..starts[starts.len() - 1] - 1];
                    !fields.iter().copied().all(is_blank)
                };
                let result = match row.width() {
                    _ if is_blank(text[starts[0]]) && !filled_from(0) => Ok(()),
                    width if width < least || width > most && filled_from(most) => Err(uneven(width, most)),
                    _ => map(&mut row),
                };
                result.or_else(|error| self.blame(&self.bytes[at..], error))
            }
        };
        if quoted && memchr::memchr(b'"', self.bytes).is_some() {
            return self.quoted_rows(&mut visit);
        }
        let (bytes, valid, mut starts, mut len) = (self.bytes, self.text().ok(), vec![0], 1);
        for offset in (0..bytes.len()).step_by(STRETCH) {
            let (mut first, next) = (0, len);
            len = field_starts(bytes, offset, delimiter, &mut starts, len);
            let found = &starts[..len];
            for last in next..len {
                if bytes.get(found[last] - 1) == Some(&b'\n') {
                    visit(bytes, valid, &found[first..last + 1], found[first])?;
                    first = last;
                }
            }
            if first > 0 {
                starts.copy_within(first..len, 0);
                len -= first;
            }
        }
        Ok(())
    }

    fn quoted_rows(
        &self,
        mut visit: impl FnMut(&[u8], Option<&str>, &[usize], usize) -> Result<()>,
    ) -> Result<()> {
        let mut reader = self.block.dialect.reader(self.bytes);
        let (mut record, mut text, mut starts) = (ByteRecord::new(), Vec::new(), vec![0]);
        while reader.read_byte_record(&mut record)? {
            text.clear();
            starts.truncate(1);
            for field in &record {
                text.extend_from_slice(field);
                text.push(self.block.dialect.delimiter);
                starts.push(text.len());
            }
            let at = record.position().map_or(0, |position| position.byte() as usize);
            let blank_lines = self.bytes[at..].iter().take_while(|&&byte| byte == b'\n').count();
            visit(&text, str::from_utf8(&text).ok(), &starts, at + blank_lines)?;
        }
        Ok(())
    }
}

/// Appends where the fields start that follow the stretch at `offset`, and tells the new length.
#[inline(never)]
fn field_starts(bytes: &[u8], offset: usize, delimiter: u8, starts: &mut Vec<usize>, len: usize) -> usize {
    let stretch = &bytes[offset..bytes.len().min(offset + STRETCH)];
    starts.resize(starts.len().max(len + stretch.len() + 8), 0);
    let ends_field = |lane: u8x16| lane.simd_eq(u8x16::splat(delimiter)) | lane.simd_eq(u8x16::splat(b'\n'));
    sparse_marks(stretch, ends_field, offset + 1, starts, len)
}

#[cold]
fn uneven(width: usize, usual: usize) -> crate::Error {
    BadRecord(format!(
        "this row has {width} fields and the table has {usual}; quote a field that holds the \
         delimiter, or pass `--skip-lines N` if N lines stand above the table"
    ))
    .into()
}
