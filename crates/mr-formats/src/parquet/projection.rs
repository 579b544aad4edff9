//! Which of a file's columns are read, and how they become a batch.

use std::io;
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Fields};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::LogicalType;
use parquet::schema::types::Type;

use super::arrays::ArrowColumn;
use super::order::in_common_order;
use super::types::from_arrow;
use crate::error::invalid;
use crate::format::Request;
use crate::table::{Batch, BatchColumn, ColumnType, MissingColumn, TextColumn, find_named_column};

/// The columns that a job gets.
pub(super) struct Projection {
    pub(super) header: Arc<[String]>,
    sources: Vec<ColumnOrigin>,
    /// The indexes of the column chunks that hold them.
    pub(super) leaves: Vec<usize>,
}

enum ColumnOrigin {
    Stored {
        /// The names of the structs that it is within, and then its own.
        path: Vec<String>,
        column_type: ColumnType,
    },
    Missing,
}

/// A column of the file, or a field of a struct at any depth.
struct StoredColumn<'a> {
    path: Vec<String>,
    data_type: &'a DataType,
    schema: &'a Type,
}

impl Projection {
    pub(super) fn new(
        metadata: &ArrowReaderMetadata,
        file_name: &str,
        request: &Request<'_>,
    ) -> io::Result<Self> {
        let schema = metadata.parquet_schema();
        let mut stored = Vec::new();
        list_columns(
            metadata.schema().fields(),
            schema.root_schema(),
            &[],
            &mut stored,
        );
        let names: Vec<String> = stored.iter().map(|column| column.path.join(".")).collect();

        let wanted = if request.needs.columns.is_empty() {
            in_common_order(metadata, file_name, request)?
        } else {
            request.needs.columns.clone()
        };
        // The order is the job's, so that it is the same for every file.
        let mut header = Vec::new();
        let mut sources = Vec::new();
        let mut leaves = Vec::new();
        for name in wanted {
            let found = find_named_column(&names, &name).map_err(invalid)?;
            if header.contains(found.map_or(&name, |index| &names[index])) {
                continue;
            }
            let Some(index) = found else {
                if !request.reading.ragged && !request.is_in_folder(&name) {
                    return Err(MissingColumn::error(&names, &name, None, request.folders));
                }
                header.push(name);
                sources.push(ColumnOrigin::Missing);
                continue;
            };
            header.push(names[index].clone());
            let column = &stored[index];
            sources.push(ColumnOrigin::Stored {
                path: column.path.clone(),
                column_type: column.column_type()?,
            });
            let is_part = |&leaf: &usize| {
                schema.columns()[leaf]
                    .path()
                    .parts()
                    .starts_with(&column.path)
            };
            leaves.extend((0..schema.num_columns()).filter(is_part));
        }
        leaves.sort_unstable();
        leaves.dedup();
        Ok(Self {
            header: header.into(),
            sources,
            leaves,
        })
    }

    pub(super) fn batch_of(&self, rows: &RecordBatch) -> Result<Batch, ArrowError> {
        let mut columns = Vec::new();
        for source in &self.sources {
            columns.push(match source {
                ColumnOrigin::Stored { path, column_type } => {
                    let column = ArrowColumn::new(array_at(rows, path)?, column_type.clone());
                    BatchColumn::Typed(Arc::new(column), OnceLock::new())
                }
                ColumnOrigin::Missing => BatchColumn::Text(Arc::new(TextColumn::constant(None))),
            });
        }
        Ok(Batch {
            header: self.header.clone(),
            columns,
            len: rows.num_rows(),
            ..Batch::default()
        })
    }
}

fn list_columns<'a>(
    fields: &'a Fields,
    group: &'a Type,
    path: &[String],
    out: &mut Vec<StoredColumn<'a>>,
) {
    for field in fields {
        let Some(schema) = group
            .get_fields()
            .iter()
            .find(|child| child.name() == field.name())
        else {
            continue;
        };
        let path = [path, std::slice::from_ref(field.name())].concat();
        out.push(StoredColumn {
            path: path.clone(),
            data_type: field.data_type(),
            schema,
        });
        if let DataType::Struct(fields) = field.data_type() {
            list_columns(fields, schema, &path, out);
        }
    }
}

impl StoredColumn<'_> {
    fn column_type(&self) -> io::Result<ColumnType> {
        if self.schema.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid) {
            return Ok(ColumnType::Text);
        }
        let name_of_type = match (encoded_type(self.schema), from_arrow(self.data_type)) {
            (None, Some(column_type)) => return Ok(column_type),
            (Some(name), _) => name.to_owned(),
            (None, None) => self.data_type.to_string(),
        };
        Err(invalid(format!(
            "the column {:?} has the type {name_of_type}, which mr cannot read; name only other \
             columns, or store it as another type",
            self.path.join(".")
        )))
    }
}

/// A type at any depth that Arrow would give as the bytes which encode it.
fn encoded_type(schema: &Type) -> Option<&'static str> {
    match schema.get_basic_info().logical_type_ref() {
        Some(LogicalType::Variant { .. }) => Some("Variant"),
        Some(LogicalType::Geometry { .. }) => Some("Geometry"),
        Some(LogicalType::Geography { .. }) => Some("Geography"),
        _ if schema.is_group() => schema
            .get_fields()
            .iter()
            .find_map(|field| encoded_type(field)),
        _ => None,
    }
}

/// The values at a path. They are null where a struct on the way is.
fn array_at(rows: &RecordBatch, path: &[String]) -> Result<ArrayRef, ArrowError> {
    let missing = || ArrowError::SchemaError(format!("it lacks the column {path:?}"));
    let mut array = rows.column_by_name(&path[0]).ok_or_else(missing)?.clone();
    for name in &path[1..] {
        let field = array
            .as_struct_opt()
            .and_then(|parent| parent.column_by_name(name));
        let field = field.ok_or_else(missing)?;
        array = if array.null_count() == 0 || field.data_type().is_null() {
            field.clone()
        } else {
            let nulls = NullBuffer::union(array.nulls(), field.nulls());
            make_array(field.to_data().into_builder().nulls(nulls).build()?)
        };
    }
    Ok(array)
}
