//! Folders named `column=value`, as Hive, Spark and DuckDB write them.

mod lines;
mod names;
mod reader;

pub(crate) use names::FolderColumn;
pub use names::append_folder_name;
#[cfg(feature = "parquet")]
pub(crate) use names::folder_columns;
pub(crate) use reader::WithFolderColumns;
