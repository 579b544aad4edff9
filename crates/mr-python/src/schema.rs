//! Works out the columns of an output from all of its rows, so that its files agree however the tasks
//! are cut.

use mr::{Column, ColumnType, Data, Fatal, Steps};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cell::WritableCell;

/// The fields that a row has, with their names.
pub(crate) type FieldShapes = Vec<(String, ValueShape)>;

/// What some values have in common. Uniting shapes is associative.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum ValueShape {
    /// They are null, or their type does not matter.
    Unknown,
    /// Integers that a double holds exactly.
    SmallInt,
    Scalar(ColumnType),
    List(Box<ValueShape>),
    Struct(FieldShapes),
    Map(Box<ValueShape>, Box<ValueShape>),
    /// No type holds them all exactly. It has the names of two that clash.
    Mixed(String, String),
}

impl ValueShape {
    pub(crate) fn of(cell: &WritableCell) -> Self {
        match cell {
            WritableCell::Null => Self::Unknown,
            WritableCell::Bool(_) => Self::Scalar(ColumnType::Bool),
            WritableCell::Int(number) if number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => {
                Self::SmallInt
            }
            WritableCell::Int(_) => Self::Scalar(ColumnType::Int),
            WritableCell::WideInt(_) => Self::Scalar(ColumnType::WIDE_INT),
            WritableCell::Float(_) => Self::Scalar(ColumnType::Double),
            WritableCell::Text(_) => Self::Scalar(ColumnType::Text),
            WritableCell::Bytes(_) => Self::Scalar(ColumnType::Bytes),
            WritableCell::Typed(name, _) => {
                let column_type = name.trim_start_matches("mr:").parse();
                Self::Scalar(column_type.expect("a cell names one of the engine's types"))
            }
            WritableCell::List(parts) => Self::List(Self::of_all(parts.iter())),
            WritableCell::Map(entries) => Self::Map(
                Self::of_all(entries.iter().map(|(key, _)| key)),
                Self::of_all(entries.iter().map(|(_, value)| value)),
            ),
            WritableCell::Struct(fields) => {
                let fields = fields
                    .iter()
                    .map(|(name, value)| (name.to_string(), Self::of(value)));
                Self::Struct(fields.collect())
            }
        }
    }

    fn of_all<'c>(cells: impl Iterator<Item = &'c WritableCell>) -> Box<Self> {
        let mut shape = Self::Unknown;
        for cell in cells {
            shape.unite(Self::of(cell));
        }
        Box::new(shape)
    }

    fn unite(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Mixed(..), _) | (_, Self::Unknown) => {}
            (Self::Unknown, other) | (_, other @ Self::Mixed(..)) => *self = other,
            (Self::List(item), Self::List(other)) => item.unite(*other),
            (Self::Struct(fields), Self::Struct(others)) => unite_fields(fields, others),
            (Self::Map(key, value), Self::Map(other_key, other_value)) => {
                key.unite(*other_key);
                value.unite(*other_value);
            }
            (own, other) if own.holds(&other) => {}
            (own, other) if other.holds(own) => *own = other,
            (own, other) => *own = Self::Mixed(own.name(), other.name()),
        }
    }

    /// Whether a column of this shape takes the values of another as they are.
    fn holds(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(own), Self::SmallInt) => own.is_number(),
            (Self::Scalar(ColumnType::Decimal { .. }), Self::Scalar(ColumnType::Int)) => true,
            (
                Self::Scalar(ColumnType::Decimal { scale, .. }),
                Self::Scalar(ColumnType::Decimal { scale: other, .. }),
            ) => scale >= other,
            // An empty dict has no keys to show that it is a map.
            (Self::Map(..), Self::Struct(fields)) => fields.is_empty(),
            _ => self == other,
        }
    }

    fn name(&self) -> String {
        match self {
            Self::SmallInt => "int".into(),
            Self::Scalar(ColumnType::Int) => "int beyond 2**53".into(),
            Self::Scalar(column_type) => column_type.to_string(),
            Self::List(_) => "list".into(),
            Self::Struct(_) => "dict with text for its keys".into(),
            Self::Map(..) => "dict with other keys than text".into(),
            Self::Unknown | Self::Mixed(..) => "unknown".into(),
        }
    }

    /// The type of a column, or else what clashes within it.
    fn column_type(&self) -> Result<ColumnType, String> {
        Ok(match self {
            Self::Unknown => ColumnType::Unknown,
            Self::SmallInt => ColumnType::Int,
            Self::Scalar(column_type) => column_type.clone(),
            Self::List(item) => ColumnType::List(item.column_type()?.into()),
            Self::Map(key, value) => {
                ColumnType::Map(key.column_type()?.into(), value.column_type()?.into())
            }
            Self::Struct(fields) => {
                let mut columns = Vec::new();
                for (name, shape) in fields {
                    columns.push(Column::new(name, shape.column_type()?));
                }
                ColumnType::Struct(columns)
            }
            Self::Mixed(first, second) => return Err(format!("{first} and {second}")),
        })
    }
}

/// New fields go last, so all are in the order in which they first occur.
fn unite_fields(fields: &mut FieldShapes, others: FieldShapes) {
    let mut expected = 0;
    for (name, shape) in others {
        match find(fields, expected, |(known, _)| *known == name) {
            Some(index) => {
                fields[index].1.unite(shape);
                expected = index + 1;
            }
            None => fields.push((name, shape)),
        }
    }
}

/// The index of a column. Rows mostly have theirs in one order, so the expected one is tried first.
pub(crate) fn find<T>(columns: &[T], expected: usize, is_it: impl Fn(&T) -> bool) -> Option<usize> {
    if columns.get(expected).is_some_and(&is_it) {
        return Some(expected);
    }
    columns.iter().position(is_it)
}

/// What waits in the engine until all rows have been seen.
#[derive(Serialize, Deserialize)]
enum Kept<R> {
    Row(R),
    /// The fields of the rows before it, from one split or partition.
    Fields(FieldShapes),
}

/// Gives each row with the columns of all of them. Those are the `asked` ones, if there are any.
pub(crate) fn with_columns<'a, R: Serialize + DeserializeOwned + 'static>(
    rows: Data<'a, (R, FieldShapes), impl Steps<'a, Out = (R, FieldShapes)>>,
    asked: Vec<Column>,
) -> Data<'a, (R, &'a [Column])> {
    let kept = rows.process_with_state(
        || Ok(FieldShapes::new()),
        |seen, row, next| match row {
            Some((row, fields)) => {
                unite_fields(seen, fields);
                next.emit(Kept::Row(row))
            }
            None => next.emit(Kept::Fields(std::mem::take(seen))),
        },
    );
    let kept = kept.cache();
    let fields = kept.clone().flat_map(|kept| match kept {
        Kept::Fields(fields) => Some(fields),
        Kept::Row(_) => None,
    });
    kept.with_broadcast(fields, move |fields| decide(fields, &asked))
        .try_flat_map(|(kept, columns)| match (kept, columns) {
            (Kept::Fields(_), _) => Ok(None),
            (Kept::Row(row), Ok(columns)) => Ok(Some((row, &columns[..]))),
            (Kept::Row(_), Err(fault)) => Err(Fatal(fault.clone()).into()),
        })
        .boxed()
}

fn decide(parts: Vec<FieldShapes>, asked: &[Column]) -> Result<Vec<Column>, String> {
    let mut seen = FieldShapes::new();
    for fields in parts {
        unite_fields(&mut seen, fields);
    }
    let mut columns = asked.to_vec();
    if asked.is_empty() {
        columns.extend(
            seen.iter()
                .map(|(name, _)| Column::new(name, ColumnType::Unknown)),
        );
    }

    let mut clashes = Vec::new();
    let mut advice = Vec::new();
    for (index, Column { name, column_type }) in columns.iter_mut().enumerate() {
        if *column_type != ColumnType::Unknown {
            advice.push(format!("{name}:{column_type}"));
            continue;
        }
        let Some(found) = find(&seen, index, |(known, _)| known == name) else {
            return Err(format!(
                "columns= names {name:?}, which no item has; correct it, or give it a type, as in \
                 \"{name}:text\", to write it as nulls"
            ));
        };
        match seen[found].1.column_type() {
            Ok(found) => {
                *column_type = found;
                advice.push(name.clone());
            }
            Err(clash) => {
                clashes.push(format!("the column {name:?} has {clash}"));
                advice.push(format!("{name}:text"));
            }
        }
    }
    if clashes.is_empty() {
        return Ok(columns);
    }
    Err(format!(
        "{}, and no type holds both exactly; convert the values, or name a type, as in columns={advice:?}",
        clashes.join(", ")
    ))
}
