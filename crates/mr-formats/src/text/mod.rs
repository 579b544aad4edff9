//! Cutting text into lines, words and fields, 64 bytes at a time.

mod encoding;
mod marks;
mod span;
mod words;

pub(crate) use encoding::{BOM, choose_encoding};
use marks::marks;
pub(crate) use marks::{equal_to, mask, sparse_marks};
pub use span::Span;
pub use words::words;

/// The lines of `bytes`, without their `\n`.
///
/// ```
/// let lines: Vec<_> = mr_formats::lines(b"one\n\ntwo").map(|line| line.len()).collect();
/// assert_eq!(lines, [3, 0, 3]);
/// ```
#[inline]
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = Span<'_, [u8]>> {
    let mut ends = marks(bytes, |_, chunk| equal_to(chunk, b'\n'));
    let mut start = 0;
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let rest = bytes.get(start..).filter(|rest| !rest.is_empty())?;
            let len = ends.next().unwrap_or(bytes.len()) - start;
            start += len + 1;
            Some(Span::new(rest, len))
        },
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn lines_agree_with_std(text in "(\n{0,3}a{0,150}){0,12}") {
            let found: Vec<_> = super::lines(text.as_bytes()).map(|line| line.get()).collect();
            prop_assert_eq!(found, text.lines().map(str::as_bytes).collect::<Vec<_>>());
        }
    }
}
