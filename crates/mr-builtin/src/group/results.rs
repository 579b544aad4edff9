//! The values that are written for a group.

use mr_formats::{write_double, write_integer};
use mr_job::{Cell, FieldKind, RowBuilder};

use super::options::Aggregate;
use super::state::State;
use crate::table::{Decimal, KeyValue, Kind, Value};

/// A key's value, or an aggregate's.
pub(super) enum Computed<'a> {
    Value(Value<'a>),
    Whole(i64),
    /// A count or a sum.
    Total(&'a Decimal),
    /// A least or greatest number, with the zeros that it had at its end.
    Extreme(&'a Decimal),
    Mean(f64),
}

impl<'a> From<KeyValue<'a>> for Computed<'a> {
    #[inline(always)]
    fn from(value: KeyValue<'a>) -> Self {
        match value {
            KeyValue::Whole(whole) => Self::Whole(whole),
            KeyValue::Other(value) => Self::Value(value),
        }
    }
}

/// The value of each aggregate.
#[inline(always)]
pub(super) fn results<'a>(
    aggregates: &'a [Aggregate],
    states: &'a [State],
) -> impl Iterator<Item = Computed<'a>> {
    let mut states = states.iter();
    aggregates.iter().map_while(
        #[inline(always)]
        move |aggregate| {
            let state = states.next()?;
            let count = match aggregate {
                Aggregate::Mean(_) => states.next(),
                _ => None,
            };
            Some(match (state, count, aggregate) {
                (State::Null, ..) => Computed::Value(Value::null()),
                (State::Other(extreme), ..) => Computed::Value(extreme.value()),
                (State::Number(sum), Some(State::Number(count)), _) => {
                    Computed::Mean(sum.divide(count))
                }
                (State::Number(number), _, Aggregate::Min(_) | Aggregate::Max(_)) => {
                    Computed::Extreme(number)
                }
                (State::Number(number), ..) => Computed::Total(number),
            })
        },
    )
}

impl Computed<'_> {
    /// Appends bytes that sort as its value does.
    pub(super) fn write_order(&self, mark: u8, is_descending: bool, out: &mut Vec<u8>) {
        if let Self::Value(value) = self {
            return value.write_order(mark, is_descending, out);
        }
        let mut text = Vec::new();
        self.write(&mut text);
        Value::new(Kind::Literal, &text).write_order(mark, is_descending, out);
    }

    #[inline(always)]
    pub(super) fn add_to(&self, row: &mut RowBuilder) {
        match self {
            Self::Value(value) => value.add_to(row),
            _ => row.push_kind(
                FieldKind::Literal,
                #[inline(always)]
                |out| self.write(out),
            ),
        }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Value(value) => value.text.append_to(out),
            Self::Whole(whole) => write_integer(*whole, out),
            Self::Total(number) => number.write(out),
            Self::Extreme(number) => number.write_with_scale(out),
            // A whole mean has its point too, so that readers take every mean for a float.
            Self::Mean(mean) => write_double(*mean, out),
        }
    }
}
