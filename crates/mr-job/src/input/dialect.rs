//! Where a table's fields and rows end. The csv crate's rules hold: a quote opens only at the start
//! of a field, and two quotes within stand for one.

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
        Self { delimiter: b'\t', quoted: false }
    }
}

impl Dialect {
    pub(super) fn reader(self, bytes: &[u8]) -> csv::Reader<&[u8]> {
        csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .quoting(self.quoted)
            .terminator(csv::Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true)
            .from_reader(bytes)
    }

    /// The start and end of each stretch of these rows that lies outside quotes.
    #[inline]
    pub fn unquoted(self, bytes: &[u8]) -> impl Iterator<Item = (usize, usize)> {
        let first = if self.quoted { memchr::memchr(b'"', bytes) } else { None }.unwrap_or(bytes.len());
        let mut quotes = marks(&bytes[first..], |_, chunk| equal_to(chunk, b'"')).map(move |at| first + at);
        let mut next = Some(0);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let start = next?;
                let open = quotes.find(|&at| at == start || [self.delimiter, b'\n'].contains(&bytes[at - 1]));
                next = open.and_then(|_| quotes.next()).map(|close| close + 1);
                Some((start, open.unwrap_or(bytes.len())))
            },
        )
    }
}

/// Finds fields 64 bytes at a time, for as long as each quote starts or ends one.
pub(super) struct Scanner {
    dialect: Dialect,
    pub(super) has_quotes: bool,
    /// All ones within quotes.
    inside: u64,
    /// 1 if the last byte ended a field, and if it closed a quote.
    after_end: u64,
    after_close: u64,
}

impl Scanner {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, has_quotes: false, inside: 0, after_end: 1, after_close: 0 }
    }

    /// Appends to the first `len` of `starts` where the fields start that follow those which end in
    /// `bytes`, the next of the text, at `offset`. It tells the new length, unless it met another kind of quote.
    #[inline(never)]
    pub(super) fn scan(
        &mut self,
        bytes: &[u8],
        offset: usize,
        starts: &mut Vec<usize>,
        len: usize,
    ) -> Option<usize> {
        starts.resize(starts.len().max(len + bytes.len() + 8), 0);
        let (Dialect { delimiter, quoted }, mut strays) = (self.dialect, 0);
        let classify = |chunk: &[u8; 64]| {
            let mut ends = equal_to(chunk, delimiter) | equal_to(chunk, b'\n');
            let quotes = if quoted { equal_to(chunk, b'"') } else { 0 };
            if quotes | self.inside | self.after_close != 0 {
                let inside =
                    [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, by| odd ^ odd << by) ^ self.inside;
                let (opens, closes) = (quotes & inside, quotes & !inside);
                ends &= !inside;
                strays |= opens & !(ends << 1 | self.after_end) | (closes << 1 | self.after_close) & !ends;
                (self.inside, self.after_close) = ((inside >> 63).wrapping_neg(), closes >> 63);
                self.has_quotes = true;
            }
            self.after_end = ends >> 63;
            ends
        };
        let len = sparse_marks(bytes, classify, offset + 1, starts, len);
        (strays == 0).then_some(len)
    }
}
