//! Folders named `column=value`, as Hive, Spark and DuckDB write them.

mod lines;
mod names;
mod reader;

#[cfg(feature = "parquet")]
pub(crate) use names::folder_columns;
pub(crate) use names::{FolderColumn, append_folder_name};
pub(crate) use reader::WithFolderColumns;
