//! Where quoted fields open and close. All other code for these formats asks here.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memrchr};

use crate::text::{BOM, lines};

/// In tab-separated text, a quote that is not closed within this many bytes is data.
pub(super) const MAX_OPTIONAL_FIELD_BYTES: usize = 64 << 10;

/// How a table's rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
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

/// A field as it must be written in tab-separated text, in order to read back as itself.
#[inline]
pub fn quote_for_tsv(field: &[u8]) -> Cow<'_, [u8]> {
    let has_no_controls = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(true, |plain, &byte| plain & (byte > b'\r'))
    };
    // Two looks of fixed size spare most fields a loop whose end is hard to predict.
    let is_plain = match (field.first_chunk::<8>(), field.last_chunk::<8>()) {
        (Some(first), Some(last)) if field.len() <= 16 => {
            has_no_controls(first) & has_no_controls(last)
        }
        _ => has_no_controls(field),
    };
    if is_plain && !matches!(field.first(), Some(b'"' | 0xef)) {
        return field.into();
    }
    quote_if_needed(field)
}

#[cold]
fn quote_if_needed(field: &[u8]) -> Cow<'_, [u8]> {
    let has_separator = field.iter().any(|byte| b"\t\r\n".contains(byte));
    if !has_separator && !field.starts_with(b"\"") && !field.starts_with(BOM) {
        return field.into();
    }
    let mut quoted = vec![b'"'];
    for &byte in field {
        if byte == b'"' {
            quoted.push(b'"');
        }
        quoted.push(byte);
    }
    quoted.push(b'"');
    quoted.into()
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

    /// Whether this byte is all that a blank row consists of.
    #[inline(always)]
    pub(super) fn is_filler(self, byte: u8) -> bool {
        byte == self.delimiter || byte.is_ascii_whitespace()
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
        let furthest = open + MAX_OPTIONAL_FIELD_BYTES;
        let within_reach = &bytes[..bytes.len().min(furthest + 2)];
        let close = match self.closing_quote(within_reach, open) {
            Some(close) if close <= furthest => close,
            None if !is_end && within_reach.len() < furthest + 2 => return Close::Missing,
            _ => return Close::Data,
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
        let widths =
            lines(&bytes[start..end]).map(|line| bytecount::count(&line, self.delimiter) + 1);
        if width.is_some_and(|width| are_mostly(width, widths)) {
            Close::Data
        } else {
            Close::At(close)
        }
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
}

/// Whether more than half of some rows have this width.
pub(super) fn are_mostly(width: usize, widths: impl Iterator<Item = usize>) -> bool {
    let lead: i64 = widths
        .map(|found| if found == width { 1 } else { -1 })
        .sum();
    lead > 0
}
