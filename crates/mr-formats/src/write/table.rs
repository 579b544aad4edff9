//! The table that a task writes: its columns, the folder of each row, and the format of its files.

use std::io;
use std::sync::Arc;

use super::encoder::{Encoder, PackedField, refused};
use super::files::Files;
use super::folders::Start;
use super::options::{HEADER_FOLDER, OutputFormat, Writing, check_width};
use super::row::RowBuilder;
use crate::csv::DelimitedEncoder;
use crate::json::JsonEncoder;
use crate::partition::append_folder_name;
use crate::table::{Column, ColumnType, FieldKind};

pub(super) struct Table {
    files: Arc<dyn Files>,
    format: OutputFormat,
    writing: Writing,
    pub(super) row: RowBuilder,
    /// The names of the columns in the output. The user's take the place of the job's.
    names: Vec<String>,
    /// For each column, what its values are if the user or the job has said so.
    declared_kinds: Vec<Option<FieldKind>>,
    has_declared_kinds: bool,
    /// The columns that name folders, and those that are left for the files.
    in_folders: Vec<usize>,
    in_files: Vec<usize>,
}

impl Table {
    pub(super) fn new(files: Arc<dyn Files>, format: OutputFormat) -> Self {
        Self {
            writing: files.writing(),
            files,
            format,
            row: RowBuilder::default(),
            names: Vec::new(),
            declared_kinds: Vec::new(),
            has_declared_kinds: false,
            in_folders: Vec::new(),
            in_files: Vec::new(),
        }
    }

    /// How many columns it has, if that is known.
    pub(super) fn width(&self) -> Option<usize> {
        self.row.is_fixed.then_some(self.names.len())
    }

    /// Takes the job's word for the columns, unless they are known.
    pub(super) fn name_columns(&mut self, columns: &[Column]) -> io::Result<()> {
        if self.row.is_fixed {
            return Ok(());
        }
        self.row.columns = columns.to_vec();
        self.row.has_names = true;
        self.declared_kinds = columns.iter().map(declared_kind).collect();
        self.fix_columns()
    }

    /// Takes the user's word for the columns, if there is one and they are not known.
    pub(super) fn name_columns_as_asked(&mut self) -> io::Result<()> {
        if self.row.is_fixed || self.writing.output_columns.is_none() {
            return Ok(());
        }
        self.row.columns = self.writing.columns().map_err(refused)?;
        self.fix_columns()
    }

    fn fix_columns(&mut self) -> io::Result<()> {
        let columns = &mut self.row.columns;
        self.names = columns.iter().map(|column| column.name.clone()).collect();
        self.declared_kinds.resize(columns.len(), None);
        let asked = self.writing.columns().map_err(refused)?;
        check_width(&asked, &self.names).map_err(refused)?;
        for (index, column) in asked.into_iter().enumerate() {
            if let Some(kind) = declared_kind(&column) {
                self.declared_kinds[index] = Some(kind);
                columns[index].column_type = column.column_type;
            }
            self.names[index] = column.name;
        }
        self.in_folders = self
            .writing
            .find_partition_columns(&self.names)
            .map_err(refused)?;
        self.in_files = (0..columns.len())
            .filter(|index| !self.in_folders.contains(index))
            .collect();
        self.has_declared_kinds = self.declared_kinds.iter().any(Option::is_some);
        let needs_each_field = self.has_declared_kinds || !self.in_folders.is_empty();
        self.row.bare_delimiter = match self.format {
            OutputFormat::Tsv if !needs_each_field => Some(b'\t'),
            OutputFormat::Csv if !needs_each_field => Some(b','),
            _ => None,
        };
        self.row.is_fixed = true;
        Ok(())
    }

    /// Checks the row that was built, and gives its fields the kinds that their columns have.
    #[inline(always)]
    pub(super) fn complete_row(&mut self) -> io::Result<()> {
        if !self.row.is_fixed {
            self.fix_columns()?;
        }
        if self.row.width() != self.names.len() {
            return Err(self.wrong_width());
        }
        if self.row.packed().len() > i32::MAX as usize {
            return Err(refused("a row is over 2 GiB"));
        }
        if self.has_declared_kinds {
            self.apply_declared_kinds();
        }
        Ok(())
    }

    /// Empty text becomes null, unless it is a value of its column's type.
    fn apply_declared_kinds(&mut self) {
        for (column, declared) in self.declared_kinds.iter().enumerate() {
            let Some(kind) = *declared else {
                continue;
            };
            let field = self.row.field(column);
            let column_type = &self.row.columns[column].column_type;
            if field.text.is_empty() && !matches!(column_type, ColumnType::Text | ColumnType::Bytes)
            {
                self.row.set_kind(column, FieldKind::Null);
            } else if field.kind != FieldKind::Null && field.kind != kind {
                self.row.set_kind(column, kind);
            }
        }
    }

    /// Whether the complete row is packed just as its file takes it.
    #[inline(always)]
    pub(super) fn is_row_packed(&self) -> bool {
        self.in_folders.is_empty() && !self.row.is_scattered()
    }

    /// Adds the folders of the complete row to `path`, and the rest of it to `packed`.
    pub(super) fn pack_row(&self, path: &mut String, packed: &mut Vec<u8>) -> io::Result<()> {
        if self.is_row_packed() {
            packed.extend_from_slice(self.row.packed());
            return Ok(());
        }
        for &column in &self.in_folders {
            let field = self.row.field(column);
            let value = (field.kind != FieldKind::Null).then_some(field.text);
            append_folder_name(&self.names[column], value, path).map_err(refused)?;
        }
        for &column in &self.in_files {
            let field = self.row.field(column);
            packed.extend(PackedField::header(field.kind, field.text.len()));
            packed.extend_from_slice(field.text);
        }
        Ok(())
    }

    #[cold]
    fn wrong_width(&self) -> io::Error {
        const SHOWN_FIELDS: usize = 10;
        const SHOWN_BYTES: usize = 40;
        let mut shown = Vec::new();
        for column in 0..self.row.width().min(SHOWN_FIELDS) {
            let text = self.row.text(column);
            shown.push(String::from_utf8_lossy(
                &text[..text.len().min(SHOWN_BYTES)],
            ));
        }
        refused(format!(
            "a row of the output has {} fields, and its table has {} columns: {shown:?}; in a line, \
             put a tab between fields, and quotes around one that holds a tab",
            self.row.width(),
            self.names.len()
        ))
    }

    fn has_header(&self) -> bool {
        self.row.has_names || self.writing.output_columns.is_some()
    }

    /// Whether a task without rows writes a file. It does if that can say what the others' do.
    pub(super) fn has_file_without_rows(&self) -> bool {
        self.row.is_fixed && self.in_folders.is_empty() && self.is_ready()
    }

    /// Writes the header on its own, if the files are to be joined.
    pub(super) fn write_joint_header(&self) -> io::Result<()> {
        if self.writing.is_joined && self.row.is_fixed {
            self.start_file(HEADER_FOLDER, self.has_header())?
                .finish()?;
        }
        Ok(())
    }

    fn start_file(&self, folder: &str, has_header: bool) -> io::Result<Box<dyn Encoder>> {
        let column = |&index: &usize| {
            Column::new(
                &self.names[index],
                self.row.columns[index].column_type.clone(),
            )
        };
        let columns: Vec<Column> = self.in_files.iter().map(column).collect();
        let file = self.files.create(folder)?;
        Ok(match self.format {
            OutputFormat::Tsv => Box::new(DelimitedEncoder::new(file, b'\t', &columns, has_header)),
            OutputFormat::Csv => Box::new(DelimitedEncoder::new(file, b',', &columns, has_header)),
            OutputFormat::Jsonl => Box::new(JsonEncoder::new(file, columns)),
            #[cfg(feature = "parquet")]
            OutputFormat::Parquet => {
                let compression = self.files.compression();
                Box::new(crate::parquet::ParquetEncoder::new(
                    file,
                    columns,
                    compression,
                )?)
            }
            #[cfg(not(feature = "parquet"))]
            OutputFormat::Parquet => return Err(refused(super::options::NO_PARQUET)),
        })
    }
}

impl Start for Table {
    /// A Parquet file needs its types first, and a column of nulls has not shown its own.
    fn is_ready(&self) -> bool {
        let is_known = |&index: &usize| self.row.columns[index].column_type.is_known();
        self.format != OutputFormat::Parquet || self.in_files.iter().all(is_known)
    }

    fn start(&self, folder: &str) -> io::Result<Box<dyn Encoder>> {
        self.start_file(folder, self.has_header() && !self.writing.is_joined)
    }
}

fn declared_kind(column: &Column) -> Option<FieldKind> {
    (column.column_type != ColumnType::Unknown).then(|| FieldKind::of(&column.column_type))
}
