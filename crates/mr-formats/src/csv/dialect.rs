//! Where quoted fields open and close. All other code for these formats asks here.

use memchr::{memchr, memchr2, memrchr};

use crate::text::{BOM, lines};

/// In tab-separated text, a quote is data if it is not closed within this many bytes of lines that
/// look like rows, or within the larger number of any bytes.
pub(super) const USUAL_OPTIONAL_FIELD_BYTES: usize = 64 << 10;
const MAX_OPTIONAL_FIELD_BYTES: usize = 4 << 20;

/// How a table's rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    pub(super) quoting: Quoting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quoting {
    /// Quotes are data.
    None,
    /// A quote opens a field that it starts, after any spaces. Within, two quotes stand for one.
    Doubled,
    /// The same, and within, a backslash escapes a quote or a backslash.
    Backslash,
    /// Some tab-separated files quote fields, and others start fields with quotes that are data.
    /// So a quote opens a field only if it is closed well, and if the lines that it would join are
    /// not rows of the table's `width` by themselves.
    Optional { width: Option<usize> },
}

/// What became of a quote at the start of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Close {
    /// The quote at this index closes it.
    At(usize),
    /// It is data.
    Data,
    /// The bytes end before that is known.
    Missing,
}

impl Dialect {
    /// Whether every quote that starts a field opens it, so that quotes can be counted.
    pub(super) fn is_strict(self) -> bool {
        matches!(self.quoting, Quoting::Doubled | Quoting::Backslash)
    }

    /// Whether this byte may stand between a delimiter and an opening quote, or after a closing one.
    #[inline]
    pub(super) fn is_padding(self, byte: u8) -> bool {
        byte == b' ' && self.delimiter != b' ' && self.is_strict()
    }

    /// Whether a field starts after these bytes, which start a row and end outside quotes.
    #[inline]
    pub(super) fn starts_field(self, mut before: &[u8]) -> bool {
        while let [rest @ .., last] = before
            && self.is_padding(*last)
        {
            before = rest;
        }
        if before.last() == Some(&self.delimiter) {
            return true;
        }
        // Where exports were joined, byte-order marks stand before a row.
        while let Some(rest) = before.strip_suffix(BOM) {
            before = rest;
        }
        before.last().is_none_or(|&byte| byte == b'\n')
    }

    /// Whether a field ends where these bytes start. So it does if there are none.
    pub(super) fn ends_field(self, after: &[u8]) -> bool {
        let padding = after
            .iter()
            .take_while(|&&byte| self.is_padding(byte))
            .count();
        match after[padding..] {
            [] | [b'\n', ..] | [b'\r'] | [b'\r', b'\n', ..] => true,
            [byte, ..] => byte == self.delimiter,
        }
    }

    /// Follows the quote at `open`, which starts a field. If `is_end`, no bytes follow these.
    #[inline]
    pub(super) fn close(self, bytes: &[u8], open: usize, is_end: bool) -> Close {
        match self.quoting {
            Quoting::None => Close::Data,
            Quoting::Doubled | Quoting::Backslash => match self.closing_quote(bytes, open) {
                // One more quote would make this one an escape.
                Some(close) if is_end || close + 1 < bytes.len() => Close::At(close),
                _ => Close::Missing,
            },
            Quoting::Optional { width } => self.close_optional(bytes, open, is_end, width),
        }
    }

    #[inline]
    fn closing_quote(self, bytes: &[u8], open: usize) -> Option<usize> {
        let mut at = open + 1;
        loop {
            let rest = bytes.get(at..)?;
            at += match self.quoting {
                Quoting::Backslash => memchr2(b'"', b'\\', rest)?,
                _ => memchr(b'"', rest)?,
            };
            if bytes[at] == b'"' && bytes.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    fn close_optional(
        self,
        bytes: &[u8],
        open: usize,
        is_end: bool,
        width: Option<usize>,
    ) -> Close {
        let usual_end = open + USUAL_OPTIONAL_FIELD_BYTES;
        let mut found = self.close_before(bytes, open, usual_end, is_end);
        if found == Close::Data
            && !self.look_like_rows(&bytes[..usual_end.min(bytes.len())], open, width)
        {
            found = self.close_before(bytes, open, open + MAX_OPTIONAL_FIELD_BYTES, is_end);
        }
        let Close::At(close) = found else {
            return found;
        };
        if !is_end && close + 2 >= bytes.len() && bytes.get(close + 1) != Some(&b'\n') {
            return Close::Missing;
        }
        if !self.ends_field(&bytes[close + 1..]) {
            return Close::Data;
        }
        if memchr2(self.delimiter, b'\n', &bytes[open..close]).is_none() {
            return Close::At(close);
        }
        let start = memrchr(b'\n', &bytes[..open]).map_or(0, |at| at + 1);
        let end = match memchr(b'\n', &bytes[close..]) {
            Some(at) => close + at,
            None if is_end => bytes.len(),
            None => return Close::Missing,
        };
        if width.is_some_and(|width| are_mostly(width, self.line_widths(&bytes[start..end]))) {
            Close::Data
        } else {
            Close::At(close)
        }
    }

    /// The closing quote, if it stands no later than `furthest`.
    fn close_before(self, bytes: &[u8], open: usize, furthest: usize, is_end: bool) -> Close {
        let within_reach = &bytes[..bytes.len().min(furthest + 2)];
        match self.closing_quote(within_reach, open) {
            Some(close) if close <= furthest => Close::At(close),
            None if !is_end && within_reach.len() < furthest + 2 => Close::Missing,
            _ => Close::Data,
        }
    }

    /// Whether the whole lines from the one that holds `open` could be rows. If the table's width is
    /// not known, it is taken from that line.
    fn look_like_rows(self, bytes: &[u8], open: usize, width: Option<usize>) -> bool {
        let start = memrchr(b'\n', &bytes[..open]).map_or(0, |at| at + 1);
        let end = memrchr(b'\n', bytes).map_or(0, |at| at + 1);
        let mut widths = self.line_widths(&bytes[start..end]).peekable();
        let first_width = widths.peek().copied().filter(|&first| first > 1);
        width
            .or(first_width)
            .is_some_and(|width| are_mostly(width, widths))
    }

    /// How many fields each line has, if quotes are data.
    fn line_widths(self, text: &[u8]) -> impl Iterator<Item = usize> {
        lines(text).map(move |line| bytecount::count(&line, self.delimiter) + 1)
    }

    /// Appends what the inside of a quoted field stands for.
    pub(super) fn unescape(self, mut inside: &[u8], out: &mut Vec<u8>) {
        let escape = if self.quoting == Quoting::Backslash {
            b'\\'
        } else {
            b'"'
        };
        while let Some(at) = memchr2(b'"', escape, inside) {
            out.extend_from_slice(&inside[..at]);
            let escapes_next = inside
                .get(at + 1)
                .is_some_and(|&next| next == b'"' || next == escape);
            let meant = at + usize::from(escapes_next);
            out.push(inside[meant]);
            inside = &inside[meant + 1..];
        }
        out.extend_from_slice(inside);
    }

    /// What to tell a user whose bad row holds these bytes, if they look escaped by backslashes.
    pub(super) fn backslash_hint(self, row: &[u8]) -> Option<&'static str> {
        let is_escaped =
            self.quoting == Quoting::Doubled && memchr::memmem::find(row, b"\\\"").is_some();
        is_escaped.then_some(
            "if `\\\"` stands for a quote, as Spark writes it, pass `--quotes backslash`",
        )
    }

    /// Whether a field of this line starts with a quote.
    pub(super) fn may_open_quote(self, line: &[u8]) -> bool {
        memchr::memchr_iter(b'"', line).any(|at| self.starts_field(&line[..at]))
    }
}

/// Whether more than half of some rows have this width.
pub(super) fn are_mostly(width: usize, widths: impl Iterator<Item = usize>) -> bool {
    let lead: i64 = widths
        .map(|found| if found == width { 1 } else { -1 })
        .sum();
    lead > 0
}
