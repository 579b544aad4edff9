//! Finds the ends of fields 64 bytes at a time, by counting quotes.

use wide::u8x16;

use super::dialect::{Dialect, Quoting};
use crate::text::{equal_to, mask, sparse_marks};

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

/// The quotes in some rows that may start a field. Most that are within fields are left out.
pub(super) struct LikelyOpeningQuotes<'a> {
    dialect: Dialect,
    bytes: &'a [u8],
    /// Where the next chunk starts.
    scanned: usize,
    /// Those of the last chunk that are still to be given.
    found: u64,
}

impl<'a> LikelyOpeningQuotes<'a> {
    pub(super) fn new(dialect: Dialect, bytes: &'a [u8]) -> Self {
        Self {
            dialect,
            bytes,
            scanned: 0,
            found: 0,
        }
    }

    #[inline(always)]
    fn find_in(&self, chunk: &[u8; 64]) -> u64 {
        let quotes = equal_to(chunk, b'"');
        if quotes == 0 {
            return 0;
        }
        // A byte-order mark may stand before a row, and its bytes are not ASCII.
        let delimiter = u8x16::splat(self.dialect.delimiter);
        let mut gaps = mask(chunk, |lane| {
            lane.simd_eq(delimiter) | lane.simd_eq(u8x16::splat(b'\n')) | lane
        });
        if self.dialect.is_strict() {
            gaps |= equal_to(chunk, b' ');
        }
        quotes & (gaps << 1 | 1)
    }
}

impl Iterator for LikelyOpeningQuotes<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.found == 0 {
            let rest = self.bytes.get(self.scanned..)?;
            self.found = match rest.first_chunk() {
                Some(chunk) => self.find_in(chunk),
                None => self.find_in(&std::array::from_fn(|at| {
                    rest.get(at).copied().unwrap_or(0)
                })),
            };
            self.scanned += 64;
        }
        let at = self.scanned - 64 + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        Some(at)
    }
}
