//! Reads a stream in blocks that end where a line ends.

use std::io::{self, Read};

use memchr::{memchr, memmem, memrchr};
use mr_job::engine::Dialect;

use super::decode::{Stream, invalid};

/// The longest line or row, in bytes.
const MAX_LINE: usize = 256 << 20;
/// A block stays in the processor's second-level cache while it is checked and mapped.
const BLOCK: usize = 128 << 10;
/// How much is read when only one more line end is wanted.
const SIP: usize = 4096;

pub(super) struct Lines {
    stream: Stream,
    buffer: Vec<u8>,
    /// The bytes of `buffer` that were read and not yet handed out.
    unread: std::ops::Range<usize>,
    /// Where they start in the file's text.
    pub(super) offset: u64,
    ended: bool,
    dialect: Dialect,
}

impl Lines {
    pub(super) fn new(stream: Stream, offset: u64, dialect: Dialect, buffer: Vec<u8>) -> Self {
        Self { stream, buffer, unread: 0..0, offset, ended: false, dialect }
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
        while let len @ 1.. = self.measure(end)? {
            self.take(len);
        }
        Ok(())
    }

    /// The next lines that start before `end`, each ended by `\n` alone. It is empty at the end.
    pub(super) fn next_block(&mut self, end: u64) -> io::Result<&[u8]> {
        let len = self.measure(end)?;
        if let Some(at) = stray_quote(&self.buffer[self.unread.start..][..len], self.dialect) {
            let at = self.offset + at as u64;
            return Err(invalid(format!(
                "the quote at byte {at} is not closed within its field; close or remove it"
            )));
        }
        let block = self.take(len);
        let len = drop_returns(&mut self.buffer[block.clone()]);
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
        let len = drop_returns(&mut line);
        line.truncate(len);
        Ok(line)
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
            let is_open = self.dialect.unquoted(rest).last().is_none_or(|(_, end)| end < rest.len());
            if is_open && (self.ended || rest.len() > MAX_LINE) {
                return Err(invalid(format!("the row at byte {offset} opens a quote that never closes")));
            } else if rest.len() > MAX_LINE {
                return Err(invalid(format!("the line at byte {offset} is over {} MiB", MAX_LINE >> 20)));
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
        let goes_on = after.is_some_and(|byte| ![b'"', b'\n', b'\r', dialect.delimiter].contains(byte));
        if goes_on && bytes[opened..start].contains(&b'\n') {
            return Some(opened);
        } else if after != Some(&b'"') {
            opened = end;
        }
        None
    })
}

/// Turns each `\r\n` into `\n`, and tells the new length.
fn drop_returns(bytes: &mut [u8]) -> usize {
    let Some(first) = memchr(b'\r', bytes) else { return bytes.len() };
    let finder = memmem::Finder::new(b"\r\n");
    let (mut from, mut len) = (first, first);
    while from < bytes.len() {
        let end = finder.find(&bytes[from..]).map_or(bytes.len(), |at| from + at);
        bytes.copy_within(from..end, len);
        (from, len) = (end + 1, len + end - from);
    }
    len
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lines(text: &str, offset: usize, dialect: Dialect) -> Lines {
        Lines::new(
            Box::new(io::Cursor::new(text.as_bytes()[offset..].to_vec())),
            offset as u64,
            dialect,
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
