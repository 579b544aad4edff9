//! The types of columns, as Arrow has them.

use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit as ArrowUnit};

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

pub(super) fn to_arrow(column_type: &ColumnType) -> DataType {
    let unit_of = |unit: &TimeUnit| match unit {
        TimeUnit::Micros => ArrowUnit::Microsecond,
        TimeUnit::Nanos => ArrowUnit::Nanosecond,
    };
    match column_type {
        ColumnType::Unknown => DataType::Null,
        ColumnType::Text => DataType::Utf8,
        ColumnType::Bytes => DataType::Binary,
        ColumnType::Bool => DataType::Boolean,
        ColumnType::Int => DataType::Int64,
        ColumnType::Uint => DataType::UInt64,
        ColumnType::Float => DataType::Float32,
        ColumnType::Double => DataType::Float64,
        ColumnType::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        ColumnType::Date => DataType::Date32,
        ColumnType::Time(unit) => DataType::Time64(unit_of(unit)),
        ColumnType::Timestamp(unit) => DataType::Timestamp(unit_of(unit), None),
        ColumnType::UtcTimestamp(unit) => DataType::Timestamp(unit_of(unit), Some("UTC".into())),
        ColumnType::List(item) => DataType::List(item_field(item)),
        ColumnType::Struct(fields) => DataType::Struct(fields.iter().map(to_arrow_field).collect()),
        ColumnType::Map(key, value) => DataType::Map(entries_field(key, value), false),
    }
}

pub(super) fn to_arrow_field(column: &Column) -> Field {
    Field::new(&column.name, to_arrow(&column.column_type), true)
}

// The parts of lists and maps have the names that Parquet's specification gives them.

pub(super) fn item_field(item: &ColumnType) -> FieldRef {
    Field::new("element", to_arrow(item), true).into()
}

pub(super) fn entry_fields(key: &ColumnType, value: &ColumnType) -> Fields {
    let key = Field::new("key", to_arrow(key.or_text()), false);
    vec![key, Field::new("value", to_arrow(value), true)].into()
}

pub(super) fn entries_field(key: &ColumnType, value: &ColumnType) -> FieldRef {
    Field::new(
        "key_value",
        DataType::Struct(entry_fields(key, value)),
        false,
    )
    .into()
}

impl ColumnType {
    /// The type of a map's keys, which cannot be that of nulls.
    pub(super) fn or_text(&self) -> &Self {
        match self {
            Self::Unknown => &Self::Text,
            known => known,
        }
    }
}
