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
/// A page's header has its kind and its sizes within this many bytes.
const PAGE_SIZES_BYTES: u64 = 18;

/// Some column chunks of one row group.
#[derive(Clone)]
pub(super) struct ColumnChunks(Arc<Mutex<ChunkBuffers>>);

struct ChunkBuffers {
    file: StoredFile,
    /// They are in the order of the file.
    windows: Vec<Window>,
    window_bytes: u64,
    /// How many bytes the decompressed pages of all chunks take now, and may take.
    page_bytes: u64,
    most_page_bytes: u64,
    /// The first error that was not the parquet crate's own. It keeps only the text of some.
    fault: Option<io::Error>,
}

struct Window {
    chunk: Range<u64>,
    start: u64,
    bytes: Bytes,
    /// The size of the data page that is being decoded.
    page_bytes: u64,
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

impl ColumnChunks {
    pub(super) fn new(
        file: &StoredFile,
        mut ranges: Vec<Range<u64>>,
        most_page_bytes: u64,
    ) -> Self {
        ranges.sort_by_key(|range| (range.start, range.end));
        let window = |chunk: Range<u64>| Window {
            start: chunk.start,
            chunk,
            bytes: Bytes::new(),
            page_bytes: 0,
        };
        Self(Arc::new(Mutex::new(ChunkBuffers {
            file: file.clone(),
            window_bytes: (WINDOWS_BYTES / ranges.len().max(1) as u64).max(LEAST_WINDOW_BYTES),
            windows: ranges.into_iter().map(window).collect(),
            page_bytes: 0,
            most_page_bytes,
            fault: None,
        })))
    }

    /// Why a read failed, if the store or the limit on memory was the cause.
    pub(super) fn take_fault(&self) -> Option<io::Error> {
        self.state().fault.take()
    }

    fn state(&self) -> MutexGuard<'_, ChunkBuffers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts the page that starts here, and refuses it before it is read if it does not fit.
    fn admit_page(&self, start: u64) -> io::Result<()> {
        let (index, chunk_end) = {
            let state = self.state();
            let index = state.window_of(start..start + 1)?;
            (index, state.windows[index].chunk.end)
        };
        let header = self.read(start, PAGE_SIZES_BYTES.min(chunk_end - start) as usize)?;
        // The parquet crate reports a header that is damaged.
        let Some(page) = PageSizes::parse(&header) else {
            return Ok(());
        };
        let mut state = self.state();
        // The page is decompressed while the one before it is still held.
        let peak = state.page_bytes + page.stored + page.decompressed;
        if peak > state.most_page_bytes {
            let refusal = invalid(format!(
                "its Parquet pages take {} MiB or more at once, and a task has {} MiB for them; pass a \
                 larger `--memory` or fewer `--slots`, or write it with smaller row groups",
                peak.div_ceil(1 << 20),
                state.most_page_bytes >> 20
            ));
            state.fault.get_or_insert(refusal);
            return Err(io::ErrorKind::Other.into());
        }
        state.page_bytes += page.decompressed;
        if !page.is_dictionary {
            let last = std::mem::replace(&mut state.windows[index].page_bytes, page.decompressed);
            state.page_bytes -= last;
        }
        Ok(())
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

impl ChunkBuffers {
    fn window_of(&self, bytes: Range<u64>) -> io::Result<usize> {
        let index = self
            .windows
            .partition_point(|window| window.chunk.end < bytes.end);
        match self.windows.get(index) {
            Some(window) if window.chunk.start <= bytes.start => Ok(index),
            _ => Err(invalid("a page lies outside its column")),
        }
    }

    fn read(&mut self, start: u64, len: u64) -> io::Result<Bytes> {
        let end = start + len;
        let index = self.window_of(start..end)?;
        let window = &mut self.windows[index];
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

impl Length for ColumnChunks {
    fn len(&self) -> u64 {
        self.state().file.len
    }
}

impl ChunkReader for ColumnChunks {
    type T = PageHeader;

    fn get_read(&self, start: u64) -> Result<PageHeader> {
        Ok(PageHeader {
            chunks: self.clone(),
            next: start,
            unread: Bytes::new(),
            is_admitted: false,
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
    chunks: ColumnChunks,
    /// Where the bytes after the unread ones start.
    next: u64,
    unread: Bytes,
    /// The parquet crate also asks for readers that it never uses, at places where no page starts.
    is_admitted: bool,
}

impl Read for PageHeader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.is_admitted, true) {
            self.chunks.admit_page(self.next)?;
        }
        if self.unread.is_empty() {
            self.unread = self.chunks.read(self.next, 1)?;
            self.next += self.unread.len() as u64;
        }
        bytes::Buf::reader(&mut self.unread).read(buffer)
    }
}

/// The first three fields of a page's header. The parquet crate shows them only once it holds the page.
struct PageSizes {
    is_dictionary: bool,
    decompressed: u64,
    stored: u64,
}

impl PageSizes {
    fn parse(mut header: &[u8]) -> Option<Self> {
        /// In Thrift's compact protocol, this starts the next field if that is a 32-bit integer.
        const NEXT_INTEGER: &[u8] = &[0x15];
        const DICTIONARY_PAGE: u64 = 2;
        let mut next_number = || {
            // postcard writes a signed integer as Thrift does.
            let (number, rest) =
                postcard::take_from_bytes::<i32>(header.strip_prefix(NEXT_INTEGER)?).ok()?;
            header = rest;
            u64::try_from(number).ok()
        };
        Some(Self {
            is_dictionary: next_number()? == DICTIONARY_PAGE,
            decompressed: next_number()?,
            stored: next_number()?,
        })
    }
}
