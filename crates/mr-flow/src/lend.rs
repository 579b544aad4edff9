//! Lends an item to a flow's steps for one call: the only `unsafe` code of this crate.
//!
//! An item borrows from a block that is gone moments later. But Rust cannot infer a closure whose
//! result borrows from its argument for any lifetime, as in `|line| line.trim()`. So all items of a
//! flow have one lifetime, `'a`, which is longer than the truth. That is sound, because nothing that
//! has this lifetime can be kept after the call in which it was lent:
//!
//! - A flow is built by a function that must work for every `'a`. So it cannot take `'a` for
//!   `'static`, and no static, thread or error can hold an item.
//! - Each closure that a flow takes is `'static`, so it has captured no place for an item.
//! - An operator that keeps items from one call to the next either encodes them, or demands that
//!   they are `'static`. The same goes for any state that it shows to a closure.
//! - An item may itself have a place for another, such as an `Rc<RefCell<_>>`. So an operator that passes
//!   on an earlier item may lend beside it only what outlives that item.
//!
//! Every operator in this crate must keep to the last three rules.
//!
//! It also lends bytes as text, after a check that is quicker on short text than the standard one.

#![allow(unsafe_code)]

use std::mem::transmute;

use mr_job::{Input, Result, Row};

use crate::key::KeyReader;
use crate::ops::Group;

/// A type that borrows, and the same type with the lifetime `'a`.
pub(crate) trait Lend<'a>: Sized {
    type Lent;

    /// Calls `borrower` with this value. It must keep nothing that it gets.
    fn lend(self, borrower: impl FnOnce(Self::Lent) -> Result<()>) -> Result<()>;
}

macro_rules! lend {
    ($(impl<$($parameter:ident $(: $bound:lifetime)?)?> $short:ty => $lent:ty;)*) => {$(
        impl<'a, 's, $($parameter $(: $bound)?)?> Lend<'a> for $short {
            type Lent = $lent;

            #[inline(always)]
            fn lend(self, borrower: impl FnOnce($lent) -> Result<()>) -> Result<()> {
                // SAFETY: the types differ only in a lifetime. What the value borrows outlives this
                // call, and by the rules above nothing that is made from it does.
                borrower(unsafe { transmute::<$short, $lent>(self) })
            }
        }
    )*};
}

/// A value that owns all it has, and so offers no place in which to keep an item.
pub(crate) struct Shared<'s, T>(pub(crate) &'s T);

lend! {
    impl<> &'s [u8] => &'a [u8];
    impl<> [Option<&'s [u8]>; 2] => [Option<&'a [u8]>; 2];
    impl<> Input<'s> => Input<'a>;
    impl<> &'s Row<'s> => &'a Row<'a>;
    impl<> KeyReader<'s> => KeyReader<'a>;
    impl<V> Group<'s, V> => Group<'a, V>;
    impl<T: 'static> Shared<'s, T> => Shared<'a, T>;
}

/// The bytes as text, if they are UTF-8. As a call, it leaves serde's code for text small enough to be
/// inlined, so that texts are not returned through memory.
#[inline(never)]
pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    if is_short_ascii(bytes) {
        // SAFETY: ASCII is UTF-8.
        return Some(unsafe { str::from_utf8_unchecked(bytes) });
    }
    simdutf8::basic::from_utf8(bytes).ok()
}

/// Whether there are at most 32 bytes, and all are ASCII. It takes a few reads that may overlap.
#[inline(always)]
fn is_short_ascii(bytes: &[u8]) -> bool {
    let len = bytes.len();
    let word = |at: usize| {
        bytes[at..]
            .first_chunk()
            .map_or(u64::MAX, |word| u64::from_le_bytes(*word))
    };
    let half = |at: usize| {
        bytes[at..]
            .first_chunk()
            .map_or(u32::MAX, |half| u32::from_le_bytes(*half))
    };
    let bits = match len {
        0 => 0,
        1..4 => u64::from(bytes[0] | bytes[len / 2] | bytes[len - 1]),
        4..8 => u64::from(half(0) | half(len - 4)),
        8..=16 => word(0) | word(len - 8),
        17..=32 => word(0) | word(8) | word(len - 16) | word(len - 8),
        _ => return false,
    };
    bits & 0x8080_8080_8080_8080 == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_checked_at_every_byte() {
        for len in 0..40 {
            let ascii = "a".repeat(len);
            assert_eq!(as_text(ascii.as_bytes()), Some(&ascii[..]));
            for at in 0..len {
                let mut text = ascii.clone();
                text.insert(at, 'é');
                assert_eq!(as_text(text.as_bytes()), Some(&text[..]));
                let mut bytes = ascii.clone().into_bytes();
                bytes[at] = 0x80;
                assert_eq!(as_text(&bytes), None, "{at} of {len}");
            }
        }
    }
}
