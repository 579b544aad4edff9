//! What `reduce` writes.

mod cell;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, io};

use mr_formats::{Files, RecordWriter, Sink};
use serde::Serialize;

pub use cell::{Cell, Cells};

use crate::context::{Stopped, counter};
use crate::{Context, Fatal, Result};

const BUFFER: usize = 256 << 10;
const FOLDER_BUFFER: usize = 32 << 10;
const MAX_FOLDERS: usize = 256;

/// The fault of an attempt whose output could not be written.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Unwritten(pub io::Error);

/// A task's output file. It takes text through [`row`](Self::row), `writeln!` or `io::Write`, or
/// typed records through [`record`](Self::record).
pub struct Output {
    buffer: Vec<u8>,
    flush_at: usize,
    records: RecordWriter,
    has_text: bool,
    /// The file, once started.
    sink: Option<Box<dyn Sink>>,
    path: String,
    folders: BTreeMap<String, Output>,
    files: Arc<dyn Files>,
    context: Arc<Context>,
}

impl Output {
    /// The output of the attempt that `context` describes.
    #[doc(hidden)]
    pub fn new(files: Arc<dyn Files>, context: Arc<Context>) -> Self {
        Self {
            buffer: Vec::new(),
            flush_at: BUFFER,
            records: RecordWriter::default(),
            has_text: false,
            sink: None,
            path: String::new(),
            folders: BTreeMap::new(),
            files,
            context,
        }
    }

    /// Writes a line of one cell, or of a tuple of cells with tabs between them.
    #[inline]
    pub fn row(&mut self, cells: impl Cells) -> Result<()> {
        self.row_with(b'\t', cells)
    }

    /// Writes a line of cells with `separator` between them.
    #[inline]
    pub fn row_with(&mut self, separator: u8, cells: impl Cells) -> Result<()> {
        cells.write(separator, &mut self.buffer);
        self.buffer.push(b'\n');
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
            self.flush_buffer()?;
        }
        Ok(())
    }

    /// This task's file in a folder of the output. A task may use 256 folders.
    pub fn folder(&mut self, name: &str) -> Result<&mut Output> {
        if !self.folders.contains_key(name) {
            // Each folder holds a clone of `files`, so its count tells how many there are at any depth.
            if Arc::strong_count(&self.files) > MAX_FOLDERS + 1 {
                return Err(Fatal(format!(
                    "a task wrote to over {MAX_FOLDERS} folders; use more reducers"
                ))
                .into());
            }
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
            let folder = Output::new(self.files.clone(), self.context.clone());
            self.folders.insert(
                name.to_owned(),
                Output {
                    path,
                    flush_at: FOLDER_BUFFER,
                    ..folder
                },
            );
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
        // A task that wrote only to folders leaves no empty file beside them.
        if self.folders.is_empty() || !self.buffer.is_empty() || self.records.is_used() {
            self.flush_buffer()?;
        }
        if let Some(mut sink) = self.sink {
            self.records
                .finish(&mut sink)
                .and_then(|()| sink.finish())
                .map_err(|error| self.context.fail(Unwritten(error)))?;
        }
        self.folders.into_values().try_for_each(Output::finish)
    }

    #[inline(always)]
    fn flush_if_full(&mut self) -> Result<(), Stopped> {
        self.context.tick();
        if self.buffer.len() < self.flush_at {
            Ok(())
        } else {
            self.flush_buffer()
        }
    }

    #[inline(never)]
    fn flush_buffer(&mut self) -> Result<(), Stopped> {
        let written = self
            .context
            .check()
            .and_then(|()| self.write_buffer().map_err(|e| self.context.fail(e)));
        self.buffer.clear();
        written
    }

    fn write_buffer(&mut self) -> Result<()> {
        self.has_text |= !self.buffer.is_empty();
        if self.has_text && self.records.is_used() {
            return Err(
                Fatal("a task wrote both text and typed records to one file".into()).into(),
            );
        }
        let sink = match &mut self.sink {
            Some(sink) => sink,
            None => self
                .sink
                .insert(self.files.create(&self.path).map_err(Unwritten)?),
        };
        let lines = bytecount::count(&self.buffer, b'\n') as u64;
        self.context.count(
            counter::RECORDS_OUT,
            lines + u64::from(self.records.count()),
        );
        self.context.count(
            counter::BYTES_OUT,
            (self.buffer.len() + self.records.size()) as u64,
        );
        sink.write_all(&self.buffer).map_err(Unwritten)?;
        Ok(self.records.flush(sink).map_err(Unwritten)?)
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
