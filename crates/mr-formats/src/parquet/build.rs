//! Makes an Arrow array from the texts of its values.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, ListArray, MapArray, NullArray,
    PrimitiveArray, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use serde_json::value::RawValue;

use super::scalars::{
    decimal_of, double_of, parse_date, parse_decimal, parse_instant, parse_time, parse_timestamp,
};
use super::types::{entries_field, entry_fields, item_field, to_arrow, to_arrow_field};
use crate::json::{for_each_member, unquote};
use crate::table::TimeUnit::{Micros, Nanos};
use crate::table::{Column, ColumnType, ShortDecimal};
use crate::text::Span;

/// The text of a value, or `None` for null.
pub(super) type ValueText<'a> = Option<Cow<'a, [u8]>>;

/// The text of a value that its type cannot hold.
pub(super) struct Unfit(pub(super) Vec<u8>);

pub(super) fn build_array(
    column_type: &ColumnType,
    values: &[ValueText<'_>],
) -> Result<ArrayRef, Unfit> {
    use ColumnType::*;
    match *column_type {
        Unknown => {
            parse_each(values, |_| None::<()>)?;
            Ok(Arc::new(NullArray::new(values.len())))
        }
        Text => build_strings(values),
        Bytes => Ok(Arc::new(BinaryArray::from_iter(
            values.iter().map(Option::as_deref),
        ))),
        Bool => {
            let truths = parse_each(values, |text| parse(&text.to_ascii_lowercase()))?;
            Ok(Arc::new(BooleanArray::from(truths)))
        }
        Int => {
            let of_short = |short: ShortDecimal| (short.scale == 0).then_some(short.units);
            numbers::<Int64Type>(column_type, values, of_short, parse)
        }
        Uint => primitives::<UInt64Type>(column_type, values, parse),
        Float => primitives::<Float32Type>(column_type, values, parse),
        Double => numbers::<Float64Type>(column_type, values, double_of, parse),
        Decimal { precision, scale } => {
            numbers::<Decimal128Type>(column_type, values, decimal_of(precision, scale), |text| {
                parse_decimal(text, precision, scale)
            })
        }
        Date => primitives::<Date32Type>(column_type, values, parse_date),
        Time(Micros) => primitives::<Time64MicrosecondType>(column_type, values, |text| {
            parse_time(text, Micros)
        }),
        Time(Nanos) => {
            primitives::<Time64NanosecondType>(column_type, values, |text| parse_time(text, Nanos))
        }
        Timestamp(unit) | UtcTimestamp(unit) => {
            let has_zone = matches!(column_type, UtcTimestamp(_));
            let parse = if has_zone {
                parse_instant
            } else {
                parse_timestamp
            };
            let ticks = |text: &str| parse(text, unit);
            match unit {
                Micros => primitives::<TimestampMicrosecondType>(column_type, values, ticks),
                Nanos => primitives::<TimestampNanosecondType>(column_type, values, ticks),
            }
        }
        List(ref item) => build_list(item, values),
        Struct(ref fields) => build_struct(fields, values),
        Map(ref key, ref value) => build_map(key, value, values),
    }
}

fn parse<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

fn parse_each<'a, T>(
    values: &'a [ValueText<'_>],
    mut parse: impl FnMut(&'a str) -> Option<T>,
) -> Result<Vec<Option<T>>, Unfit> {
    let mut parsed = Vec::with_capacity(values.len());
    for value in values {
        let Some(bytes) = value else {
            parsed.push(None);
            continue;
        };
        let value = str::from_utf8(bytes).ok().and_then(&mut parse);
        parsed.push(Some(value.ok_or_else(|| Unfit(bytes.to_vec()))?));
    }
    Ok(parsed)
}

fn primitives<T: ArrowPrimitiveType>(
    column_type: &ColumnType,
    values: &[ValueText<'_>],
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<ArrayRef, Unfit> {
    numbers::<T>(column_type, values, |_| None, parse)
}

/// `of_short` is a quicker way to what `parse` gives, for the texts that it takes.
fn numbers<T: ArrowPrimitiveType>(
    column_type: &ColumnType,
    values: &[ValueText<'_>],
    of_short: impl Fn(ShortDecimal) -> Option<T::Native>,
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<ArrayRef, Unfit> {
    let mut numbers = vec![T::Native::default(); values.len()];
    for (number, value) in numbers.iter_mut().zip(values) {
        let Some(bytes) = value.as_deref() else {
            continue;
        };
        *number = ShortDecimal::parse(bytes.into(), b'.')
            .and_then(&of_short)
            .or_else(|| parse(str::from_utf8(bytes).ok()?.trim_ascii()))
            .ok_or_else(|| Unfit(bytes.to_vec()))?;
    }
    let array = PrimitiveArray::<T>::new(numbers.into(), nulls_of(values));
    Ok(Arc::new(array.with_data_type(to_arrow(column_type))))
}

fn build_strings(values: &[ValueText<'_>]) -> Result<ArrayRef, Unfit> {
    let texts = values.iter().map(|value| value.as_deref().unwrap_or(&[]));
    let offsets = OffsetBuffer::from_lengths(texts.clone().map(<[u8]>::len));
    let mut bytes = Vec::with_capacity(offsets[values.len()] as usize + size_of::<u128>());
    for text in texts {
        Span::from(text).append_to(&mut bytes);
    }
    // This checks all of the text at once. Only a failure needs a look at each value.
    match StringArray::try_new(offsets, bytes.into(), nulls_of(values)) {
        Ok(strings) => Ok(Arc::new(strings)),
        Err(_) => Ok(Arc::new(StringArray::from(parse_each(values, Some)?))),
    }
}

/// The value that some JSON within a list, struct or map stands for, unless it is not of the type.
fn value_of_json<'a>(column_type: &ColumnType, json: &'a str) -> Option<ValueText<'a>> {
    if json == "null" {
        return Some(None);
    }
    let text = if json.starts_with('"') {
        match unquote(json).ok()? {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        }
    } else if *column_type == ColumnType::Bytes {
        serde_json::from_str::<Vec<u8>>(json).ok()?.into()
    } else if *column_type == ColumnType::Text {
        return None;
    } else {
        json.as_bytes().into()
    };
    Some(Some(text))
}

fn nulls_of(values: &[ValueText<'_>]) -> Option<NullBuffer> {
    let has_nulls = values.iter().any(Option::is_none);
    has_nulls.then(|| values.iter().map(Option::is_some).collect())
}

fn offsets_of(lens: Vec<Option<usize>>) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(lens.into_iter().map(Option::unwrap_or_default))
}

fn build_list(item_type: &ColumnType, values: &[ValueText<'_>]) -> Result<ArrayRef, Unfit> {
    let mut items = Vec::new();
    let lens = parse_each(values, |json| {
        let list: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        for item in &list {
            items.push(value_of_json(item_type, item.get())?);
        }
        Some(list.len())
    })?;
    let items = build_array(item_type, &items)?;
    Ok(Arc::new(ListArray::new(
        item_field(item_type),
        offsets_of(lens),
        items,
        nulls_of(values),
    )))
}

fn build_struct(fields: &[Column], values: &[ValueText<'_>]) -> Result<ArrayRef, Unfit> {
    // Parquet has no struct without fields.
    if fields.is_empty() {
        return Err(Unfit(b"{}".into()));
    }
    let members = parse_each(values, |json| {
        let mut members = vec![None; fields.len()];
        let mut fits = true;
        let parsed = for_each_member(json, |key, json| {
            let index = fields.iter().position(|field| field.name == key);
            match index
                .and_then(|index| Some((index, value_of_json(&fields[index].column_type, json)?)))
            {
                Some((index, value)) => members[index] = value,
                None => fits = false,
            }
        });
        (parsed.is_ok() && fits).then_some(members)
    })?;
    let mut arrays = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let member = |row: &Option<Vec<ValueText<'_>>>| {
            row.as_ref()?[index]
                .as_deref()
                .map(|text| text.to_vec().into())
        };
        let values: Vec<ValueText<'_>> = members.iter().map(member).collect();
        arrays.push(build_array(&field.column_type, &values)?);
    }
    let fields = fields.iter().map(to_arrow_field).collect();
    Ok(Arc::new(StructArray::new(fields, arrays, nulls_of(values))))
}

fn build_map(
    key_type: &ColumnType,
    value_type: &ColumnType,
    maps: &[ValueText<'_>],
) -> Result<ArrayRef, Unfit> {
    let mut keys: Vec<ValueText<'_>> = Vec::new();
    let mut values = Vec::new();
    let lens = parse_each(maps, |json| {
        let start = keys.len();
        let parsed = for_each_member(json, |key, json| {
            keys.push(Some(key.as_bytes().to_vec().into()));
            values.extend(value_of_json(value_type, json));
        });
        (parsed.is_ok() && keys.len() == values.len()).then_some(keys.len() - start)
    })?;
    let fields = entry_fields(key_type, value_type);
    let key_array = build_array(key_type.or_text(), &keys)?;
    let entries = StructArray::new(
        fields,
        vec![key_array, build_array(value_type, &values)?],
        None,
    );
    let field = entries_field(key_type, value_type);
    Ok(Arc::new(MapArray::new(
        field,
        offsets_of(lens),
        entries,
        nulls_of(maps),
        false,
    )))
}
