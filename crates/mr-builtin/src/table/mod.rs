//! What `group`, `join` and `sort --by` share: values, their order, and tables of them.

mod byte_strings;
mod columns;
mod decimal;
mod fields;
mod identity;
mod key;
mod keyed_rows;
mod layout;
mod output;
mod reader;
mod value;

pub(crate) use byte_strings::{ByteStrings, push_sized, take_sized};
pub(crate) use columns::{Table, find_in_input, hint_if_missing, needs_of};
pub(crate) use decimal::{Decimal, MAX_DIGITS};
pub(crate) use fields::PackedValues;
pub(crate) use identity::{KeyValue, ValueIdentity, write_whole};
pub(crate) use key::TableKey;
pub(crate) use keyed_rows::KeyedRows;
pub(crate) use layout::{LayoutKey, RowReader, TableLayout};
pub(crate) use output::TableOutput;
pub(crate) use reader::ColumnReader;
pub(crate) use value::{Equality, Kind, Value};
