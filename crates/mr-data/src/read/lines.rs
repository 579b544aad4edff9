//! Reads a stream in blocks that end where a line ends.

use std::io::{self, Read};

use memchr::{memchr, memchr2, memmem, memrchr};
use mr_job::engine::Dialect;

use super::decode::{Stream, invalid};

/// The longest line or row, in bytes.
const MAX_LINE: usize = 256 << 20;
/// A block stays in the processor's second-level cache while it is checked and mapped.
const BLOCK: usize = 128 << 10;
/// How much is read when only one more line end is wanted.
const SIP: usize = 4096;

/// A fault in the quotes of the line that starts at this offset.
#[derive(Debug, thiserror::Error)]
#[error("{fault}; close or remove it")]
pub(super) struct Misquoted {
    pub(super) line: u64,
    fault: &'static str,
}

impl From<Misquoted> for io::Error {
    fn from(error: Misquoted) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}

pub(super) struct Lines {
    stream: Stream,
    buffer: Vec<u8>,
    /// The bytes of `buffer` that were read and not yet handed out.
    unread: std::ops::Range<usize>,
    /// Where they start in the file's text.
    pub(super) offset: u64,
    ended: bool,
    dialect: Dialect,
    is_table: bool,
}

impl Lines {
    /// A table's lines come with their dialect.
    pub(super) fn new(
        stream: Stream,
        offset: u64,
        table: Option<Dialect>,
        buffer: Vec<u8>,
    ) -> Self {
        let (dialect, is_table) = (table.unwrap_or_default(), table.is_some());
        Self {
            stream,
            buffer,
            unread: 0..0,
            offset,
            ended: false,
            dialect,
            is_table,
        }
    }

    pub(super) fn into_buffer(self) -> Vec<u8> {
        self.buffer
    }

    /// Moves past the next line end, or to `end` if there is none before that.
    pub(super) fn skip_line(&mut self, end: u64) -> io::Result<bool> {
        let mut want = SIP;
        while self.offset < end && (!self.unread.is_empty() || self.read(want)?) {
            let found = memchr(b'\n', &self.buffer[self.unread.clone()]);
            self.take(found.map_or(self.unread.len(), |at| at + 1));
            if found.is_some() {
                return Ok(true);
            }
            want = BLOCK;
        }
        Ok(false)
    }

    /// Moves past the first `count` line ends, whatever the quotes.
    pub(super) fn skip_lines(&mut self, count: u64) -> io::Result<()> {
        for _ in 0..count {
            if !self.skip_line(u64::MAX)? {
                break;
            }
        }
        Ok(())
    }

    /// Moves past the rows that start before `end`.
    pub(super) fn skip_rows(&mut self, end: u64) -> io::Result<()> {
        while let len @ 1.. = self.measure_checked(end)? {
            self.take(len);
        }
        Ok(())
    }

    /// The next lines that start before `end`, each ended by `\n` alone. It is empty at the end.
    pub(super) fn next_block(&mut self, end: u64) -> io::Result<&[u8]> {
        let len = self.measure_checked(end)?;
        let block = self.take(len);
        let len = clean(&mut self.buffer[block.clone()], self.is_table);
        if len > 0 && self.buffer[block.start + len - 1] != b'\n' {
            // Only the file's last line has no end, so nothing after it is needed.
            self.buffer.resize(block.end + 1, 0);
            self.buffer[block.start + len] = b'\n';
            return Ok(&self.buffer[block.start..=block.start + len]);
        }
        Ok(&self.buffer[block.start..][..len])
    }

    /// A copy of the lines that start in the next `within` bytes, which stay unread.
    pub(super) fn peek(&mut self, within: u64) -> io::Result<Vec<u8>> {
        let len = self.measure(self.offset + within)?;
        let mut line = self.buffer[self.unread.start..][..len].to_vec();
        let len = clean(&mut line, self.is_table);
        line.truncate(len);
        Ok(line)
    }

    fn measure_checked(&mut self, end: u64) -> io::Result<usize> {
        let len = self.measure(end)?;
        let bytes = &self.buffer[self.unread.start..][..len];
        let Some(at) = stray_quote(bytes, self.dialect) else {
            return Ok(len);
        };
        let line = self.offset + memrchr(b'\n', &bytes[..at]).map_or(0, |end| end as u64 + 1);
        Err(Misquoted {
            line,
            fault: "a quote there is not closed within its field",
        }
        .into())
    }

    /// Reads the next lines that start before `end`, and tells their length.
    fn measure(&mut self, end: u64) -> io::Result<usize> {
        let left = end.saturating_sub(self.offset).min(2 * MAX_LINE as u64) as usize;
        let mut want = (left + SIP).min(BLOCK);
        if left == 0 || self.unread.len() < want.min(left) && !self.read(want)? {
            return Ok(0);
        }
        loop {
            if let Some(len) = self.cut(left) {
                return Ok(len);
            }
            let (offset, rest) = (self.offset, &self.buffer[self.unread.clone()]);
            let is_open = self
                .dialect
                .unquoted(rest)
                .last()
                .is_none_or(|(_, end)| end < rest.len());
            if is_open && (self.ended || rest.len() > MAX_LINE) {
                return Err(Misquoted {
                    line: offset,
                    fault: "that row opens a quote that never closes",
                }
                .into());
            } else if rest.len() > MAX_LINE {
                return Err(invalid(format!(
                    "the line at byte {offset} is over {} MiB",
                    MAX_LINE >> 20
                )));
            } else if self.ended {
                return Ok(rest.len());
            }
            want = (2 * want.max(rest.len())).min(MAX_LINE + 2);
            self.read(want)?;
        }
    }

    /// The length of the whole lines at hand that start in the next `left` bytes.
    fn cut(&self, left: usize) -> Option<usize> {
        let mut last = None;
        let bytes = &self.buffer[self.unread.clone()];
        for (start, end) in self.dialect.unquoted(bytes) {
            let from = (left - 1).clamp(start, end);
            if from < end
                && let Some(at) = memchr(b'\n', &bytes[from..end])
            {
                return Some(from + at + 1);
            }
            // Between quoted fields there are too few bytes to pay for a call.
            let found = match &bytes[start..from] {
                few if few.len() < 16 => few.iter().rposition(|&byte| byte == b'\n'),
                many => memrchr(b'\n', many),
            };
            last = found.map(|at| start + at + 1).or(last);
        }
        last
    }

    fn take(&mut self, len: usize) -> std::ops::Range<usize> {
        self.unread.start += len;
        self.offset += len as u64;
        self.unread.start - len..self.unread.start
    }

    /// Reads until `want` bytes are at hand, and tells whether there are any.
    fn read(&mut self, want: usize) -> io::Result<bool> {
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        while self.unread.end < want && !self.ended {
            let stop = want.min(self.unread.end + BLOCK);
            if self.buffer.len() < stop {
                self.buffer.resize(stop, 0);
            }
            match self.stream.read(&mut self.buffer[self.unread.end..stop]) {
                Ok(0) => self.ended = true,
                Ok(len) => self.unread.end += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(!self.unread.is_empty())
    }
}

/// A quote that takes in line ends and closes in the middle of a field. Two stray quotes look like
/// that, and would make one field of all the rows between them.
fn stray_quote(bytes: &[u8], dialect: Dialect) -> Option<usize> {
    let mut opened = 0;
    dialect.unquoted(bytes).find_map(|(start, end)| {
        let after = bytes.get(start).filter(|_| start > 0);
        let goes_on =
            after.is_some_and(|byte| ![b'"', b'\n', b'\r', dialect.delimiter].contains(byte));
        if goes_on && bytes[opened..start].contains(&b'\n') {
            return Some(opened);
        } else if after != Some(&b'"') {
            opened = end;
        }
        None
    })
}

/// Turns each `\r\n` into `\n`, and tells the new length. In a table it also drops the byte-order
/// marks that start rows where files were joined, since they would be part of a key.
fn clean(bytes: &mut [u8], is_table: bool) -> usize {
    const MARK: &[u8] = Dialect::MARK;
    if memchr2(b'\r', MARK[0], bytes).is_none() {
        return bytes.len();
    }
    let len = remove(bytes, b"\r\n", |_| 1);
    let marks = |before: &[u8]| {
        if before.last().is_none_or(|&byte| byte == b'\n') {
            MARK.len()
        } else {
            0
        }
    };
    if is_table {
        remove(&mut bytes[..len], MARK, marks)
    } else {
        len
    }
}

/// Removes the first bytes of each `needle`: as many as `count` says, given what is left before it.
fn remove(bytes: &mut [u8], needle: &[u8], count: impl Fn(&[u8]) -> usize) -> usize {
    let (finder, mut from, mut len, mut search) = (memmem::Finder::new(needle), 0, 0, 0);
    loop {
        let found = finder.find(&bytes[search..]).map(|at| search + at);
        let end = found.unwrap_or(bytes.len());
        if from > len {
            bytes.copy_within(from..end, len);
        }
        len += end - from;
        if found.is_none() {
            return len;
        }
        (from, search) = (end + count(&bytes[..len]), end + needle.len());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lines(text: &str, offset: usize, dialect: Dialect) -> Lines {
        Lines::new(
            Box::new(io::Cursor::new(text.as_bytes()[offset..].to_vec())),
            offset as u64,
            Some(dialect),
            Vec::new(),
        )
    }

    proptest! {
        #[test]
        fn any_split_size_gives_the_same_lines(text in "[a\r\n]{0,40}(b{5000}[\r\n]{0,3}){0,2}", size in 1..60usize) {
            let size = size + text.len() / 200;
            let mut found = Vec::new();
            for start in (0..text.len()).step_by(size) {
                let (mut lines, end) = (lines(&text, start.saturating_sub(1), Dialect::default()), (start + size) as u64);
                if start > 0 {
                    lines.skip_line(end).unwrap();
                }
                while let block @ [_, ..] = lines.next_block(end).unwrap() {
                    found.extend_from_slice(block);
                }
            }
            prop_assert_eq!(String::from_utf8(found).unwrap(), text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
        }

        #[test]
        fn rows_end_where_the_csv_crate_ends_them(text in "((\"a{0,9}(,|\"\")?\"|a{0,9})[,\n]){0,30}[a,\"\n]{0,30}(\"a{30}\"\n){0,3}") {
            let rows = |bytes: &[u8]| -> Vec<_> {
                let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(bytes);
                reader.into_byte_records().map(Result::unwrap).collect()
            };
            let (mut lines, mut found) = (lines(&text, 0, Dialect { delimiter: b',', quoted: true }), Vec::new());
            loop {
                match lines.next_block(lines.offset + 1) {
                    Ok([]) => break prop_assert_eq!(found, rows(text.as_bytes())),
                    Ok(row) => found.extend(rows(row)),
                    Err(error) if error.to_string().contains("within its field") => break,
                    // An open quote swallows whatever is added.
                    Err(_) => break prop_assert_eq!(rows(format!("{text}\na").as_bytes()).len(), found.len() + 1),
                }
            }
        }
    }
}
