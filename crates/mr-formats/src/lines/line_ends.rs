//! The ways in which lines end.

use std::io::{self, Read};

use memchr::{memchr, memrchr};

use super::buffer::{Buffer, Fault, RowEnds};
use super::cut::{Cut, FindRow};
use crate::source::Stream;
use crate::text::lines;

/// Rows that are lines.
pub(crate) struct LineEnds;

impl RowEnds for LineEnds {
    fn whole_len(&self, bytes: &[u8], want: usize, is_end: bool) -> Result<usize, Fault> {
        let (earlier, later) = bytes.split_at((want - 1).min(bytes.len()));
        Ok(match memchr(b'\n', later) {
            Some(at) => earlier.len() + at + 1,
            None if is_end => bytes.len(),
            None => memrchr(b'\n', earlier).map_or(0, |at| at + 1),
        })
    }
}

impl FindRow for LineEnds {
    fn find_row(&self, cut: &Cut) -> io::Result<Option<Buffer>> {
        let mut buffer = cut.open(cut.offset - 1)?;
        // Many pieces may lie within one long line, and none should read all of it.
        if let Some(end) = cut.piece_end() {
            buffer.end = end;
        }
        buffer.skip_line()?;
        Ok(Some(buffer))
    }

    fn is_a_guess(&self) -> bool {
        false
    }
}

/// The lines of `bytes` without their `\n` or `\r\n`, each with the offset at which the next starts.
#[inline]
pub fn lines_with_ends(bytes: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let mut end = 0;
    lines(bytes).map(
        #[inline(always)]
        move |line| {
            let line = line.get();
            end += line.len() + 1;
            (line.strip_suffix(b"\r").unwrap_or(line), end)
        },
    )
}

/// Turns each `\r\n` into `\n`, and gives the bytes that are left.
pub(crate) fn drop_returns(bytes: &mut [u8]) -> &[u8] {
    let mut len = 0;
    let mut unmoved = 0;
    let mut searched = 0;
    while let Some(at) = memchr(b'\r', &bytes[searched..]).map(|at| searched + at) {
        searched = at + 1;
        if bytes.get(searched) == Some(&b'\n') {
            bytes.copy_within(unmoved..at, len);
            len += at - unmoved;
            unmoved = searched;
        }
    }
    if unmoved > len {
        bytes.copy_within(unmoved.., len);
    }
    &bytes[..len + bytes.len() - unmoved]
}

/// Text whose lines end in `\r` alone, as on old Macs, with `\n` in their place.
pub(super) struct ReturnsAsLineEnds {
    stream: Stream,
    /// Whether the last read ended in `\r`, so that a `\n` next is part of the same line end.
    is_after_return: bool,
}

impl ReturnsAsLineEnds {
    pub(super) fn new(stream: Stream) -> Self {
        Self {
            stream,
            is_after_return: false,
        }
    }
}

impl Read for ReturnsAsLineEnds {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.stream.read(buffer)?;
            let mut len = 0;
            for at in 0..read {
                let byte = buffer[at];
                if byte != b'\n' || !self.is_after_return {
                    buffer[len] = if byte == b'\r' { b'\n' } else { byte };
                    len += 1;
                }
                self.is_after_return = byte == b'\r';
            }
            if len > 0 || read == 0 {
                return Ok(len);
            }
        }
    }
}
