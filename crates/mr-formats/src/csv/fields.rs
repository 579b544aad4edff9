//! Splits one row into its fields, whatever its quotes. The scanner is quicker for the rows that it takes.

use memchr::memchr2;

use super::dialect::{Close, Dialect};
use crate::text::BOM;

/// The fields of a row, without their quotes and escapes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields {
    /// Each field, and after it a quote if it was quoted, or else a delimiter.
    pub(super) text: Vec<u8>,
    /// Where each field starts in `text`, and where one more would.
    pub(super) starts: Vec<usize>,
    /// The length of the row as it is written, with its line end.
    pub(crate) written_len: usize,
    /// Whether text follows a closing quote within its field.
    pub(super) has_stray_quote: bool,
}

impl Fields {
    /// Takes the first of these whole rows.
    pub(crate) fn split(&mut self, dialect: Dialect, rows: &[u8]) {
        self.text.clear();
        self.starts.clear();
        self.starts.push(0);
        self.has_stray_quote = false;
        let mut at = 0;
        while rows[at..].starts_with(BOM) {
            at += BOM.len();
        }
        loop {
            let end = self.append_field(dialect, rows, at);
            self.starts.push(self.text.len());
            at = rows.len().min(end + 1);
            if rows.get(end) != Some(&dialect.delimiter) {
                self.written_len = at;
                return;
            }
        }
    }

    /// Appends the field that starts at `start` and the byte after it, and tells where it ends.
    #[inline]
    fn append_field(&mut self, dialect: Dialect, rows: &[u8], start: usize) -> usize {
        let padding = rows[start..]
            .iter()
            .take_while(|&&byte| dialect.is_padding(byte))
            .count();
        let open = start + padding;
        let mut rest = start;
        if rows.get(open) == Some(&b'"')
            && let Close::At(close) = dialect.close(rows, open, true)
        {
            dialect.unescape(&rows[open + 1..close], &mut self.text);
            rest = close + 1;
        }
        let end =
            memchr2(dialect.delimiter, b'\n', &rows[rest..]).map_or(rows.len(), |at| rest + at);
        let mut unquoted = &rows[rest..end];
        if rows.get(end) == Some(&b'\n') {
            unquoted = unquoted.strip_suffix(b"\r").unwrap_or(unquoted);
        }
        let is_quoted = rest > start;
        if !is_quoted || !dialect.ends_field(&rows[rest..]) {
            self.has_stray_quote |= is_quoted;
            self.text.extend_from_slice(unquoted);
        }
        self.text
            .push(if is_quoted { b'"' } else { dialect.delimiter });
        end
    }

    pub(crate) fn width(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.starts
            .windows(2)
            .map(|ends| &self.text[ends[0]..ends[1] - 1])
    }

    pub(super) fn is_quoted(&self, column: usize) -> bool {
        self.text[self.starts[column + 1] - 1] == b'"'
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.iter().all(|field| field.trim_ascii().is_empty())
    }
}

/// Each of these whole rows.
pub(super) fn rows_of(dialect: Dialect, mut rows: &[u8]) -> impl Iterator<Item = Fields> {
    std::iter::from_fn(move || {
        if rows.is_empty() {
            return None;
        }
        let mut fields = Fields::default();
        fields.split(dialect, rows);
        rows = &rows[fields.written_len..];
        Some(fields)
    })
}
