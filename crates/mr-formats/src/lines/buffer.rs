//! Reads a stream in stretches that end where a row ends. A row is a line, unless a format says otherwise.

use std::io::{self, Cursor, Read};
use std::ops::Range;

use memchr::memchr;

use crate::error::{Malformed, Position};
use crate::source::Stream;

pub(crate) const MAX_ROW_BYTES: usize = 256 << 20;
/// The most that is asked of the stream at once.
const READ_BYTES: usize = 132 << 10;
/// How much more is read when only the end of a row is wanted.
const ROW_GUESS_BYTES: usize = 4096;

/// Says where the rows of a format end.
pub(crate) trait RowEnds {
    /// The length of the whole rows that start in the first `want` of these bytes, which start a row.
    /// It is 0 if more bytes are needed. If `is_end`, none follow.
    fn whole_len(&self, bytes: &[u8], want: usize, is_end: bool) -> Result<usize, Fault>;
}

/// Why rows cannot be told apart from some byte on.
#[derive(Debug)]
pub(crate) struct Fault {
    /// The index of that byte.
    pub(crate) at: usize,
    pub(crate) message: String,
}

impl Fault {
    /// The error for a fault in `bytes`, which start at `position`.
    pub(crate) fn after(self, position: Position, bytes: &[u8]) -> io::Error {
        let malformed = Malformed {
            position,
            lines_further: bytecount::count(&bytes[..self.at], b'\n') as u64,
            message: self.message,
        };
        malformed.into()
    }
}

pub(crate) struct Buffer {
    stream: Stream,
    has_ended: bool,
    bytes: Vec<u8>,
    /// The part of `bytes` that was read and not yet handed out.
    unread: Range<usize>,
    /// Where that starts in the text.
    pub(crate) offset: u64,
    /// Rows that start here or later are not handed out.
    pub(crate) end: u64,
    /// The stream that continues the text, and how far into it `end` lies.
    sequel: Option<(Stream, u64)>,
}

impl Buffer {
    /// The buffer of a stream that starts at this offset in the text.
    pub(crate) fn new(stream: Stream, offset: u64) -> Self {
        Self {
            stream,
            has_ended: false,
            bytes: Vec::new(),
            unread: 0..0,
            offset,
            end: u64::MAX,
            sequel: None,
        }
    }

    /// Goes on with `sequel` once the stream has ended, and then sets `end` that many bytes into it.
    pub(super) fn set_sequel(&mut self, sequel: Stream, overhang: u64) {
        self.sequel = Some((sequel, overhang));
    }

    /// All that is unread.
    pub(super) fn into_stream(self) -> Stream {
        Box::new(Cursor::new(self.bytes[self.unread].to_vec()).chain(self.stream))
    }

    pub(super) fn unread(&self) -> &[u8] {
        &self.bytes[self.unread.clone()]
    }

    /// The next `len` bytes, which stay unread. They are fewer only at the end of the text.
    pub(crate) fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        self.fill(len)?;
        Ok(&self.unread()[..len.min(self.unread.len())])
    }

    pub(crate) fn consume(&mut self, len: usize) {
        self.unread.start += len;
        self.offset += len as u64;
    }

    /// Hands out the next `len` bytes, and adds a line end if they lack one.
    pub(super) fn take_lines(&mut self, len: usize) -> &mut [u8] {
        let start = self.unread.start;
        self.consume(len);
        if self.bytes[start + len - 1] == b'\n' {
            return &mut self.bytes[start..start + len];
        }
        // Only the last line has no end, so nothing after it is needed.
        self.bytes.truncate(start + len);
        self.bytes.push(b'\n');
        &mut self.bytes[start..]
    }

    /// Moves to this offset, or to the end of the text.
    pub(super) fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        while self.offset < offset {
            let want = (offset - self.offset).min(READ_BYTES as u64) as usize;
            match self.peek(want)?.len() {
                0 => break,
                len => self.consume(len),
            }
        }
        Ok(())
    }

    /// Moves past the next line end, and tells whether it found one. It gives up at `end`.
    pub(crate) fn skip_line(&mut self) -> io::Result<bool> {
        let mut want = ROW_GUESS_BYTES;
        while self.offset < self.end {
            if self.unread.is_empty() && self.peek(want)?.is_empty() {
                break;
            }
            if let Some(at) = memchr(b'\n', self.unread()) {
                self.consume(at + 1);
                return Ok(true);
            }
            self.consume(self.unread.len());
            want = READ_BYTES;
        }
        Ok(false)
    }

    /// Reads the rows that start in the next `limit` bytes and before `end`, and tells their length.
    pub(crate) fn measure(
        &mut self,
        rows: &dyn RowEnds,
        limit: usize,
    ) -> io::Result<Result<usize, Fault>> {
        let want = self.left(limit);
        if self.unread.len() < want {
            self.fill(want + ROW_GUESS_BYTES)?;
        }
        loop {
            // Reading may have found the sequel, and so moved the end.
            let want = self.left(limit);
            if want == 0 || self.unread.is_empty() {
                return Ok(Ok(0));
            }
            match rows.whole_len(self.unread(), want, self.has_ended) {
                Ok(0) if self.unread.len() > MAX_ROW_BYTES => return Ok(Err(self.too_long(rows))),
                Ok(0) => {}
                measured => return Ok(measured),
            }
            self.fill((2 * self.unread.len()).clamp(ROW_GUESS_BYTES, MAX_ROW_BYTES + 2))?;
        }
    }

    fn left(&self, limit: usize) -> usize {
        self.end.saturating_sub(self.offset).min(limit as u64) as usize
    }

    /// The format may know why the row does not end, as with a quote that is never closed.
    fn too_long(&self, rows: &dyn RowEnds) -> Fault {
        rows.whole_len(self.unread(), 1, true)
            .err()
            .unwrap_or_else(|| Fault {
                at: 0,
                message: format!(
                    "the line at byte {} is over {} MiB",
                    self.offset,
                    MAX_ROW_BYTES >> 20
                ),
            })
    }

    /// Reads until `want` bytes are unread, or the text has ended.
    fn fill(&mut self, want: usize) -> io::Result<()> {
        if self.unread.len() >= want || self.has_ended {
            return Ok(());
        }
        self.bytes.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        while self.unread.end < want && !self.has_ended {
            let stop = want.min(self.unread.end + READ_BYTES);
            if self.bytes.len() < stop {
                self.bytes.resize(stop, 0);
            }
            match self.stream.read(&mut self.bytes[self.unread.end..stop]) {
                Ok(0) => self.end_stream(),
                Ok(len) => self.unread.end += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn end_stream(&mut self) {
        match self.sequel.take() {
            Some((sequel, overhang)) => {
                self.stream = sequel;
                self.end = self.offset + self.unread.len() as u64 + overhang;
            }
            None => self.has_ended = true,
        }
    }
}
