//! Finding the separators within a line.

use memchr::{memchr_iter, memmem};
use serde::{Deserialize, Serialize};

/// Where the key of a line ends.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct KeyEnd {
    pub(crate) separator: Vec<u8>,
    /// How many separators are within the key.
    pub(crate) inner_separators: usize,
}

impl KeyEnd {
    /// The key and the value. A line with too few separators is all key.
    pub(crate) fn split<'l>(&self, line: &'l [u8]) -> (&'l [u8], &'l [u8]) {
        match find_nth(line, &self.separator, self.inner_separators) {
            Some(at) => (&line[..at], &line[at + self.separator.len()..]),
            None => (line, &[]),
        }
    }
}

/// Where `text` has its separator with this index.
pub(crate) fn find_nth(text: &[u8], separator: &[u8], index: usize) -> Option<usize> {
    match separator {
        &[byte] => memchr_iter(byte, text).nth(index),
        _ => memmem::find_iter(text, separator).nth(index),
    }
}

/// The lines that Hadoop finds in one of ours. To Hadoop, `\r\n` and a lone `\r` end a line too.
pub(crate) fn split_at_returns(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(line.strip_suffix(b"\r").unwrap_or(line));
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(end) = memchr::memchr(b'\r', text) else {
            return Some(text);
        };
        rest = Some(&text[end + 1..]);
        Some(&text[..end])
    })
}
