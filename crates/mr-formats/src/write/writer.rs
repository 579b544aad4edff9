//! All that one task writes, in any number of folders.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::encoder::{Encoder, Verbatim};
use super::files::Files;
use super::folders::{Folders, Start, WRITE_BYTES};
use super::row::RowBuilder;
use super::table::Table;
use crate::csv::{LineSplitter, write_tsv_row};
use crate::table::{Column, ColumnType};

/// Writes a task's files byte for byte. An error that holds a [`Fatal`](crate::Fatal) is the job's
/// fault, here and in [`TableWriter`].
pub struct PlainWriter {
    files: Arc<dyn Files>,
    folders: Folders,
}

impl Start for Arc<dyn Files> {
    fn is_ready(&self) -> bool {
        true
    }

    fn start(&self, folder: &str) -> io::Result<Box<dyn Encoder>> {
        Ok(Box::new(Verbatim(self.create(folder)?)))
    }
}

impl PlainWriter {
    /// A writer that keeps what cannot be written yet in the folder `scratch`.
    pub fn new(files: Arc<dyn Files>, scratch: PathBuf) -> Self {
        Self {
            files,
            folders: Folders::new(scratch),
        }
    }

    /// Adds to the file in a folder. Even with no bytes, that file will exist.
    pub fn write(&mut self, folder: &str, bytes: &[u8]) -> io::Result<()> {
        self.folders.append(folder, bytes, &self.files)
    }

    /// Writes every file to its end.
    pub fn finish(&mut self) -> io::Result<()> {
        self.folders.finish(&self.files)
    }
}

/// Writes a task's rows in the format and the folders that [`Files::writing`] asks for.
pub struct TableWriter {
    table: Table,
    folders: Folders,
    splitter: LineSplitter,
    rows: u64,
    /// The folder and the fields of the current row.
    path: String,
    packed: Vec<u8>,
}

impl TableWriter {
    /// The writer for these files, if they are to hold a table.
    pub fn new(files: Arc<dyn Files>, scratch: PathBuf) -> Option<Self> {
        let format = files.writing().table_format()?;
        Some(Self {
            table: Table::new(files, format),
            folders: Folders::new(scratch),
            splitter: LineSplitter::default(),
            rows: 0,
            path: String::new(),
            packed: Vec::new(),
        })
    }

    /// Names the columns, unless an earlier call or row has.
    pub fn name_columns(&mut self, columns: &[Column]) -> io::Result<()> {
        self.table.name_columns(columns)
    }

    /// Writes the row that `build` makes, below a folder.
    #[inline]
    pub fn write_row(
        &mut self,
        folder: &str,
        build: impl FnOnce(&mut RowBuilder) -> io::Result<()>,
    ) -> io::Result<()> {
        self.table.row.clear();
        build(&mut self.table.row)?;
        self.end_row(folder)
    }

    /// Writes lines of tab-separated fields as rows, and tells how many bytes it took. Unless
    /// `is_end`, it leaves a line that more text could change the meaning of.
    pub fn write_lines(&mut self, folder: &str, text: &[u8], is_end: bool) -> io::Result<usize> {
        if !text.is_empty() {
            self.table.name_columns_as_asked()?;
        }
        let lines = if is_end {
            text
        } else {
            &text[..memchr::memrchr(b'\n', text).map_or(0, |last| last + 1)]
        };
        let mut taken = 0;
        while let Some(len) = self
            .splitter
            .split(&lines[taken..], self.table.width(), is_end)
        {
            taken += len;
            self.table.row.clear();
            for field in self.splitter.fields() {
                self.table
                    .row
                    .push(ColumnType::Text, |text| text.extend_from_slice(field));
            }
            self.end_row(folder)?;
        }
        Ok(taken)
    }

    /// Writes every file to its end, and tells how many rows there are.
    pub fn finish(&mut self) -> io::Result<u64> {
        self.write_kept()?;
        self.table.name_columns_as_asked()?;
        if self.folders.is_empty() && self.table.has_file_without_rows() {
            self.folders.append("", &[], &self.table)?;
        }
        self.folders.finish(&self.table)?;
        self.table.write_joint_header()?;
        Ok(self.rows)
    }

    /// Most rows go to the output's own folder just as they were built, and so wait where they are.
    #[inline(always)]
    fn end_row(&mut self, folder: &str) -> io::Result<()> {
        self.table.complete_row()?;
        self.rows += 1;
        if !folder.is_empty() || !self.table.is_row_packed() || self.table.row.width() == 0 {
            return self.move_row(folder);
        }
        self.table.row.keep();
        if self.table.row.kept().len() < WRITE_BYTES {
            return Ok(());
        }
        self.write_kept()
    }

    #[inline(never)]
    fn move_row(&mut self, folder: &str) -> io::Result<()> {
        self.path.clear();
        if !folder.is_empty() {
            self.path.push_str(folder);
        }
        self.packed.clear();
        self.table.pack_row(&mut self.path, &mut self.packed)?;
        self.write_kept()?;
        self.folders.append(&self.path, &self.packed, &self.table)
    }

    fn write_kept(&mut self) -> io::Result<()> {
        if !self.table.row.kept().is_empty() {
            self.folders
                .append("", self.table.row.kept(), &self.table)?;
            self.table.row.clear_kept();
        }
        Ok(())
    }
}

impl RowBuilder {
    /// Appends the row that `build` makes as a line of TSV, for output that is no table.
    #[inline(never)]
    pub fn write_line(
        &mut self,
        build: impl FnOnce(&mut Self) -> io::Result<()>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        self.clear();
        build(self)?;
        // The fields of later rows must stand under those of the first.
        self.is_fixed = true;
        write_tsv_row((0..self.width()).map(|column| self.field(column).text), out);
        Ok(())
    }
}
