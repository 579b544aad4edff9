//! One row of a table.

use anyhow::Result;

use super::columns::{Columns, delimiter_hint};
use crate::error::{BadRecord, NOT_UTF8};
use crate::text::Span;

/// One row of a table.
pub struct Row<'a> {
    text: &'a [u8],
    /// The same, if it is UTF-8.
    valid: Option<&'a str>,
    /// Where each field starts in `text`, and where one more would. A byte stands between fields.
    starts: &'a [usize],
    /// Whether a field that starts with a quote also ends with one, and neither is part of it.
    has_quotes: bool,
    pub(super) columns: &'a Columns<'a>,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub(crate) fn new(
        text: &'a [u8],
        valid: Option<&'a str>,
        starts: &'a [usize],
        has_quotes: bool,
        columns: &'a Columns<'a>,
    ) -> Self {
        Self {
            text,
            valid,
            starts,
            has_quotes,
            columns,
        }
    }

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

    #[inline(always)]
    pub(crate) fn first_byte(&self, column: usize) -> Option<&u8> {
        let (start, end) = self.bounds(column)?;
        (start < end).then(|| &self.text[start])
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

    #[cold]
    fn text_of_invalid_block(&self, column: usize) -> Result<&'a str> {
        let Some(field) = self.get(column) else {
            let width = self.width();
            let only_field = self.get(0).filter(|_| width == 1);
            let hint = only_field
                .map(|field| delimiter_hint(&field))
                .unwrap_or_default();
            return Err(BadRecord(format!(
                "this row has no column {}, only {width}; pass {hint}`--skip-lines N` for a title, or `--skip-bad N`",
                column + 1
            ))
            .into());
        };
        Ok(str::from_utf8(field.get()).map_err(|_| BadRecord(NOT_UTF8.into()))?)
    }
}
