//! Writes each row as an object on a line.

use std::io::{self, Write};

use super::write::ObjectWriter;
use crate::table::{Column, ColumnType, FieldKind};
use crate::write::Sink;
use crate::write::encoder::{Encoder, Field, misfit, unpack_fields};

pub(crate) struct JsonEncoder {
    file: Box<dyn Sink>,
    columns: Vec<Column>,
    objects: ObjectWriter,
    text: Vec<u8>,
}

impl JsonEncoder {
    pub(crate) fn new(file: Box<dyn Sink>, columns: Vec<Column>) -> Self {
        Self {
            file,
            objects: ObjectWriter::new(columns.iter().map(|column| column.name.as_str())),
            columns,
            text: Vec::new(),
        }
    }
}

impl Encoder for JsonEncoder {
    fn write(&mut self, rows: &[u8]) -> io::Result<()> {
        let mut row = Vec::new();
        for field in unpack_fields(rows) {
            let column = &self.columns[row.len()];
            if !is_of_its_kind(field, &column.column_type) {
                return Err(misfit(column, field.text));
            }
            row.push(field);
            if row.len() == self.columns.len() {
                let written = self.objects.write_line(row.iter().copied(), &mut self.text);
                written.map_err(|index| misfit(&self.columns[index], row[index].text))?;
                row.clear();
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
