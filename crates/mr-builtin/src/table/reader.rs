//! Takes the values of one column from the rows of a piece of input.

use mr_job::{ColumnType, FieldKind, Input, Result, Row, Span, TextColumn};

use super::value::{Kind, Value};

pub(crate) struct ColumnReader {
    /// It is past the end of every row if the piece lacks the column.
    column: usize,
    /// The column of the piece's batch, where it is quicker to reach than through a row.
    in_batch: Option<TextColumn>,
    /// The kind that text has here, and the kind that a number or a truth value has.
    text_kind: Kind,
    literal_kind: Kind,
    nested_kind: Kind,
}

impl ColumnReader {
    const ABSENT: usize = usize::MAX;

    /// If `is_untyped`, some file of the table is CSV or TSV. The values of its other files then
    /// lose their types, so that they equal the same values there.
    pub(crate) fn new(input: &Input<'_>, column: Option<usize>, is_untyped: bool) -> Result<Self> {
        let column = column.unwrap_or(Self::ABSENT);
        let batch = input.any_batch()?;
        let in_batch = batch.and_then(|batch| batch.text(column)).cloned();
        let text_kind = match batch.and_then(|batch| batch.column_type(column)) {
            Some(ColumnType::UtcTimestamp(_)) => Kind::Instant,
            // The name of a folder declares no type.
            None if in_batch.as_ref().is_some_and(TextColumn::is_constant) => Kind::Untyped,
            _ => Kind::Text,
        };
        let kind = |typed| if is_untyped { Kind::Untyped } else { typed };
        Ok(Self {
            column,
            in_batch,
            text_kind: kind(text_kind),
            literal_kind: kind(Kind::Literal),
            nested_kind: kind(Kind::Nested),
        })
    }

    /// Refuses a field of CSV or TSV that is not UTF-8, since one value in two encodings would be two.
    #[inline(always)]
    pub(crate) fn check(&self, row: &Row<'_>) -> Result<()> {
        if !row.is_known_utf8() && row.delimited_field(self.column).is_some() {
            row.text(self.column)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn value<'a>(&'a self, row: &Row<'a>) -> Value<'a> {
        if let Some(field) = row.delimited_field(self.column) {
            return Value::of_field(field, || row.is_quoted(self.column));
        }
        match &self.in_batch {
            Some(values) => self.value_in(values, row.index_in_batch()),
            None => match row.get(self.column) {
                Some(text) => self.value_of(row.kind(self.column), text),
                None => Value::null(),
            },
        }
    }

    /// The column of the piece's batch, if that has it.
    #[inline(always)]
    pub(crate) fn in_batch(&self) -> Option<&TextColumn> {
        self.in_batch.as_ref()
    }

    /// The value in a row of the piece's batch.
    #[inline(always)]
    pub(crate) fn value_at(&self, index: usize) -> Value<'_> {
        match &self.in_batch {
            Some(values) => self.value_in(values, index),
            None => Value::null(),
        }
    }

    #[inline(always)]
    fn value_in<'a>(&self, values: &'a TextColumn, index: usize) -> Value<'a> {
        self.value_of(values.kind(index), values.get(index))
    }

    #[inline(always)]
    fn value_of<'a>(&self, kind: FieldKind, text: Span<'a, [u8]>) -> Value<'a> {
        let kind = match Kind::of(kind) {
            Kind::Text => self.text_kind,
            Kind::Literal => self.literal_kind,
            Kind::Nested => self.nested_kind,
            kind => kind,
        };
        Value { kind, text }
    }
}
