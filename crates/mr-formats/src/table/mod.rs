//! A table's rows as a job sees them, whatever format they came from.

mod columns;
mod deserialize;
mod row;

pub use columns::find_column;
pub(crate) use columns::{Columns, spell_delimiter};
pub use row::Row;
