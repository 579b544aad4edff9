//! The keys of groups: bytes that only equal values share.
//!
//! A key has the identity of each of its values, and each but the last follows its length. The identity
//! of text is that text. Any other starts with a tag, which is a byte that no UTF-8 starts with.

use std::ops::Range;

use mr_formats::write_integer;
use mr_job::Span;

use super::byte_strings::take_sized;
use super::value::{Equality, Kind, Value};

const TAGS: Range<u8> = 0x80..0xc0;
/// A tag from this one on tells how many bytes of a whole number follow it, the highest first. So
/// typed integers take little room, and never become text before they are written.
const WHOLE_TAG: u8 = TAGS.start;
/// One from this one on tells the kind of the text that follows it.
const KIND_TAG: u8 = WHOLE_TAG + 16;

/// Any key as text, in which control characters and U+FFFD stand between the values. The number of
/// columns is not known here, so whole numbers are found by their tags.
pub(super) fn to_text(mut key: &[u8]) -> String {
    let mut text = String::new();
    while let Some(chunk) = key.utf8_chunks().next() {
        text.push_str(chunk.valid());
        text.push(char::REPLACEMENT_CHARACTER);
        key = &key[chunk.valid().len()..];
        let mut taken = chunk.invalid().len();
        if let Some(len) = key.first().and_then(|tag| tag.checked_sub(WHOLE_TAG))
            && (1..=size_of::<i64>()).contains(&len.into())
            && let Some(identity) = key.get(..=len.into())
            && let KeyValue::Whole(whole) = KeyValue::of(identity.into())
        {
            text.push_str(&whole.to_string());
            text.push(char::REPLACEMENT_CHARACTER);
            taken = identity.len();
        }
        key = &key[taken..];
    }
    text
}

/// How the values of one column are told apart.
#[derive(Clone, Copy)]
pub(crate) enum ValueIdentity {
    ByValue(Equality),
    /// The identity of any value is its text, so that of null is empty.
    BySpelling,
}

impl ValueIdentity {
    #[inline(always)]
    pub(crate) fn write(self, value: Value<'_>, out: &mut Vec<u8>) {
        match self {
            Self::BySpelling => value.text.append_to(out),
            Self::ByValue(equality) if value.kind.is_text() && !starts_with_tag(value.text) => {
                equality.write(value, out);
            }
            Self::ByValue(equality) => write_tagged(value, equality, out),
        }
    }
}

#[inline(always)]
fn starts_with_tag(text: Span<'_, [u8]>) -> bool {
    !text.is_empty() && TAGS.contains(&text.window()[0])
}

#[inline(never)]
fn write_tagged(value: Value<'_>, equality: Equality, out: &mut Vec<u8>) {
    if value.kind == Kind::Literal
        && let Some(whole) = value.number(b'.').and_then(|number| number.to_whole())
    {
        return write_whole(whole, out);
    }
    let kind = if value.kind.is_text() {
        Kind::Text
    } else {
        value.kind
    };
    out.push(KIND_TAG + kind as u8);
    equality.write(value, out);
}

/// Appends the identity of a typed integer.
#[inline(always)]
pub(crate) fn write_whole(whole: i64, out: &mut Vec<u8>) {
    if whole < 0 {
        out.push(KIND_TAG + Kind::Literal as u8);
        return write_integer(whole, out);
    }
    let unused_bytes = (whole | 1).leading_zeros() as usize / 8;
    let len = size_of::<i64>() - unused_bytes;
    let end = out.len() + 1 + len;
    let mut bytes = [WHOLE_TAG + len as u8; 1 + size_of::<i64>()];
    bytes[1..].copy_from_slice(&(whole << (8 * unused_bytes)).to_be_bytes());
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

/// A value that is read back from its identity.
pub(crate) enum KeyValue<'a> {
    Whole(i64),
    Other(Value<'a>),
}

impl<'a> KeyValue<'a> {
    #[inline(always)]
    pub(crate) fn of(identity: Span<'a, [u8]>) -> Self {
        if !starts_with_tag(identity) {
            return Self::Other(Value {
                kind: Kind::Text,
                text: identity,
            });
        }
        let window = identity.window();
        let text = identity.skip(1);
        match window[0].checked_sub(KIND_TAG) {
            Some(kind) => Self::Other(Value {
                kind: Kind::ALL[usize::from(kind)],
                text,
            }),
            None => {
                let digits = (u128::from_be_bytes(window) << 8 >> 64) as u64;
                Self::Whole((digits >> (8 * (size_of::<i64>() - text.len()))) as i64)
            }
        }
    }

    /// Those in a key of this many columns.
    #[inline(always)]
    pub(crate) fn all(mut key: &'a [u8], width: usize) -> impl Iterator<Item = Self> {
        (1..width + 1).map(
            #[inline(always)]
            move |number| {
                Self::of(if number < width {
                    take_sized(&mut key)
                } else {
                    key.into()
                })
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn identity(kind: Kind, text: &[u8]) -> Vec<u8> {
        let equality = Equality {
            has_numbers: false,
            mark: b'.',
        };
        let mut bytes = Vec::new();
        ValueIdentity::ByValue(equality).write(Value::new(kind, text), &mut bytes);
        bytes
    }

    fn text_of(identity: &[u8]) -> Vec<u8> {
        match KeyValue::of(identity.into()) {
            KeyValue::Whole(whole) => whole.to_string().into(),
            KeyValue::Other(value) => value.text.to_vec(),
        }
    }

    #[test]
    fn a_key_shows_its_whole_numbers_as_numbers() {
        let shown = |values: &[(Kind, &str)]| {
            let mut keys = crate::table::ByteStrings::with_capacity(1);
            keys.push_parts(values, |(kind, text), out| {
                out.extend(identity(*kind, text.as_bytes()))
            });
            format!("{:?}", crate::table::TableKey(keys.get(0)))
        };
        assert_eq!(shown(&[(Kind::Literal, "65")]), r#""65""#);
        let values = [
            (Kind::Literal, "0"),
            (Kind::Text, "é"),
            (Kind::Literal, "-7"),
            (Kind::Literal, "50089"),
            (Kind::Text, "A"),
        ];
        assert_eq!(shown(&values), r#""0 é -7 50089 A""#);
    }

    proptest! {
        #[test]
        fn a_whole_number_has_one_identity_in_any_spelling(bits: i64, shift in 0..64_u32) {
            let whole = bits >> shift;
            let mut expected = Vec::new();
            write_whole(whole, &mut expected);
            prop_assert_eq!(text_of(&expected), whole.to_string().into_bytes());
            for suffix in ["", ".0", ".000000000000000000000", "e0", "0e-1"] {
                prop_assert_eq!(&identity(Kind::Literal, format!("{whole}{suffix}").as_bytes()), &expected);
            }
        }

        #[test]
        fn any_bytes_read_back(bytes in proptest::collection::vec(any::<u8>(), 0..4)) {
            for kind in [Kind::Untyped, Kind::Text, Kind::Bytes] {
                prop_assert_eq!(&text_of(&identity(kind, &bytes)), &bytes);
            }
        }
    }
}
