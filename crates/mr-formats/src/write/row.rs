//! One row of output while it is being made.

use std::io;

use super::encoder::{Field, PackedField, refused};
use crate::csv::BareFields;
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
    /// The delimiter of the output, if bare fields that have it can be copied there as they are.
    pub(super) bare_delimiter: Option<u8>,
    /// Whole rows that are kept, and then this row's fields in the order in which they came.
    packed: Vec<u8>,
    kept_len: usize,
    /// Where the row's field for each column so far is packed, or [`NULL`].
    places: Vec<usize>,
    /// Whether its fields are not packed one for each column, in order.
    is_scattered: bool,
    /// The column after that of the last field.
    next: usize,
}

const NULL: usize = usize::MAX;

impl RowBuilder {
    /// Adds the next field. `write` appends the text of a value of this type.
    #[inline(always)]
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

    /// Adds the next field, for a column whose type is declared or does not matter. `write` appends its text.
    #[inline(always)]
    pub fn push_kind(&mut self, kind: FieldKind, write: impl FnOnce(&mut Vec<u8>)) {
        let column = self.next_column();
        let _ = self.fill(
            column,
            #[inline(always)]
            |text, _| {
                write(text);
                Ok::<_, std::convert::Infallible>(kind)
            },
        );
    }

    /// Adds a null as the next field.
    #[inline]
    pub fn push_null(&mut self) {
        let column = self.next_column();
        self.set(column, self.packed.len());
        self.packed.extend(PackedField::header(FieldKind::Null, 0));
    }

    /// Adds some fields of CSV or TSV as the next. An empty one is null, and any other is text.
    #[inline(always)]
    pub fn push_bare(&mut self, fields: BareFields<'_>) {
        if fields.count == 0 {
            debug_assert!(fields.text.is_empty(), "no fields have no text");
            return;
        }
        debug_assert_eq!(
            fields.count,
            bytecount::count(&fields.text, fields.delimiter) + 1,
            "the count is that of the fields in the text"
        );
        if self.bare_delimiter != Some(fields.delimiter)
            || fields.count > PackedField::MAX_BARE_FIELDS
        {
            return self.push_each(fields);
        }
        self.next += fields.count;
        self.places.resize(self.next, self.packed.len());
        let header = PackedField::bare_header(fields.count, fields.text.len());
        self.packed.extend_from_slice(&header);
        fields.text.append_to(&mut self.packed);
    }

    #[inline(never)]
    fn push_each(&mut self, fields: BareFields<'_>) {
        for field in fields.text.split(|&byte| byte == fields.delimiter) {
            if field.is_empty() {
                self.push_null();
            } else {
                self.push(ColumnType::Text, |text| text.extend_from_slice(field));
            }
        }
    }

    /// Starts another row.
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.packed.truncate(self.kept_len);
        self.places.clear();
        self.is_scattered = false;
        self.next = 0;
    }

    /// Keeps the row where it is packed, after those that are kept already. It must not be scattered.
    #[inline(always)]
    pub(super) fn keep(&mut self) {
        self.kept_len = self.packed.len();
    }

    #[inline(always)]
    pub(super) fn kept(&self) -> &[u8] {
        &self.packed[..self.kept_len]
    }

    /// Forgets the rows that are kept, and the one that is being made.
    pub(super) fn clear_kept(&mut self) {
        self.kept_len = 0;
        self.clear();
    }

    /// How many fields the row has.
    #[inline(always)]
    pub(super) fn width(&self) -> usize {
        self.places.len()
    }

    /// The row's fields, in the order in which they came.
    #[inline(always)]
    pub(super) fn packed(&self) -> &[u8] {
        &self.packed[self.kept_len..]
    }

    #[inline(always)]
    pub(super) fn is_scattered(&self) -> bool {
        self.is_scattered
    }

    /// Makes the columns that the row has not named null.
    pub(super) fn pad(&mut self) {
        self.is_scattered |= self.places.len() != self.columns.len();
        self.places.resize(self.columns.len(), NULL);
    }

    #[inline(always)]
    pub(super) fn field(&self, column: usize) -> Field<'_> {
        let null = Field {
            kind: FieldKind::Null,
            text: &[],
        };
        let packed = self.packed.get(self.places[column]..);
        packed
            .and_then(PackedField::first_in)
            .map_or(null, PackedField::field)
    }

    /// The text in a column, even if it is one of several bare fields.
    pub(super) fn text(&self, column: usize) -> &[u8] {
        let place = self.places[column];
        let packed = self.packed.get(place..).and_then(PackedField::first_in);
        let Some(bare) = packed.filter(|packed| packed.bare_count().is_some()) else {
            return self.field(column).text;
        };
        let earlier = self.places[..column]
            .iter()
            .filter(|&&other| other == place);
        let mut texts = bare
            .text
            .get()
            .split(|&byte| Some(byte) == self.bare_delimiter);
        texts.nth(earlier.count()).unwrap_or_default()
    }

    /// Changes what the text in a column stands for.
    #[inline(always)]
    pub(super) fn set_kind(&mut self, column: usize, kind: FieldKind) {
        if let Some(tag) = self.packed.get_mut(self.places[column]) {
            *tag = PackedField::header(kind, 0)[0];
        }
    }

    /// The column of a field that has no name.
    #[inline(always)]
    pub(super) fn next_column(&mut self) -> usize {
        if !self.is_fixed && self.next == self.columns.len() {
            self.add_column();
        }
        self.next
    }

    #[cold]
    fn add_column(&mut self) {
        let name = format!("column{}", self.columns.len() + 1);
        self.columns.push(Column::new(name, ColumnType::Unknown));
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
    #[inline(always)]
    pub(super) fn fill<E>(
        &mut self,
        column: usize,
        write: impl FnOnce(&mut Vec<u8>, &mut ColumnType) -> Result<FieldKind, E>,
    ) -> Result<(), E> {
        let place = self.packed.len();
        let start = place + PackedField::HEADER_BYTES;
        self.packed
            .extend_from_slice(&[0; PackedField::HEADER_BYTES]);
        let mut unused = None;
        let column_type = match self.columns.get_mut(column) {
            Some(column) => &mut column.column_type,
            // The row is too wide, which is reported once its width is known.
            None => unused.insert(ColumnType::Unknown),
        };
        let kind = write(&mut self.packed, column_type)?;
        let header = PackedField::header(kind, self.packed.len() - start);
        self.packed[place..start].copy_from_slice(&header);
        self.set(column, place);
        Ok(())
    }

    #[inline(always)]
    fn set(&mut self, column: usize, place: usize) {
        if column == self.places.len() {
            self.places.push(place);
        } else {
            self.set_out_of_turn(column, place);
        }
        self.next = column + 1;
    }

    #[inline(never)]
    fn set_out_of_turn(&mut self, column: usize, place: usize) {
        self.is_scattered = true;
        if column >= self.places.len() {
            self.places.resize(column + 1, NULL);
        }
        self.places[column] = place;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row_of(bare_delimiter: Option<u8>, text: &str, count: usize) -> RowBuilder {
        let mut row = RowBuilder {
            bare_delimiter,
            ..RowBuilder::default()
        };
        row.push_bare(BareFields {
            text: text.as_bytes().into(),
            delimiter: b',',
            count,
        });
        row
    }

    #[test]
    fn no_bare_fields_add_nothing() {
        for bare_delimiter in [None, Some(b',')] {
            let row = row_of(bare_delimiter, "", 0);
            assert_eq!(row.width(), 0);
            assert_eq!(row.packed(), b"");
        }
    }

    #[test]
    fn each_bare_field_has_its_own_text() {
        let mut row = row_of(Some(b','), "a,,b", 3);
        row.push(ColumnType::Text, |text| text.extend(b"c,d"));
        let texts = [0, 1, 2, 3].map(|column| row.text(column));
        assert_eq!(texts, ["a", "", "b", "c,d"].map(str::as_bytes));
    }

    #[cfg(debug_assertions)]
    #[test]
    #[should_panic(expected = "the count is that of the fields")]
    fn a_wrong_count_of_bare_fields_is_caught() {
        row_of(Some(b','), "a,b", 3);
    }

    #[test]
    #[should_panic(expected = "the tag of a single field")]
    fn bare_fields_are_not_taken_for_one_field() {
        let row = row_of(Some(b','), "a,b", 2);
        PackedField::first_in(row.packed()).unwrap().field();
    }
}
