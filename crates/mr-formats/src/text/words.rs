//! Words: runs of Unicode letters.

use unicode_general_category::{GeneralCategory::*, get_general_category};
use wide::u8x16;

use super::Span;
use super::marks::{marks, mask};

/// The words of `text`: its runs of letters, which are the characters of general category L, each
/// with the combining marks (category M) that follow it.
///
/// ```
/// let found: Vec<&str> = mr_formats::words("Ça va? 2nd").map(|word| word.get()).collect();
/// assert_eq!(found, ["Ça", "va", "nd"]);
/// ```
#[inline]
pub fn words(text: &str) -> impl Iterator<Item = Span<'_, str>> {
    // Whether the last chunk ended in a word, and the bytes of its last character that are in this one.
    let mut in_word = 0;
    let mut overhang = 0;
    let mut edges = marks(text.as_bytes(), move |offset, chunk| {
        let mut letters = mask(chunk, ascii_letters) | std::mem::take(&mut overhang);
        if mask(chunk, |lane| lane) != 0 {
            let leads = mask(chunk, |lane| lane & (lane + lane));
            let all = add_other_letters(text, offset, letters, in_word, leads);
            letters = all as u64;
            overhang = (all >> 64) as u64;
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

/// Adds to `letters` all bytes of the letters, and of their marks, that start at the bits of `leads`.
fn add_other_letters(
    text: &str,
    offset: usize,
    letters: u64,
    in_word: u64,
    mut leads: u64,
) -> u128 {
    let mut letters = u128::from(letters);
    while leads != 0 {
        let at = leads.trailing_zeros();
        leads &= leads - 1;
        let Some(character) = text[offset + at as usize..].chars().next() else {
            break;
        };
        let follows_letter = || (letters << 1 | u128::from(in_word)) >> at & 1 == 1;
        if is_in_word(character, follows_letter) {
            letters |= ((1 << character.len_utf8()) - 1) << at;
        }
    }
    letters
}

#[inline(always)]
fn is_in_word(character: char, follows_letter: impl FnOnce() -> bool) -> bool {
    match get_general_category(character) {
        UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter => true,
        NonspacingMark | SpacingMark | EnclosingMark => follows_letter(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn words_agree_with_a_plain_split(text in "([a-zA-Z@\\[`{ ]{0,70}[é語𝒜Ⅷ\u{301}’\0]{0,30}.?){0,8}") {
            let mut in_word = false;
            let is_gap = |character| {
                in_word = is_in_word(character, || in_word);
                !in_word
            };
            let plain: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
            prop_assert_eq!(words(&text).map(|word| word.get()).collect::<Vec<_>>(), plain);
        }
    }

    #[test]
    fn a_mark_belongs_to_the_letter_before_it() {
        let found: Vec<_> = words("नमस्ते दुनिया aⅧe\u{301}t \u{301}x")
            .map(Span::get)
            .collect();
        assert_eq!(found, ["नमस्ते", "दुनिया", "a", "e\u{301}t", "x"]);
    }
}
