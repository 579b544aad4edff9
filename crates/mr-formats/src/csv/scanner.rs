//! Finds the ends of fields 64 bytes at a time, by counting quotes.

use super::dialect::{Dialect, Quoting};
use crate::text::{BOM, equal_to, marks, sparse_marks};

/// Each `u64` here has one bit for each byte of a chunk.
#[derive(Default)]
pub(super) struct Scanner {
    delimiter: u8,
    counts_quotes: bool,
    is_backslash_special: bool,
    /// Whether it has met a quote.
    pub(super) has_quotes: bool,
    /// All ones if the last chunk ended within quotes.
    inside: u64,
    /// 1 if the last chunk ended with the end of a field, a closing quote, or a `\r` after one.
    after_end: u64,
    after_close: u64,
    after_return: u64,
    /// Not 0 once there was a quote in the middle of a field, after which the count is wrong.
    strays: u64,
    /// Not 0 once two quotes stood for one, so that a field is no slice of the text.
    escapes: u64,
}

impl Scanner {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self {
            delimiter: dialect.delimiter,
            counts_quotes: dialect.is_strict(),
            is_backslash_special: dialect.quoting == Quoting::Backslash,
            after_end: 1,
            ..Self::default()
        }
    }

    /// The bytes of the next chunk that end a field.
    #[inline(always)]
    fn field_ends(&mut self, chunk: &[u8; 64]) -> u64 {
        let line_ends = equal_to(chunk, b'\n');
        let mut ends = equal_to(chunk, self.delimiter) | line_ends;
        let quotes = if self.counts_quotes {
            equal_to(chunk, b'"')
        } else {
            0
        };
        if quotes | self.inside | self.after_close | self.after_return != 0 {
            // A byte is inside if an odd number of quotes lead up to it.
            let odd = [1, 2, 4, 8, 16, 32]
                .iter()
                .fold(quotes, |odd, by| odd ^ odd << by);
            let inside = odd ^ self.inside;
            let opens = quotes & inside;
            let closes = quotes & !inside;
            ends &= !inside;
            let after_end = ends << 1 | self.after_end;
            let after_close = closes << 1 | self.after_close;
            let returns = after_close & equal_to(chunk, b'\r');
            let after_return = returns << 1 | self.after_return;
            self.strays |= opens & !(after_end | after_close)
                | after_close & !(ends | opens | returns)
                | after_return & !line_ends;
            if self.is_backslash_special {
                self.strays |= inside & equal_to(chunk, b'\\');
            }
            self.escapes |= after_close & opens;
            self.inside = (inside >> 63).wrapping_neg();
            self.after_close = closes >> 63;
            self.after_return = returns >> 63;
            self.has_quotes = true;
        }
        self.after_end = ends >> 63;
        ends
    }

    /// The length of the first rows of `bytes` that are whole and have no stray quote.
    pub(super) fn regular_len(mut self, bytes: &[u8]) -> usize {
        let mut len = 0;
        for (index, chunk) in bytes.as_chunks().0.iter().enumerate() {
            let row_ends = self.field_ends(chunk) & equal_to(chunk, b'\n');
            if self.strays != 0 {
                break;
            }
            if row_ends != 0 {
                len = 64 * (index + 1) - row_ends.leading_zeros() as usize;
            }
        }
        len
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
            |chunk| self.field_ends(chunk),
            offset + 1,
            starts,
            len,
        );
        (self.strays | self.escapes == 0).then_some(len)
    }
}

/// The quotes in `bytes` that may start a field. Most that are within fields are left out.
#[inline]
pub(super) fn likely_opening_quotes(dialect: Dialect, bytes: &[u8]) -> impl Iterator<Item = usize> {
    let last_of_bom = BOM[2];
    let padding = if dialect.is_padding(b' ') {
        b' '
    } else {
        b'\n'
    };
    let mut after_gap = 1;
    marks(bytes, move |_, chunk| {
        let gaps = equal_to(chunk, dialect.delimiter)
            | equal_to(chunk, b'\n')
            | equal_to(chunk, padding)
            | equal_to(chunk, last_of_bom);
        equal_to(chunk, b'"') & (gaps << 1 | std::mem::replace(&mut after_gap, gaps >> 63))
    })
}
