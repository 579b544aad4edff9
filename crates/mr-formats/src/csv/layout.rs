//! Hands out the rows of a block, and refuses those that do not fit their table.

use std::ops::RangeInclusive;

use anyhow::{Error, Result};
use memchr::{memchr, memchr3, memmem};

use super::dialect::{Dialect, Quoting};
use super::fields::Fields;
use super::grid::Grid;
use super::scanner::{LikelyOpeningQuotes, Scanner};
use crate::error::BadRecord;
use crate::table::{Columns, Row};
use crate::text::BOM;

/// Fields are found for this many bytes at a time, a multiple of 64.
const SECTION_BYTES: usize = 4096;
/// A grid starts with room for as many fields as its text would have if they were this long.
const LIKELY_FIELD_BYTES: usize = 4;

/// How the rows of one file are written.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(super) dialect: Dialect,
    pub(crate) header: Option<Vec<String>>,
    /// How many fields a row may have. An unquoted `1,5` or a missing field shifts the columns after
    /// it, and shows only in the row's width.
    pub(super) widths: RangeInclusive<usize>,
    pub(crate) decimal_mark: u8,
}

/// The rows of one block on their way to a visitor.
struct Walk<'a, V> {
    layout: &'a Layout,
    bytes: &'a [u8],
    columns: Columns<'a>,
    visit: V,
}

/// What the quick way through a block knows of it.
struct Scan<'a> {
    /// The block, if it is UTF-8.
    valid: Option<&'a str>,
    has_returns: bool,
    scanner: Scanner,
    optional: OptionalQuotes,
}

impl<'a> Scan<'a> {
    /// There is no quick way through files that were joined with their byte-order marks.
    fn new(dialect: Dialect, bytes: &'a [u8]) -> Option<Self> {
        // One look spares most blocks three.
        let is_plain = memchr3(b'"', b'\r', BOM[0], bytes).is_none();
        if !is_plain && memmem::find(bytes, BOM).is_some() {
            return None;
        }
        Some(Self {
            valid: simdutf8::basic::from_utf8(bytes).ok(),
            has_returns: !is_plain && memchr(b'\r', bytes).is_some(),
            scanner: Scanner::new(dialect),
            optional: OptionalQuotes::new(dialect, if is_plain { &[] } else { bytes }),
        })
    }
}

impl Layout {
    pub(crate) fn delimiter(&self) -> u8 {
        self.dialect.delimiter
    }

    #[inline]
    pub(crate) fn for_each_row(
        &self,
        bytes: &[u8],
        visit: impl FnMut(usize, Result<&mut Row<'_>>) -> Result<()>,
    ) -> Result<()> {
        let mut walk = Walk {
            layout: self,
            bytes,
            columns: Columns::new(self.header.as_deref(), self.decimal_mark),
            visit,
        };
        let mut start = 0;
        if let Some(scan) = Scan::new(self.dialect, bytes) {
            start = walk.scan_rows(scan)?;
        }
        let mut fields = Fields::default();
        while start < bytes.len() {
            start = walk.split_row(start, &mut fields)?;
        }
        Ok(())
    }

    /// The rows column by column, if they are regular enough for that.
    pub(crate) fn grid<'a>(&self, bytes: &'a [u8]) -> Option<Grid<'a>> {
        let mut first_row = Fields::default();
        first_row.split(self.dialect, bytes);
        let width = first_row.width();
        // With one column, an empty line may or may not be a row.
        if width == 1 || !self.widths.contains(&width) {
            return None;
        }
        let mut scan = Scan::new(self.dialect, bytes)?;
        if scan.valid.is_none() || scan.optional.next < bytes.len() {
            return None;
        }
        let mut starts = Vec::with_capacity(bytes.len() / LIKELY_FIELD_BYTES + 2 * SECTION_BYTES);
        starts.push(0);
        let mut count = 1;
        for (index, section) in bytes.chunks(SECTION_BYTES).enumerate() {
            let offset = index * SECTION_BYTES;
            count = scan.scanner.scan(section, offset, &mut starts, count)?;
        }
        starts.truncate(count);

        let mut line_starts = Vec::new();
        find_line_starts(bytes, &starts, 1, width, &mut line_starts);
        let is_whole =
            starts.last() == Some(&bytes.len()) && line_starts.last() == Some(&(count - 1));
        let has_one_width = line_starts.into_iter().eq((width..count).step_by(width));
        (is_whole && has_one_width).then_some(Grid {
            text: bytes,
            starts,
            width,
            has_quotes: scan.scanner.has_quotes,
            has_returns: scan.has_returns,
        })
    }

    #[inline(always)]
    fn fits(&self, row: &Row<'_>, width: usize) -> bool {
        let most = *self.widths.end();
        width >= *self.widths.start() && (width <= most || row.is_blank_from(most))
    }

    /// Whether a blank row is a row of nulls, and not just an empty line between rows.
    #[cold]
    fn keeps_blank(&self, width: usize, is_quoted: bool) -> bool {
        let has_one_column = self.header.as_ref().is_some_and(|names| names.len() == 1);
        width >= *self.widths.start() && (width > 1 || is_quoted || has_one_column)
    }

    #[cold]
    fn misfit(&self, width: usize, written: &[u8]) -> Error {
        let line = written
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        let usual = self.widths.end();
        let fields = if width == 1 { "field" } else { "fields" };
        let is_optional = matches!(self.dialect.quoting, Quoting::Optional { .. });
        let cure = self.dialect.backslash_hint(line).unwrap_or(if is_optional && self.dialect.may_open_quote(line) {
            "pass `--quotes doubled` if its quote opens a field, `--quotes none` if that is data, or \
             `--ragged` to accept such rows"
        } else if width < *usual {
            "pass `--ragged` to accept such rows, or `--skip-lines N` if N lines stand above the table"
        } else {
            "quote a field that holds the delimiter, pass `--skip-lines N` if N lines stand above the \
             table, or `--ragged` to accept such rows"
        });
        BadRecord(format!(
            "this row has {width} {fields} and the table has {usual}; {cure}"
        ))
        .into()
    }

    #[cold]
    fn stray_quote(&self, written: &[u8]) -> Error {
        let cure = self.dialect.backslash_hint(written);
        let cure =
            cure.unwrap_or("double each quote within a quoted field, or pass `--quotes none`");
        BadRecord(format!("text follows a closing quote; {cure}")).into()
    }
}

impl<V: FnMut(usize, Result<&mut Row<'_>>) -> Result<()>> Walk<'_, V> {
    /// Visits rows for as long as their fields are slices of the text, and tells where it stopped.
    #[inline(always)]
    fn scan_rows(&mut self, mut scan: Scan<'_>) -> Result<usize> {
        let bytes = self.bytes;
        // Where fields start. The first `carried` are those of the line that the last section ended in.
        let mut starts = vec![0];
        let mut carried = 1;
        let mut line_starts = Vec::new();
        for (index, section) in bytes.chunks(SECTION_BYTES).enumerate() {
            let offset = index * SECTION_BYTES;
            let Some(count) = scan.scanner.scan(section, offset, &mut starts, carried) else {
                return Ok(starts[0]);
            };
            let found = &mut starts[..count];
            let width = *self.layout.widths.end();
            find_line_starts(bytes, found, carried, width, &mut line_starts);
            let mut this_line = 0;
            for &next_line in &line_starts {
                self.visit_line(&mut scan, &mut found[this_line..next_line + 1])?;
                this_line = next_line;
            }
            if this_line > 0 {
                starts.copy_within(this_line..count, 0);
            }
            carried = count - this_line;
        }
        Ok(bytes.len())
    }

    /// Visits a line, given where its fields start and then where the next line does.
    #[inline(always)]
    fn visit_line(&mut self, scan: &mut Scan<'_>, starts: &mut [usize]) -> Result<()> {
        let last = starts.len() - 1;
        let line_start = starts[0];
        let next_line = starts[last];
        // One byte stands between fields, so while the row is visited its line ends at the `\r`.
        if scan.has_returns && self.bytes[line_start..next_line].ends_with(b"\r\n") {
            starts[last] -= 1;
        }
        let has_optional_quote = next_line > scan.optional.next;
        if !has_optional_quote
            || self.pass_optional_quotes(&mut scan.optional, starts, next_line)?
        {
            let has_quotes = scan.scanner.has_quotes || has_optional_quote;
            self.visit_row(self.bytes, scan.valid, starts, has_quotes, line_start)?;
        }
        starts[last] = next_line;
        Ok(())
    }

    /// Deals with a line in which a quote may open a field. It tells whether the line is a row whose
    /// quoted fields are slices of it; any other row it visits itself.
    #[inline(never)]
    fn pass_optional_quotes(
        &mut self,
        optional: &mut OptionalQuotes,
        starts: &[usize],
        next_line: usize,
    ) -> Result<bool> {
        let is_slice = |ends: &[usize]| match &self.bytes[ends[0]..ends[1] - 1] {
            [b'"', inside @ .., b'"'] => !inside.contains(&b'"'),
            field => field.first() != Some(&b'"'),
        };
        let is_new_row = starts[0] >= optional.visited_len;
        let is_sliced = is_new_row && starts.windows(2).all(is_slice);
        if is_new_row && !is_sliced {
            optional.visited_len = self.split_row(starts[0], &mut optional.fields)?;
        }
        if optional.visited_len <= next_line {
            optional.skip_to(next_line);
        }
        Ok(is_sliced)
    }

    /// Visits the row at `start`, and tells where the next starts.
    #[inline(never)]
    fn split_row(&mut self, start: usize, fields: &mut Fields) -> Result<usize> {
        fields.split(self.layout.dialect, &self.bytes[start..]);
        let end = start + fields.written_len;
        if fields.has_stray_quote {
            (self.visit)(start, Err(self.layout.stray_quote(&self.bytes[start..end])))?;
        } else {
            let valid = simdutf8::basic::from_utf8(&fields.text).ok();
            self.visit_row(&fields.text, valid, &fields.starts, false, start)?;
        }
        Ok(end)
    }

    #[inline(always)]
    fn visit_row(
        &mut self,
        text: &[u8],
        valid: Option<&str>,
        starts: &[usize],
        has_quotes: bool,
        at: usize,
    ) -> Result<()> {
        let mut row = Row::new(text, valid, starts, has_quotes, &self.columns);
        if row.is_blank_from(0) && !self.layout.keeps_blank(row.own_width(), row.is_quoted(0)) {
            Ok(())
        } else if self.layout.fits(&row, starts.len() - 1) {
            (self.visit)(at, Ok(&mut row))
        } else {
            (self.visit)(
                at,
                Err(self.layout.misfit(row.own_width(), &self.bytes[at..])),
            )
        }
    }
}

/// Finds which of the fields that start at `starts` are the first of a line, apart from the first
/// `carried`. If every line has the usual `width`, that takes no look at each field.
#[inline(never)]
fn find_line_starts(
    bytes: &[u8],
    starts: &[usize],
    carried: usize,
    width: usize,
    found: &mut Vec<usize>,
) {
    let starts_line = |&field: &usize| bytes.get(starts[field] - 1) == Some(&b'\n');
    found.clear();
    if width >= carried {
        found.extend((width..starts.len()).step_by(width));
        let text = &bytes[starts[carried - 1]..starts[starts.len() - 1]];
        if found.iter().all(starts_line) && bytecount::count(text, b'\n') == found.len() {
            return;
        }
        found.clear();
    }
    found.extend((carried..starts.len()).filter(starts_line));
}

/// The quotes of a block that may open fields, in a dialect whose quotes the scanner does not count.
struct OptionalQuotes {
    later: std::vec::IntoIter<usize>,
    /// The first that is not yet dealt with, or `usize::MAX`.
    next: usize,
    /// Where the last row ends that was split and visited. It may have several lines.
    visited_len: usize,
    fields: Fields,
}

impl OptionalQuotes {
    fn new(dialect: Dialect, bytes: &[u8]) -> Self {
        let mut quotes = Vec::new();
        if matches!(dialect.quoting, Quoting::Optional { .. }) {
            let likely = LikelyOpeningQuotes::new(dialect, bytes);
            quotes.extend(likely.filter(|&at| dialect.starts_field(&bytes[..at])));
        }
        let mut later = quotes.into_iter();
        Self {
            next: later.next().unwrap_or(usize::MAX),
            later,
            visited_len: 0,
            fields: Fields::default(),
        }
    }

    fn skip_to(&mut self, offset: usize) {
        self.next = self.later.find(|&at| at >= offset).unwrap_or(usize::MAX);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn lines_are_found_whatever_their_widths(text in "(a,b,c\n){0,5}[a,\n]{0,4}(a,b,c\n){0,5}", width in 1..5usize) {
            let ends = text.match_indices([',', '\n']).map(|(at, _)| at + 1);
            let starts = Vec::from_iter([0].into_iter().chain(ends));
            let mut found = Vec::new();
            super::find_line_starts(text.as_bytes(), &starts, 1, width, &mut found);
            let expected = (1..starts.len()).filter(|&field| text[..starts[field]].ends_with('\n'));
            prop_assert_eq!(found, Vec::from_iter(expected));
        }
    }
}
