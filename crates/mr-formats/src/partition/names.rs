//! How a column and its value are spelled as the name of a folder.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use crate::table::{BatchColumn, TextColumn, find_named_column};

/// Stands for null, as Hive, Spark and pyarrow write it.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A column that has one value in all files below a folder.
#[derive(Clone, Debug)]
pub(crate) struct FolderColumn {
    pub(crate) name: String,
    values: Arc<TextColumn>,
}

impl FolderColumn {
    pub(crate) fn values(&self) -> BatchColumn {
        BatchColumn::Text(self.values.clone())
    }

    /// Whether a file with this header has the column itself. Its own values then count.
    pub(crate) fn is_among(&self, header: &[String]) -> bool {
        find_named_column(header, &self.name) != Ok(None)
    }
}

/// The columns that the folders in a file's name give. Of two with one name, the inner counts.
pub(crate) fn folder_columns(file_name: &str) -> Vec<FolderColumn> {
    let folders = file_name
        .rsplit_once('/')
        .map_or("", |(folders, _)| folders);
    let mut columns: Vec<FolderColumn> = Vec::new();
    for (name, value) in folders
        .split('/')
        .filter_map(|folder| folder.split_once('='))
    {
        if name.is_empty() {
            continue;
        }
        let name = percent_decode_str(name).decode_utf8_lossy().into_owned();
        let text: Vec<u8> = percent_decode_str(value).collect();
        let values = TextColumn::constant((!stands_for_null(value.as_bytes())).then_some(&text));
        columns.retain(|outer| outer.name != name);
        columns.push(FolderColumn {
            name,
            values: Arc::new(values),
        });
    }
    columns
}

fn stands_for_null(spelled: &[u8]) -> bool {
    spelled == HIVE_NULL.as_bytes()
}
