//! Where a table's fields and rows end. The csv crate's rules hold: a quote opens only at the start
//! of a field, and two quotes within stand for one.

use memchr::{memchr, memrchr};

use crate::text::{equal_to, marks, sparse_marks};

/// How a table's rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The byte between fields.
    pub delimiter: u8,
    /// Whether a field in `"` may hold delimiters and line ends, as in CSV.
    pub quoted: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            delimiter: b'\t',
            quoted: false,
        }
    }
}

impl Dialect {
    /// A byte-order mark, which is no part of the row that it stands before.
    pub const MARK: &[u8] = "\u{feff}".as_bytes();

    /// Whether a row starts after these bytes, given that they end outside quotes.
    #[inline]
    fn starts_row(mut before: &[u8]) -> bool {
        while let Some(rest) = before.strip_suffix(Self::MARK) {
            before = rest;
        }
        before.last().is_none_or(|&byte| byte == b'\n')
    }

    pub(super) fn reader(self, bytes: &[u8]) -> csv::Reader<&[u8]> {
        csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .quoting(self.quoted)
            .terminator(csv::Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true)
            .from_reader(bytes)
    }

    /// Whether these rows hold nothing but spaces and delimiters, in or out of quotes.
    pub fn is_blank(self, rows: &[u8]) -> bool {
        let is_filler = |&byte: &u8| self.is_filler(byte);
        // Starting a reader takes long, and most rows need none.
        rows.iter().all(is_filler)
            || rows.iter().all(|byte| is_filler(byte) || *byte == b'"')
                && self
                    .reader(rows)
                    .into_byte_records()
                    .flatten()
                    .all(|row| row.as_slice().iter().all(is_filler))
    }

    #[inline(always)]
    pub(super) fn is_filler(self, byte: u8) -> bool {
        byte == self.delimiter || byte.is_ascii_whitespace()
    }

    /// The start and end of each stretch of these rows whose line ends are outside quotes.
    #[inline]
    pub fn unquoted(self, bytes: &[u8]) -> impl Iterator<Item = (usize, usize)> {
        let first = self.harmless_len(bytes);
        let mut quotes =
            marks(&bytes[first..], |_, chunk| equal_to(chunk, b'"')).map(move |at| first + at);
        let mut next = Some(0);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let start = next?;
                let open = quotes.find(|&at| {
                    at == start || bytes[at - 1] == self.delimiter || Self::starts_row(&bytes[..at])
                });
                next = open.and_then(|_| quotes.next()).map(|close| close + 1);
                Some((start, open.unwrap_or(bytes.len())))
            },
        )
    }

    /// How many of the first bytes are sure to end outside quotes, and to hold no line end within any.
    fn harmless_len(self, bytes: &[u8]) -> usize {
        let Some(quote) = self.quoted.then(|| memchr(b'"', bytes)).flatten() else {
            return bytes.len();
        };
        let (mut scanner, chunks) = (Scanner::new(self), bytes.as_chunks().0.iter());
        let regular = chunks.take_while(|chunk| {
            scanner.ends(chunk);
            scanner.strays | scanner.line_ends == 0
        });
        memrchr(b'\n', &bytes[..64 * regular.count()]).map_or(quote, |end| quote.max(end + 1))
    }
}

/// Finds fields 64 bytes at a time, by counting quotes.
#[derive(Default)]
pub(super) struct Scanner {
    dialect: Dialect,
    pub(super) has_quotes: bool,
    /// All ones within quotes.
    inside: u64,
    /// 1 if the last byte ended a field, and if it closed a quote.
    after_end: u64,
    after_close: u64,
    /// Not 0 once there was a quote in the middle of a field, after which the count is wrong.
    strays: u64,
    /// Likewise for two quotes that stand for one, and for a line end within quotes.
    escapes: u64,
    line_ends: u64,
}

impl Scanner {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            after_end: 1,
            ..Self::default()
        }
    }

    /// The bytes of the next chunk that end a field.
    #[inline(always)]
    fn ends(&mut self, chunk: &[u8; 64]) -> u64 {
        let line_ends = equal_to(chunk, b'\n');
        let mut ends = equal_to(chunk, self.dialect.delimiter) | line_ends;
        let quotes = if self.dialect.quoted {
            equal_to(chunk, b'"')
        } else {
            0
        };
        if quotes | self.inside | self.after_close != 0 {
            let inside = [1, 2, 4, 8, 16, 32]
                .iter()
                .fold(quotes, |odd, by| odd ^ odd << by)
                ^ self.inside;
            let (opens, closes) = (quotes & inside, quotes & !inside);
            ends &= !inside;
            let (after_end, after_close) =
                (ends << 1 | self.after_end, closes << 1 | self.after_close);
            self.strays |= opens & !(after_end | after_close) | after_close & !(ends | opens);
            self.escapes |= after_close & opens;
            self.line_ends |= line_ends & inside;
            (self.inside, self.after_close, self.has_quotes) =
                ((inside >> 63).wrapping_neg(), closes >> 63, true);
        }
        self.after_end = ends >> 63;
        ends
    }

    /// Takes the next `bytes`, which are at `offset`, and appends to the first `len` of `starts` where
    /// the fields start that follow theirs. It tells the new length, if each quote starts or ends a field.
    #[inline(never)]
    pub(super) fn scan(
        &mut self,
        bytes: &[u8],
        offset: usize,
        starts: &mut Vec<usize>,
        len: usize,
    ) -> Option<usize> {
        starts.resize(starts.len().max(len + bytes.len() + 8), 0);
        let len = sparse_marks(
            bytes,
            #[inline(always)]
            |chunk| self.ends(chunk),
            offset + 1,
            starts,
            len,
        );
        (self.strays | self.escapes == 0).then_some(len)
    }
}
