//! What `reduce` writes.

mod cell;
mod watched;
mod writers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, io};

use mr_formats::{Column, Files, PlainWriter, RecordWriter, RowBuilder, TableWriter};
use serde::Serialize;

pub use cell::{Cell, Cells};
use watched::Watched;
use writers::{TaskWriter, Writer};

use crate::context::{Stopped, counter};
use crate::{Context, Fatal, Result};

const BUFFER_BYTES: usize = 256 << 10;
/// The buffer of a task's first folder. That of the second is half as large, that of the third a
/// third, and so on down to the least, so that thousands take little memory.
const FIRST_FOLDER_BUFFER_BYTES: usize = 128 << 10;
const LEAST_FOLDER_BUFFER_BYTES: usize = 256;

/// The fault of an attempt whose output could not be written.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Unwritten(pub io::Error);

/// A task's output file. It takes rows through [`row`](Self::row) and
/// [`serialize`](Self::serialize), text through `writeln!` or `io::Write`, or typed records through
/// [`record`](Self::record).
///
/// If the user asks for a table, as with `--format`, each line of text is a row with tabs between
/// its fields.
pub struct Output {
    buffer: Vec<u8>,
    flush_at: usize,
    /// What `flush_at` is while no text is held back.
    buffer_bytes: usize,
    records: RecordWriter,
    /// It makes the lines of `serialize`, if the output is no table.
    line_builder: RowBuilder,
    has_text: bool,
    is_table: bool,
    path: String,
    folders: BTreeMap<String, Output>,
    writer: TaskWriter,
    context: Arc<Context>,
}

impl Output {
    /// The output of the attempt that `context` describes.
    #[doc(hidden)]
    pub fn new(files: Arc<dyn Files>, context: Arc<Context>) -> Self {
        let files: Arc<dyn Files> = Arc::new(Watched {
            inner: files,
            context: context.clone(),
        });
        // The job's folder is within the worker's scratch folder. A job that runs in a test has none.
        let mut scratch = context.task().folder.clone();
        if scratch.as_os_str().is_empty() {
            scratch = std::env::temp_dir();
        }
        let writer = match TableWriter::new(files.clone(), scratch.clone()) {
            Some(table) => Writer::Table(Box::new(table)),
            None => Writer::Plain(PlainWriter::new(files, scratch)),
        };
        Self::of_folder(
            String::new(),
            BUFFER_BYTES,
            TaskWriter::Own(Some(writer)),
            context,
        )
    }

    fn of_folder(
        path: String,
        buffer_bytes: usize,
        mut writer: TaskWriter,
        context: Arc<Context>,
    ) -> Self {
        let is_table = writer.with(|writer| matches!(writer, Writer::Table(_)));
        Self {
            buffer: Vec::new(),
            flush_at: buffer_bytes,
            buffer_bytes,
            records: RecordWriter::default(),
            line_builder: RowBuilder::default(),
            has_text: false,
            is_table,
            path,
            folders: BTreeMap::new(),
            writer,
            context,
        }
    }

    /// Whether the user has asked for a table, whose format then quotes what needs it.
    #[inline]
    pub fn is_table(&self) -> bool {
        self.is_table
    }

    /// Names the columns of the table, for its header and for `--partition-by`. A column of the type
    /// `Unknown` gets that of its first value. Only a call before the task's first row counts.
    pub fn name_columns(&mut self, columns: &[Column]) -> Result<()> {
        let named = self.writer.with(|writer| match writer {
            Writer::Table(table) => table.name_columns(columns),
            Writer::Plain(_) => Ok(()),
        });
        Ok(named.map_err(|error| self.fail(error))?)
    }

    /// Writes a tuple of cells as a row, or one cell as a line. Unless the output
    /// [is a table](Self::is_table), a row is a line with tabs between its cells as they are.
    #[inline]
    pub fn row(&mut self, cells: impl Cells) -> Result<()> {
        self.row_with(b'\t', cells)
    }

    /// The same, with `separator` between the cells of a line.
    #[inline]
    pub fn row_with<C: Cells>(&mut self, separator: u8, cells: C) -> Result<()> {
        if C::IS_ROW && self.is_table {
            return self.write_table_row(|row| {
                cells.add_to(row);
                Ok(())
            });
        }
        cells.write(separator, &mut self.buffer);
        self.buffer.push(b'\n');
        Ok(self.flush_if_full()?)
    }

    /// Like [`serialize`](Self::serialize), for a row whose fields `build` adds one by one.
    #[inline]
    pub fn build_row(&mut self, build: impl FnOnce(&mut RowBuilder)) -> Result<()> {
        self.write_built(
            #[inline(always)]
            |row| {
                build(row);
                Ok(())
            },
        )
    }

    /// Writes a struct, a map or a tuple as a row. The fields of the first two name its columns.
    /// Unless the output [is a table](Self::is_table), it is a line of TSV, quoted where needed.
    pub fn serialize<T: Serialize + ?Sized>(&mut self, row: &T) -> Result<()> {
        self.write_built(|builder| builder.serialize(row))
    }

    #[inline(always)]
    fn write_built(&mut self, build: impl FnOnce(&mut RowBuilder) -> io::Result<()>) -> Result<()> {
        if self.is_table {
            return self.write_table_row(build);
        }
        let written = self.line_builder.write_line(build, &mut self.buffer);
        written.map_err(|error| self.fail(error))?;
        Ok(self.flush_if_full()?)
    }

    /// Writes formatted text, for `write!` and `writeln!`.
    pub fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> Result<()> {
        Ok(io::Write::write_fmt(self, text)?)
    }

    /// Writes a typed record, which a later job reads with [`Feed::Records`](crate::Feed::Records).
    /// A file holds records or text, not both.
    #[inline]
    pub fn record<T: Serialize + ?Sized>(&mut self, record: &T) -> Result<()> {
        self.records
            .push(record)
            .map_err(|error| self.context.fail(error))?;
        self.context.tick();
        if self.records.size().max(self.records.count() as usize) >= self.flush_at {
            self.flush_buffer(false)?;
        }
        Ok(())
    }

    /// This task's file in a folder of the output.
    pub fn folder(&mut self, name: &str) -> Result<&mut Output> {
        if !self.folders.contains_key(name) {
            if name.is_empty()
                || name.starts_with(['.', '_'])
                || name.contains(['/', '\0'])
                || name.len() > 255
            {
                let rule = "use 1 to 255 bytes, without `/`, and no `.` or `_` first";
                return Err(Fatal(format!("{name:?} cannot name an output folder; {rule}")).into());
            }
            let path = if self.path.is_empty() {
                name.to_owned()
            } else {
                format!("{}/{name}", self.path)
            };
            let (writer, count) = self.writer.share();
            let buffer_bytes = (FIRST_FOLDER_BUFFER_BYTES / count).max(LEAST_FOLDER_BUFFER_BYTES);
            let folder = Self::of_folder(path, buffer_bytes, writer, self.context.clone());
            self.folders.insert(name.to_owned(), folder);
        }
        Ok(self.folders.get_mut(name).expect("it was just made"))
    }

    /// The running attempt.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Adds to one of the job's counters.
    pub fn count(&self, name: &str, amount: u64) {
        self.context.count(name, amount);
    }

    /// Writes what is left and makes the files durable. The engine calls it.
    #[doc(hidden)]
    pub fn finish(mut self) -> Result<(), Stopped> {
        self.finish_folder()?;
        let finished = self.writer.with(|writer| match writer {
            Writer::Plain(writer) => writer.finish(),
            Writer::Table(table) => table
                .finish()
                .map(|rows| self.context.count(counter::RECORDS_OUT, rows)),
        });
        finished.map_err(|error| self.fail(error))
    }

    fn finish_folder(&mut self) -> Result<(), Stopped> {
        // A task that wrote only to folders leaves no empty file beside them.
        if self.folders.is_empty() || !self.buffer.is_empty() || self.records.is_used() {
            self.flush_buffer(true)?;
        }
        for mut folder in std::mem::take(&mut self.folders).into_values() {
            folder.finish_folder()?;
        }
        Ok(())
    }

    #[inline(never)]
    fn write_table_row(
        &mut self,
        build: impl FnOnce(&mut RowBuilder) -> io::Result<()>,
    ) -> Result<()> {
        if !self.buffer.is_empty() {
            self.flush_buffer(true)?;
        }
        self.context.check()?;
        self.context.tick();
        let written = self.writer.with(
            #[inline(always)]
            |writer| match writer {
                Writer::Table(table) => table.write_row(&self.path, build),
                Writer::Plain(_) => unreachable!("the output is a table"),
            },
        );
        Ok(written.map_err(|error| self.fail(error))?)
    }

    #[inline(always)]
    fn flush_if_full(&mut self) -> Result<(), Stopped> {
        self.context.tick();
        if self.buffer.len() < self.flush_at {
            Ok(())
        } else {
            self.flush_buffer(false)
        }
    }

    /// If `is_end`, no more of the text or the records follows.
    #[inline(never)]
    fn flush_buffer(&mut self, is_end: bool) -> Result<(), Stopped> {
        let written = self
            .context
            .check()
            .and_then(|()| self.write_buffer(is_end).map_err(|error| self.fail(error)));
        self.buffer
            .drain(..*written.as_ref().unwrap_or(&self.buffer.len()));
        // What is held back is looked at again only once it has doubled.
        self.flush_at = self.buffer_bytes.max(2 * self.buffer.len());
        if !self.path.is_empty() {
            self.buffer.shrink_to(2 * self.flush_at);
        }
        written.map(drop)
    }

    /// Tells how many bytes of the buffer were taken.
    fn write_buffer(&mut self, is_end: bool) -> io::Result<usize> {
        let refuse = |message: &str| Err(io::Error::other(Fatal(message.into())));
        self.has_text |= !self.buffer.is_empty();
        self.writer.with(|writer| {
            let writer = match writer {
                Writer::Table(_) if self.records.is_used() => {
                    return refuse(
                        "this job writes typed records, so its output cannot be a table",
                    );
                }
                Writer::Plain(_) if self.has_text && self.records.is_used() => {
                    return refuse("a task wrote both text and typed records to one file");
                }
                Writer::Table(table) => return table.write_lines(&self.path, &self.buffer, is_end),
                Writer::Plain(writer) => writer,
            };
            let lines = bytecount::count(&self.buffer, b'\n') as u64;
            let records = u64::from(self.records.count());
            self.context.count(counter::RECORDS_OUT, lines + records);
            writer.write(&self.path, &self.buffer)?;
            let mut file = FolderFile {
                writer,
                path: &self.path,
            };
            if is_end {
                std::mem::take(&mut self.records).finish(&mut file)?;
            } else {
                self.records.flush(&mut file)?;
            }
            Ok(self.buffer.len())
        })
    }

    /// Stops the attempt for an error of a writer.
    fn fail(&self, error: io::Error) -> Stopped {
        if let Err(stopped) = self.context.check() {
            return stopped;
        }
        match error.downcast::<Fatal>() {
            Ok(fatal) => self.context.fail(fatal),
            Err(error) => self.context.fail(Unwritten(error)),
        }
    }
}

/// The file in one folder.
struct FolderFile<'a> {
    writer: &'a mut PlainWriter,
    path: &'a str,
}

impl io::Write for FolderFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(self.path, bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl io::Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        self.flush_if_full().map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    /// Nobody can read the file before the job ends, so there is nothing to do.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
