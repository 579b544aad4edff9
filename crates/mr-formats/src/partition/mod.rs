//! Folders named `column=value`, as Hive, Spark and DuckDB write them.

mod lines;
mod names;
mod reader;

pub(crate) use names::{FolderColumn, append_folder_name, folder_columns};
pub(crate) use reader::WithFolderColumns;
