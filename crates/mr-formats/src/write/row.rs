//! One row of output while it is being made.

use std::io;
use std::ops::Range;

use super::encoder::{Field, refused};
use crate::table::{Column, ColumnType, FieldKind};

/// Takes the fields of a row, and learns the table's columns from them.
#[derive(Debug, Default)]
pub struct RowBuilder {
    /// The columns, as the job names them. Their types are those of the first values.
    pub(super) columns: Vec<Column>,
    /// Whether the job has named them.
    pub(super) has_names: bool,
    /// Whether no more columns may be added.
    pub(super) is_fixed: bool,
    text: Vec<u8>,
    /// The row's field for each column so far.
    slots: Vec<Slot>,
    /// The column after that of the last field.
    next: usize,
}

#[derive(Clone, Debug)]
struct Slot {
    kind: FieldKind,
    text: Range<usize>,
}

const NULL: Slot = Slot {
    kind: FieldKind::Null,
    text: 0..0,
};

impl RowBuilder {
    /// Adds the next field. `write` appends the text of a value of this type.
    #[inline]
    pub fn push(&mut self, value_type: ColumnType, write: impl FnOnce(&mut Vec<u8>)) {
        let column = self.next_column();
        let _ = self.fill(
            column,
            #[inline(always)]
            |text, column_type| {
                write(text);
                let kind = FieldKind::of(&value_type);
                column_type.learn(value_type);
                Ok::<_, std::convert::Infallible>(kind)
            },
        );
    }

    /// Adds a null as the next field.
    pub fn push_null(&mut self) {
        let column = self.next_column();
        self.set(column, NULL);
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.slots.clear();
        self.next = 0;
    }

    /// How many fields the row has.
    pub(super) fn width(&self) -> usize {
        self.slots.len()
    }

    /// Makes the columns that the row has not named null.
    pub(super) fn pad(&mut self) {
        self.slots.resize(self.columns.len(), NULL);
    }

    pub(super) fn field(&self, column: usize) -> Field<'_> {
        let slot = &self.slots[column];
        Field {
            kind: slot.kind,
            text: &self.text[slot.text.clone()],
        }
    }

    /// The column of a field that has no name.
    #[inline]
    pub(super) fn next_column(&mut self) -> usize {
        if self.next == self.columns.len() && !self.is_fixed {
            let name = format!("column{}", self.next + 1);
            self.columns.push(Column::new(name, ColumnType::Unknown));
        }
        self.next
    }

    /// The column of a field that has this name. In a table without names, it goes by position.
    #[inline]
    pub(super) fn column_named(&mut self, name: &str) -> io::Result<usize> {
        let is_it = |column: &Column| column.name == name;
        if self.columns.get(self.next).is_some_and(is_it) || self.is_fixed && !self.has_names {
            return Ok(self.next);
        }
        if let Some(column) = self.columns.iter().position(is_it) {
            return Ok(column);
        }
        if self.is_fixed {
            let names: Vec<_> = self.columns.iter().map(|column| &column.name).collect();
            return Err(refused(format!(
                "a row has the field {name:?}, and the output's columns are {names:?}; name them all \
                 with `Output::name_columns`"
            )));
        }
        self.has_names = true;
        self.columns.push(Column::new(name, ColumnType::Unknown));
        Ok(self.columns.len() - 1)
    }

    /// Sets the field of a column. `write` appends its text, and may learn the column's type.
    #[inline]
    pub(super) fn fill<E>(
        &mut self,
        column: usize,
        write: impl FnOnce(&mut Vec<u8>, &mut ColumnType) -> Result<FieldKind, E>,
    ) -> Result<(), E> {
        let start = self.text.len();
        let kind = match self.columns.get_mut(column) {
            Some(column) => write(&mut self.text, &mut column.column_type)?,
            // The row is too wide, which is reported once its width is known.
            None => write(&mut self.text, &mut ColumnType::Unknown)?,
        };
        let text = start..self.text.len();
        self.set(column, Slot { kind, text });
        Ok(())
    }

    #[inline]
    fn set(&mut self, column: usize, slot: Slot) {
        if column >= self.slots.len() {
            self.slots.resize(column + 1, NULL);
        }
        self.slots[column] = slot;
        self.next = column + 1;
    }
}
