//! Folders named `column=value`, as Hive, Spark and DuckDB write them.

mod delimited;
mod names;

pub(crate) use delimited::WithFolderColumns;
pub(crate) use names::{FolderColumn, append_folder_name, folder_columns};
