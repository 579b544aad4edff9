//! The types of columns, as Arrow has them.

use arrow_schema::{DataType, TimeUnit as ArrowUnit};

use crate::table::{Column, ColumnType, TimeUnit};

/// The type that holds every value of an Arrow type, unless that cannot be read.
pub(super) fn from_arrow(data_type: &DataType) -> Option<ColumnType> {
    use DataType::*;
    let unit_of = |unit: &ArrowUnit| match unit {
        ArrowUnit::Nanosecond => TimeUnit::Nanos,
        _ => TimeUnit::Micros,
    };
    Some(match data_type {
        Null => ColumnType::Unknown,
        Utf8 => ColumnType::Text,
        Binary | FixedSizeBinary(_) => ColumnType::Bytes,
        Boolean => ColumnType::Bool,
        Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => ColumnType::Int,
        UInt64 => ColumnType::Uint,
        Float16 | Float32 => ColumnType::Float,
        Float64 => ColumnType::Double,
        Decimal128(precision, scale) | Decimal256(precision, scale) => ColumnType::Decimal {
            precision: *precision,
            scale: u8::try_from(*scale).ok()?,
        },
        Date32 => ColumnType::Date,
        Time32(unit) | Time64(unit) => ColumnType::Time(unit_of(unit)),
        Timestamp(unit, None) => ColumnType::Timestamp(unit_of(unit)),
        Timestamp(unit, Some(_)) => ColumnType::UtcTimestamp(unit_of(unit)),
        List(item) => ColumnType::List(Box::new(from_arrow(item.data_type())?)),
        Struct(fields) => {
            let mut columns = Vec::new();
            for field in fields {
                columns.push(Column::new(field.name(), from_arrow(field.data_type())?));
            }
            ColumnType::Struct(columns)
        }
        Map(entries, _) => {
            let ColumnType::Struct(parts) = from_arrow(entries.data_type())? else {
                return None;
            };
            let [key, value] = <[Column; 2]>::try_from(parts).ok()?;
            ColumnType::Map(Box::new(key.column_type), Box::new(value.column_type))
        }
        _ => return None,
    })
}
