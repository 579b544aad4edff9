//! How a column and its value are spelled as the name of a folder.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::table::{BatchColumn, FieldKind, TextColumn, find_named_column};
use crate::write::encoder::Field;

/// Stands for null, as Hive, Spark and pyarrow write it.
const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// The bytes that are written as `%` and their number. These are the ones that DuckDB escapes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
/// The longest name that the usual file systems take.
const MAX_NAME_BYTES: usize = 255;

/// A column that has one value in all files below a folder.
#[derive(Clone, Debug)]
pub(crate) struct FolderColumn {
    pub(crate) name: String,
    /// The value, or `None` for null.
    pub(super) value: Option<Vec<u8>>,
    values: Arc<TextColumn>,
}

impl FolderColumn {
    pub(super) fn field(&self) -> Field<'_> {
        let kind = if self.value.is_some() {
            FieldKind::Text
        } else {
            FieldKind::Null
        };
        Field {
            kind,
            text: self.value.as_deref().unwrap_or_default(),
        }
    }

    pub(super) fn values(&self) -> BatchColumn {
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
        let value = (value != HIVE_NULL).then_some(text);
        let values = TextColumn::constant(value.as_deref());
        columns.retain(|outer| outer.name != name);
        columns.push(FolderColumn {
            name,
            value,
            values: Arc::new(values),
        });
    }
    columns
}

/// Adds one folder to a path, for a column's value or for null.
pub fn append_folder_name(
    column: &str,
    value: Option<&[u8]>,
    path: &mut String,
) -> Result<(), String> {
    if !path.is_empty() {
        path.push('/');
    }
    let start = path.len();
    // A folder whose name starts with a point is hidden.
    append_escaped(column.as_bytes(), column.starts_with('.'), path);
    path.push('=');
    match value {
        None => path.push_str(HIVE_NULL),
        Some(text) => {
            // Some readers take `NULL` for null too.
            let looks_null = text == HIVE_NULL.as_bytes() || text.eq_ignore_ascii_case(b"NULL");
            append_escaped(text, looks_null, path);
        }
    }
    if path.len() - start > MAX_NAME_BYTES {
        return Err(format!(
            "the folder {}… would have a name of over {MAX_NAME_BYTES} bytes; partition by a column \
             with shorter values",
            &path[start..start + MAX_NAME_BYTES / 4]
        ));
    }
    Ok(())
}

fn append_escaped(mut text: &[u8], escapes_first: bool, path: &mut String) {
    if escapes_first && let Some(&first) = text.split_off_first() {
        path.push_str(percent_encoding::percent_encode_byte(first));
    }
    path.extend(percent_encode(text, ESCAPED));
}
