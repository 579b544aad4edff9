//! Keys, encoded so that byte order is key order.

mod field;

use std::borrow::Cow;
use std::fmt::Debug;

pub use field::{AsField, Field};

use crate::Span;

/// A type that pairs can be grouped and sorted by: `str`, `[u8]`, or any [`Field`].
pub trait Key: 'static {
    /// Storage that decoding reuses from one key to the next.
    type Buffer: Default + Send;

    /// The key that `bytes` encode.
    fn decode<'a>(bytes: &'a [u8], buffer: &'a mut Self::Buffer) -> Option<&'a Self>;

    /// The part of an encoded key that holds its first `fields` fields.
    fn leading(bytes: &[u8], fields: usize) -> &[u8] {
        let _ = fields;
        bytes
    }

    /// An encoded key in a few words, for a message.
    fn describe(bytes: &[u8]) -> String {
        format!(
            "{:?}",
            String::from_utf8_lossy(&bytes[..bytes.len().min(80)])
        )
    }
}

/// What can be emitted as a key of type `K`: the key itself, or a borrowed form of it, such as
/// `(&str, u64)` for `(String, u64)`.
pub trait AsKey<K: ?Sized> {
    /// The encoded key, written into the empty `buffer` if it is not at hand.
    fn encode<'a>(&'a self, buffer: &'a mut Vec<u8>) -> Span<'a, [u8]>;
}

impl Key for str {
    type Buffer = ();

    #[inline]
    fn decode<'a>(bytes: &'a [u8], (): &mut ()) -> Option<&'a str> {
        str::from_utf8(bytes).ok()
    }
}

impl Key for [u8] {
    type Buffer = ();

    #[inline]
    fn decode<'a>(bytes: &'a [u8], (): &mut ()) -> Option<&'a [u8]> {
        Some(bytes)
    }
}

impl<F: Field + Debug> Key for F {
    type Buffer = F;

    #[inline]
    fn decode<'a>(mut bytes: &'a [u8], buffer: &'a mut F) -> Option<&'a F> {
        buffer.read(&mut bytes)?;
        Some(buffer)
    }

    #[inline]
    fn leading(bytes: &[u8], fields: usize) -> &[u8] {
        &bytes[..F::leading_len(bytes, fields).min(bytes.len())]
    }

    fn describe(bytes: &[u8]) -> String {
        let text = Self::decode(bytes, &mut F::default())
            .map(|key| format!("{key:?}"))
            .unwrap_or_default();
        text[..text.floor_char_boundary(80)].to_owned()
    }
}

impl<F: Field, T: AsField<F>> AsKey<F> for T {
    #[inline]
    fn encode<'a>(&'a self, buffer: &'a mut Vec<u8>) -> Span<'a, [u8]> {
        let len = self.write_padded(buffer);
        Span::new(buffer, len)
    }
}

macro_rules! unencoded {
    ($key:ty: $($form:ty),*) => {$(
        impl AsKey<$key> for $form {
            #[inline(always)]
            fn encode<'a>(&'a self, _: &mut Vec<u8>) -> Span<'a, [u8]> {
                AsRef::<[u8]>::as_ref(&self[..]).into()
            }
        }
    )*};
}
unencoded!(str: &str, String, &String, Cow<'_, str>);
unencoded!([u8]: &[u8], Vec<u8>, &Vec<u8>, &str);

impl AsKey<[u8]> for Span<'_, str> {
    #[inline(always)]
    fn encode<'a>(&'a self, _: &mut Vec<u8>) -> Span<'a, [u8]> {
        self.to_bytes()
    }
}

impl AsKey<str> for Span<'_, str> {
    #[inline(always)]
    fn encode<'a>(&'a self, _: &mut Vec<u8>) -> Span<'a, [u8]> {
        self.to_bytes()
    }
}

impl AsKey<[u8]> for Span<'_, [u8]> {
    #[inline(always)]
    fn encode<'a>(&'a self, _: &mut Vec<u8>) -> Span<'a, [u8]> {
        *self
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn encode<K: ?Sized>(key: &impl AsKey<K>) -> Vec<u8> {
        key.encode(&mut Vec::new()).to_vec()
    }

    type Mixed = (String, i16, Vec<u8>, bool);

    fn mixed() -> impl Strategy<Value = Mixed> {
        (
            "[\0\u{1}aé]{0,3}",
            -2..2i16,
            vec(prop_oneof![0..3u8, 254..=255u8], 0..3),
            any::<bool>(),
        )
    }

    proptest! {
        #[test]
        fn tuples_keep_their_order_and_read_back(a in mixed(), b in mixed()) {
            let (x, y) = (encode::<Mixed>(&a), encode::<Mixed>(&b));
            prop_assert_eq!(x.cmp(&y), a.cmp(&b));
            prop_assert_eq!(Mixed::decode(&x, &mut b.clone()).cloned(), Some(a.clone()));
            prop_assert_eq!(Mixed::leading(&x, 2), encode::<(String, i16)>(&(a.0.as_str(), a.1)));
        }

        #[test]
        fn numbers_keep_their_order(a: i64, b: i64, x: f64, y: f64) {
            prop_assert_eq!(encode::<i64>(&a).cmp(&encode::<i64>(&b)), a.cmp(&b));
            prop_assert_eq!(Some(encode::<f64>(&x).cmp(&encode::<f64>(&y))), x.partial_cmp(&y));
            prop_assert_eq!(f64::decode(&encode::<f64>(&x), &mut 0.0).copied(), Some(x));
        }
    }

    #[test]
    fn every_nan_is_one_key_that_sorts_last() {
        assert_eq!(encode::<f32>(&f32::NAN), encode::<f32>(&-f32::NAN));
        assert!(encode::<f32>(&f32::NAN) > encode::<f32>(&f32::INFINITY));
    }
}
