//! Many rows, column by column.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use super::columns::{ColumnSource, Columns};
use super::row::Row;
use super::types::ColumnType;
use super::values::{FieldKind, Number, TextColumn};
use crate::error::BadRecord;

/// The rows of a block of Parquet or JSON Lines, column by column.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) header: Arc<[String]>,
    pub(crate) columns: Vec<BatchColumn>,
    pub(crate) len: usize,
    /// Where each row starts in the block's bytes. If it is empty, each row is one byte.
    pub(crate) offsets: Vec<usize>,
    /// The lines that are no rows, in order.
    pub(crate) bad_lines: Vec<BadLine>,
}

#[derive(Clone, Debug)]
pub(crate) struct BadLine {
    pub(crate) offset: usize,
    pub(crate) message: String,
}

#[derive(Clone, Debug)]
pub(crate) enum BatchColumn {
    Text(Arc<TextColumn>),
    /// Its text is made only if a job asks for it.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Typed(Arc<dyn TypedColumn>, OnceLock<TextColumn>),
}

/// Values of one type, in a binary form.
pub(crate) trait TypedColumn: Debug + Send + Sync {
    fn column_type(&self) -> &ColumnType;

    fn kind(&self, row: usize) -> FieldKind;

    /// The value in this row, unless it is null or only its text stands for it exactly.
    fn number(&self, row: usize) -> Option<Number>;

    fn to_text(&self) -> TextColumn;

    fn to_exact_numbers(&self) -> Option<ExactNumbers>;

    #[cfg(feature = "parquet")]
    fn array(&self) -> &arrow_array::ArrayRef;
}

/// A column of integers or decimals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExactNumbers {
    /// For each row its digits as a whole number, or `None` for a null.
    pub units: Vec<Option<i64>>,
    /// How many of those digits follow the point.
    pub scale: u8,
}

impl ColumnSource for Batch {
    fn column(&self, index: usize) -> Option<&TextColumn> {
        self.text(index)
    }

    fn kind(&self, column: usize, row: usize) -> FieldKind {
        match self.columns.get(column) {
            Some(BatchColumn::Text(text)) => text.kind(row),
            Some(BatchColumn::Typed(values, _)) => values.kind(row),
            None => FieldKind::Null,
        }
    }

    fn number(&self, column: usize, row: usize) -> Option<Number> {
        self.typed(column)?.number(row)
    }
}

impl Batch {
    /// How many rows it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The names of its columns.
    pub fn header(&self) -> &[String] {
        &self.header
    }

    /// The type of a column, if its file declares one.
    pub fn column_type(&self, column: usize) -> Option<&ColumnType> {
        self.typed(column).map(TypedColumn::column_type)
    }

    /// The values of a column as text.
    #[inline]
    pub fn text(&self, column: usize) -> Option<&TextColumn> {
        Some(match self.columns.get(column)? {
            BatchColumn::Text(text) => text,
            BatchColumn::Typed(values, text) => text.get_or_init(|| values.to_text()),
        })
    }

    /// The values of a column whose type is an integer or a decimal, if the digits of each fit an `i64`.
    pub fn exact_numbers(&self, column: usize) -> Option<ExactNumbers> {
        self.typed(column)?.to_exact_numbers()
    }

    /// The values of a column that a Parquet file holds, without a copy.
    #[cfg(feature = "parquet")]
    pub fn arrow(&self, column: usize) -> Option<&arrow_array::ArrayRef> {
        self.typed(column).map(TypedColumn::array)
    }

    fn typed(&self, column: usize) -> Option<&dyn TypedColumn> {
        match self.columns.get(column)? {
            BatchColumn::Text(_) => None,
            BatchColumn::Typed(values, _) => Some(&**values),
        }
    }

    #[inline]
    pub(crate) fn for_each_row(
        &self,
        mut visit: impl FnMut(usize, Result<&mut Row<'_>>) -> Result<()>,
    ) -> Result<()> {
        let columns = Columns::new(Some(&self.header), b'.').with_batch(self, 0);
        let error_of = |line: &BadLine| Err(BadRecord(line.message.clone()).into());
        let mut bad_lines = self.bad_lines.iter().peekable();
        let mut index = 0;
        loop {
            let offset = if index < self.len {
                self.offsets.get(index).copied().unwrap_or(index)
            } else {
                usize::MAX
            };
            let mut row = Row::of_batch(index, &columns);
            // `visit` is inlined, so it is called in one place only.
            let (offset, next) = match bad_lines.next_if(|line| line.offset < offset) {
                Some(line) => (line.offset, error_of(line).map(|()| &mut row)),
                None if index == self.len => return Ok(()),
                None => {
                    index += 1;
                    (offset, Ok(&mut row))
                }
            };
            visit(offset, next)?;
        }
    }
}
