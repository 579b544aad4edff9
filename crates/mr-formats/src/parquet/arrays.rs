//! An Arrow array as a column of a batch.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::DataType;

use super::render::{Render, as_text};
use crate::table::{
    ColumnType, ExactNumbers, FieldKind, TextColumn, TextColumnBuilder, TypedColumn,
};

#[derive(Debug)]
pub(super) struct ArrowColumn {
    pub(super) array: ArrayRef,
    pub(super) column_type: ColumnType,
}

impl TypedColumn for ArrowColumn {
    fn column_type(&self) -> &ColumnType {
        &self.column_type
    }

    fn to_text(&self) -> TextColumn {
        let render = match self.array.as_fixed_size_binary_opt() {
            // These bytes have the type of text only if they are UUIDs.
            Some(uuids) if self.column_type == ColumnType::Text => {
                Box::new(|index, out: &mut Vec<u8>| write_uuid(uuids.value(index), out))
                    as Render<'_>
            }
            _ => as_text(&self.array),
        };
        let kind = FieldKind::of(&self.column_type);
        let nulls = self.array.logical_nulls();
        let mut column = TextColumnBuilder::with_capacity(self.array.len());
        for index in 0..self.array.len() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(index)) {
                column.push_null();
            } else {
                render(index, &mut column.text);
                column.end_value(kind);
            }
        }
        column.finish()
    }

    fn to_exact_numbers(&self) -> Option<ExactNumbers> {
        let array = &*self.array;
        match *array.data_type() {
            DataType::Int8 => exact_numbers::<Int8Type>(array, 0),
            DataType::Int16 => exact_numbers::<Int16Type>(array, 0),
            DataType::Int32 => exact_numbers::<Int32Type>(array, 0),
            DataType::Int64 => exact_numbers::<Int64Type>(array, 0),
            DataType::UInt8 => exact_numbers::<UInt8Type>(array, 0),
            DataType::UInt16 => exact_numbers::<UInt16Type>(array, 0),
            DataType::UInt32 => exact_numbers::<UInt32Type>(array, 0),
            DataType::UInt64 => exact_numbers::<UInt64Type>(array, 0),
            DataType::Decimal128(_, scale) => exact_numbers::<Decimal128Type>(array, scale as u8),
            _ => None,
        }
    }

    fn array(&self) -> &ArrayRef {
        &self.array
    }
}

fn exact_numbers<T>(array: &dyn Array, scale: u8) -> Option<ExactNumbers>
where
    T: ArrowPrimitiveType<Native: TryInto<i64>>,
{
    let mut units = Vec::with_capacity(array.len());
    for number in array.as_primitive::<T>() {
        units.push(number.map(TryInto::try_into).transpose().ok()?);
    }
    Some(ExactNumbers { units, scale })
}

fn write_uuid(bytes: &[u8], out: &mut Vec<u8>) {
    const BYTES_BEFORE_HYPHENS: [usize; 4] = [4, 6, 8, 10];
    for (index, byte) in bytes.iter().enumerate() {
        if BYTES_BEFORE_HYPHENS.contains(&index) {
            out.push(b'-');
        }
        write!(out, "{byte:02x}").expect("a Vec takes any write");
    }
}
