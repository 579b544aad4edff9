//! Writes each row as an object on a line.

use std::io::{self, Write};

use super::write::{write_json_field, write_json_string};
use crate::table::{Column, ColumnType, FieldKind};
use crate::write::Sink;
use crate::write::encoder::{Encoder, Field, misfit, unpack_fields};

pub(crate) struct JsonEncoder {
    file: Box<dyn Sink>,
    columns: Vec<Column>,
    /// What stands before the value of each column.
    prefixes: Vec<Vec<u8>>,
    text: Vec<u8>,
}

impl JsonEncoder {
    pub(crate) fn new(file: Box<dyn Sink>, columns: Vec<Column>) -> Self {
        let mut prefixes = Vec::new();
        for column in &columns {
            let mut prefix = vec![if prefixes.is_empty() { b'{' } else { b',' }];
            write_json_string(&column.name, &mut prefix);
            prefix.push(b':');
            prefixes.push(prefix);
        }
        Self {
            file,
            columns,
            prefixes,
            text: Vec::new(),
        }
    }
}

impl Encoder for JsonEncoder {
    fn write(&mut self, rows: &[u8]) -> io::Result<()> {
        let width = self.columns.len();
        for (field, index) in unpack_fields(rows).zip((0..width).cycle()) {
            let column = &self.columns[index];
            self.text.extend_from_slice(&self.prefixes[index]);
            if !is_of_its_kind(field, &column.column_type)
                || write_json_field(field.kind, field.text, &mut self.text).is_err()
            {
                return Err(misfit(column, field.text));
            }
            if index + 1 == width {
                self.text.extend_from_slice(b"}\n");
            }
        }
        self.file.write_all(&self.text)?;
        self.text.clear();
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.file.finish()
    }
}

/// A column's type may have been declared for any text, which must not become other JSON.
fn is_of_its_kind(field: Field<'_>, column_type: &ColumnType) -> bool {
    let is_nested = matches!(field.text.trim_ascii(), [b'[' | b'{', ..]);
    match field.kind {
        FieldKind::Nested => is_nested,
        FieldKind::Literal if *column_type == ColumnType::Bool => {
            matches!(field.text, b"true" | b"false")
        }
        FieldKind::Literal => !is_nested && !field.text.contains(&b'"'),
        _ => true,
    }
}
