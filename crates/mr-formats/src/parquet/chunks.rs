//! Gives the parquet crate the bytes that it asks for, in few requests and little memory.
//!
//! It reads several column chunks side by side, each page by page. Each chunk has a window that is
//! filled by one request, so no file or connection stays open, however many columns there are.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::error::{invalid, is_underlying};
use crate::source::StoredFile;

/// The windows of a row group share this many bytes, unless each would then have less than the least.
const WINDOWS_BYTES: u64 = 4 << 20;
const LEAST_WINDOW_BYTES: u64 = 8 << 10;

/// Some column chunks of one row group.
#[derive(Clone)]
pub(super) struct Chunks(Arc<Mutex<State>>);

struct State {
    file: StoredFile,
    /// They are in the order of the file.
    windows: Vec<Window>,
    window_bytes: u64,
    /// The first error that was not the parquet crate's own. It keeps only the text of some.
    fault: Option<io::Error>,
}

struct Window {
    chunk: Range<u64>,
    start: u64,
    bytes: Bytes,
}

/// A range of a file, which must be there.
pub(super) fn read_range(
    file: &StoredFile,
    range: Range<u64>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let len = range.end - range.start;
    out.reserve_exact(len as usize);
    let stream = file.open(range.start, range.end)?;
    if file.meter.watch(stream).take(len).read_to_end(out)? as u64 != len {
        return Err(invalid("it ends too soon"));
    }
    Ok(())
}

impl Chunks {
    pub(super) fn new(file: &StoredFile, mut ranges: Vec<Range<u64>>) -> Self {
        ranges.sort_by_key(|range| (range.start, range.end));
        let window = |chunk: Range<u64>| Window {
            start: chunk.start,
            chunk,
            bytes: Bytes::new(),
        };
        Self(Arc::new(Mutex::new(State {
            file: file.clone(),
            window_bytes: (WINDOWS_BYTES / ranges.len().max(1) as u64).max(LEAST_WINDOW_BYTES),
            windows: ranges.into_iter().map(window).collect(),
            fault: None,
        })))
    }

    /// The error of the store that made a read fail, if that is what happened.
    pub(super) fn take_fault(&self) -> Option<io::Error> {
        self.state().fault.take()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// At least `len` bytes from `start` on.
    fn read(&self, start: u64, len: usize) -> io::Result<Bytes> {
        let mut state = self.state();
        match state.read(start, len as u64) {
            Err(error) if is_underlying(&error) => {
                state.fault.get_or_insert(error);
                Err(io::ErrorKind::Other.into())
            }
            read => read,
        }
    }
}

impl State {
    fn read(&mut self, start: u64, len: u64) -> io::Result<Bytes> {
        let end = start + len;
        let index = self
            .windows
            .partition_point(|window| window.chunk.end < end);
        let window = self
            .windows
            .get_mut(index)
            .filter(|window| window.chunk.start <= start);
        let window = window.ok_or_else(|| invalid("a page lies outside its column"))?;
        let held = window.start..window.start + window.bytes.len() as u64;
        if start < held.start || end > held.end {
            let mut bytes = Vec::new();
            if held.contains(&start) {
                bytes.extend_from_slice(&window.bytes[(start - held.start) as usize..]);
            }
            window.bytes = Bytes::new();
            let first_missing = start + bytes.len() as u64;
            let until = end
                .max(first_missing + self.window_bytes)
                .min(window.chunk.end);
            read_range(&self.file, first_missing..until, &mut bytes)?;
            window.start = start;
            window.bytes = bytes.into();
        }
        Ok(window.bytes.slice((start - window.start) as usize..))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.state().file.len
    }
}

impl ChunkReader for Chunks {
    type T = PageHeader;

    fn get_read(&self, start: u64) -> Result<PageHeader> {
        Ok(PageHeader {
            chunks: self.clone(),
            next: start,
            unread: Bytes::new(),
        })
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        if len == 0 {
            return Ok(Bytes::new());
        }
        let bytes = self.read(start, len).map_err(ParquetError::from)?;
        Ok(bytes.slice(..len))
    }
}

/// The bytes from the start of a page.
pub(super) struct PageHeader {
    chunks: Chunks,
    /// Where the bytes after the unread ones start.
    next: u64,
    unread: Bytes,
}

impl Read for PageHeader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.unread = self.chunks.read(self.next, 1)?;
            self.next += self.unread.len() as u64;
        }
        bytes::Buf::reader(&mut self.unread).read(buffer)
    }
}
