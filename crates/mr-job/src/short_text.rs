//! A check for UTF-8 that is quicker on short text than the standard one: the only `unsafe` code of
//! this crate.

#![allow(unsafe_code)]

/// The bytes as text, if they are UTF-8. As a call, it leaves serde's code for text small enough to be
/// inlined, so that texts are not returned through memory.
#[inline(never)]
pub fn as_text(bytes: &[u8]) -> Option<&str> {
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
