//! The values of one column, each as its text.

use std::sync::Arc;

use super::types::ColumnType;
use crate::text::Span;

/// What the text of a field stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// A field of CSV or TSV without quotes. Spaces around it are padding, and it is null if empty.
    Untyped,
    /// No value. The text is empty.
    Null,
    /// A string, a date, a time, or a quoted field of CSV or TSV.
    Text,
    /// Binary data, which need not be UTF-8.
    Bytes,
    /// A number, `true` or `false`.
    Literal,
    /// A list, a struct or a map. The text is JSON.
    Nested,
}

impl FieldKind {
    /// The kind of a value of this type that is not null.
    #[inline(always)]
    pub(crate) fn of(column_type: &ColumnType) -> Self {
        use ColumnType::*;
        match column_type {
            Unknown | Text | Date | Time(_) | Timestamp(_) | UtcTimestamp(_) => Self::Text,
            Bytes => Self::Bytes,
            Bool | Int | Uint | Float | Double | Decimal { .. } => Self::Literal,
            List(_) | Struct(_) | Map(..) => Self::Nested,
        }
    }
}

/// A value that a file holds in binary, so that reading it needs no text.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(crate) enum Number {
    Int(i64),
    Float(f32),
    /// A double, or the one that is nearest to a decimal.
    Double(f64),
}

/// The values of one column of a [`Batch`](super::Batch). A clone shares them.
#[derive(Clone, Debug)]
pub struct TextColumn {
    values: Arc<ColumnTexts>,
    places: Places,
}

#[derive(Debug)]
struct ColumnTexts {
    text: Result<String, Vec<u8>>,
    /// Where each value starts in `text`, and where one more would.
    starts: Vec<usize>,
    kinds: Vec<FieldKind>,
}

/// Which value each row has.
#[derive(Clone, Debug)]
enum Places {
    Own,
    First,
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Coded(Arc<[u32]>),
}

impl TextColumn {
    /// A column that has this text, or null, in every row.
    pub(crate) fn constant(value: Option<&[u8]>) -> Self {
        let mut builder = TextColumnBuilder::default();
        match value {
            Some(text) => builder.push(FieldKind::Text, text),
            None => builder.push_null(),
        }
        Self {
            places: Places::First,
            ..builder.finish()
        }
    }

    /// A column of text without nulls. `ends` has where each value ends in `text`.
    #[cfg(feature = "parquet")]
    pub(crate) fn of_strings(text: &[u8], ends: impl ExactSizeIterator<Item = usize>) -> Self {
        let mut builder = TextColumnBuilder::with_capacity(ends.len());
        builder.text.extend_from_slice(text);
        builder.kinds.resize(ends.len(), FieldKind::Text);
        builder.starts.extend(ends);
        builder.finish()
    }

    /// A column in which each row has the value of this one that its code names.
    #[cfg(feature = "parquet")]
    pub(crate) fn with_codes(self, codes: Arc<[u32]>) -> Self {
        Self {
            places: Places::Coded(codes),
            ..self
        }
    }

    /// Its first `rows` values, with this text in place of each null.
    pub(crate) fn fill_nulls(&self, rows: usize, text: &[u8]) -> Self {
        if self
            .values
            .kinds
            .iter()
            .all(|&kind| kind == FieldKind::Null)
        {
            return Self::constant(Some(text));
        }
        let mut filled = TextColumnBuilder::with_capacity(rows);
        for row in 0..rows {
            match self.kind(row) {
                FieldKind::Null => filled.push(FieldKind::Text, text),
                kind => filled.push(kind, &self.get(row)),
            }
        }
        filled.finish()
    }

    #[inline(always)]
    fn place(&self, row: usize) -> usize {
        match &self.places {
            Places::Own => row,
            Places::First => 0,
            Places::Coded(codes) => codes[row] as usize,
        }
    }

    /// The text of the value in this row, counted from 0.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Span<'_, [u8]> {
        let ColumnTexts { text, starts, .. } = &*self.values;
        let text = match text {
            Ok(text) => text.as_bytes(),
            Err(bytes) => bytes,
        };
        let place = self.place(row);
        Span::within(text, starts[place], starts[place + 1])
    }

    /// What that text stands for.
    #[inline(always)]
    pub fn kind(&self, row: usize) -> FieldKind {
        self.values.kinds[self.place(row)]
    }

    /// Whether one value stands for every row, as that of a folder named `column=value` does.
    pub fn is_constant(&self) -> bool {
        matches!(self.places, Places::First)
    }

    /// If its file holds it as a small dictionary: a code for each row, and a number that all codes
    /// are below. Rows with one code have one value.
    pub fn codes(&self) -> Option<(&[u32], usize)> {
        match &self.places {
            Places::Coded(codes) => Some((codes, self.values.kinds.len())),
            Places::Own | Places::First => None,
        }
    }

    /// Whether every value is UTF-8.
    pub fn is_utf8(&self) -> bool {
        self.values.text.is_ok()
    }

    /// The text of the value in this row, unless some value of the column is not UTF-8.
    #[inline(always)]
    pub(super) fn get_str(&self, row: usize) -> Option<Span<'_, str>> {
        let ColumnTexts { text, starts, .. } = &*self.values;
        let text = text.as_deref().ok()?;
        let place = self.place(row);
        Some(Span::within(text, starts[place], starts[place + 1]))
    }
}

pub(crate) struct TextColumnBuilder {
    /// The text of a value may be appended here before [`end_value`](Self::end_value) is called.
    pub(crate) text: Vec<u8>,
    starts: Vec<usize>,
    kinds: Vec<FieldKind>,
}

impl Default for TextColumnBuilder {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl TextColumnBuilder {
    pub(crate) fn with_capacity(rows: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self {
            text: Vec::new(),
            starts,
            kinds: Vec::with_capacity(rows),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.kinds.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, kind: FieldKind, text: &[u8]) {
        self.text.extend_from_slice(text);
        self.end_value(kind);
    }

    #[inline]
    pub(crate) fn push_null(&mut self) {
        self.end_value(FieldKind::Null);
    }

    #[inline]
    pub(crate) fn end_value(&mut self, kind: FieldKind) {
        self.starts.push(self.text.len());
        self.kinds.push(kind);
    }

    /// Forgets the values after the first `len`.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.kinds.truncate(len);
        self.starts.truncate(len + 1);
        self.text.truncate(self.starts[self.kinds.len()]);
    }

    pub(crate) fn finish(self) -> TextColumn {
        let text = match String::from_utf8(self.text) {
            Ok(text) if text.is_ascii() => Ok(text),
            // Two binary values may be the halves of one character.
            Ok(text) if self.starts.iter().all(|&at| text.is_char_boundary(at)) => Ok(text),
            Ok(text) => Err(text.into_bytes()),
            Err(error) => Err(error.into_bytes()),
        };
        let values = ColumnTexts {
            text,
            starts: self.starts,
            kinds: self.kinds,
        };
        TextColumn {
            values: Arc::new(values),
            places: Places::Own,
        }
    }
}
