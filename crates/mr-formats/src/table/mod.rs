//! A table's rows as a job sees them, whatever format they came from.

mod batch;
mod columns;
mod deserialize;
mod row;
mod types;
mod values;

pub(crate) use batch::{BadLine, BatchColumn};
pub use batch::{Batch, ExactNumbers};
pub use columns::find_column;
pub(crate) use columns::{Columns, MissingColumn, find_named_column, spell_delimiter};
pub use row::Row;
pub use types::{Column, ColumnType, TimeUnit};
pub(crate) use values::TextColumnBuilder;
pub use values::{FieldKind, TextColumn};
#[cfg(feature = "parquet")]
pub(crate) use {batch::TypedColumn, values::Number};
