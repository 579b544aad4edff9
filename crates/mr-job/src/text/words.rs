//! Words: runs of Unicode letters.

use unicode_general_category::{GeneralCategory::*, get_general_category};
use wide::u8x16;

use super::Span;
use super::marks::{marks, mask};

/// The words of `text`: its runs of letters, which are the characters of general category L.
///
/// ```
/// let found: Vec<&str> = mr_job::words("Ça va? 2nd").map(|word| word.get()).collect();
/// assert_eq!(found, ["Ça", "va", "nd"]);
/// ```
#[inline]
pub fn words(text: &str) -> impl Iterator<Item = Span<'_, str>> {
    let (mut in_word, mut overhang) = (0, 0);
    let mut edges = marks(text.as_bytes(), move |offset, chunk| {
        let mut letters = mask(chunk, ascii_letters) | std::mem::take(&mut overhang);
        if mask(chunk, |lane| lane) != 0 {
            let others = other_letters(text, offset, mask(chunk, |lane| lane & (lane + lane)));
            letters |= others as u64;
            overhang = (others >> 64) as u64;
        }
        letters ^ (letters << 1 | std::mem::replace(&mut in_word, letters >> 63))
    });
    std::iter::from_fn(
        #[inline(always)]
        move || Some(Span::within(text, edges.next()?, edges.next()?)),
    )
}

#[inline(always)]
fn ascii_letters(lane: u8x16) -> u8x16 {
    let place_in_alphabet = (lane | u8x16::splat(0x20)) - u8x16::splat(b'a');
    place_in_alphabet
        .min(u8x16::splat(25))
        .simd_eq(place_in_alphabet)
}

/// Marks all bytes of the letters among the characters that start at the bits of `leads`.
fn other_letters(text: &str, offset: usize, mut leads: u64) -> u128 {
    let mut letters = 0;
    while leads != 0 {
        let at = leads.trailing_zeros();
        leads &= leads - 1;
        if let Some(letter) = text[offset + at as usize..]
            .chars()
            .next()
            .filter(|&c| is_letter(c))
        {
            letters |= ((1 << letter.len_utf8()) - 1) << at;
        }
    }
    letters
}

fn is_letter(c: char) -> bool {
    matches!(
        get_general_category(c),
        UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn words_agree_with_a_plain_split(text in "([a-zA-Z@\\[`{ ]{0,70}[é語𝒜Ⅷ\u{301}’\0]{0,30}.?){0,8}") {
            let plain: Vec<_> = text.split(|c| !is_letter(c)).filter(|word| !word.is_empty()).collect();
            prop_assert_eq!(words(&text).map(|word| word.get()).collect::<Vec<_>>(), plain);
        }
    }

    #[test]
    fn numerals_and_marks_are_not_letters() {
        assert_eq!(words("aⅧb\u{345}c").count(), 3);
    }
}
