//! Keys, encoded so that the order of their bytes is their own order.

mod types;

use std::fmt::Debug;

use mr_job::engine::undecodable;
use mr_job::{Result, Span};

use crate::lend::Lend;

/// The key of an item that is only carried from one stage to the next.
pub(crate) const NO_KEY: &[u8] = &[];

/// How much of a key a message shows.
const SHOWN_BYTES: usize = 80;

/// What items can be grouped, joined and sorted by: text, bytes, a number, `bool` or `char`; a tuple,
/// an `Option` or a [`Reverse`](std::cmp::Reverse) of keys; or a type that derives `FlowKey`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key",
    note = "a key is text, bytes, a number, `bool` or `char`, or a tuple, `Option` or `Reverse` of keys",
    note = "for a struct or an enum of your own, add `#[derive(Debug, mr::FlowKey)]`"
)]
pub trait FlowKey<'a>: Debug + Sized + 'a {
    /// Appends bytes that sort as the key does, and that start no other key's.
    fn write(&self, out: &mut Vec<u8>);

    /// Reads what [`write`](Self::write) wrote, and moves past it.
    fn read(reader: &mut KeyReader<'a>) -> Option<Self>;

    /// The bytes of the key when nothing follows it, made in the empty `buffer` unless they are at hand.
    #[inline(always)]
    fn encode<'s>(&'s self, buffer: &'s mut Vec<u8>) -> Span<'s, [u8]> {
        self.write(buffer);
        let len = buffer.len();
        // The engine loads a short key in one read of this size.
        buffer.extend_from_slice(&[0; 16]);
        Span::new(buffer, len)
    }

    /// Reads what [`encode`](Self::encode) gave.
    #[inline(always)]
    fn decode(reader: &mut KeyReader<'a>) -> Option<Self> {
        Self::read(reader)
    }
}

/// The bytes of a key that are still to be read.
#[derive(Clone, Copy)]
pub struct KeyReader<'a> {
    bytes: &'a [u8],
    arena: &'a Arena,
}

impl<'a> KeyReader<'a> {
    /// Takes all that is left.
    #[inline(always)]
    pub fn take_rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.bytes)
    }

    /// What is left, without taking it.
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes
    }
}

/// Holds bytes that an item borrows and that are in no block, until the next item.
#[derive(Default)]
pub(crate) struct Arena(elsa::FrozenVec<Vec<u8>>);

impl Arena {
    pub(crate) fn keep(&self, bytes: Vec<u8>) -> &[u8] {
        self.0.push_get(bytes)
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        self.0.as_mut().clear();
    }

    /// Lends a reader of these bytes to `borrower`.
    #[inline(always)]
    pub(crate) fn with_reader<'a>(
        &self,
        bytes: &[u8],
        borrower: impl FnOnce(KeyReader<'a>) -> Result<()>,
    ) -> Result<()> {
        KeyReader { bytes, arena: self }.lend(borrower)
    }

    /// Decodes a whole key, and lends it to `borrower`.
    #[inline(always)]
    pub(crate) fn with_key<'a, K: FlowKey<'a>>(
        &mut self,
        bytes: &[u8],
        borrower: impl FnOnce(K) -> Result<()>,
    ) -> Result<()> {
        self.clear();
        self.with_reader(
            bytes,
            #[inline(always)]
            |mut reader| borrower(K::decode(&mut reader).ok_or_else(undecodable::<K>)?),
        )
    }
}

/// An encoded key in a few words, for a message.
#[cold]
pub(crate) fn describe<'a, K: Debug>(
    bytes: &[u8],
    read: impl Fn(&mut KeyReader<'a>) -> Option<K>,
) -> String {
    let mut text = String::new();
    let _ = Arena::default().with_reader(bytes, |mut reader| {
        text.extend(read(&mut reader).map(|key| format!("{key:?}")));
        Ok(())
    });
    text.truncate(text.floor_char_boundary(SHOWN_BYTES));
    text
}

/// Encodes one key after another in the same memory.
#[derive(Default)]
pub(crate) struct KeyBuffer(Vec<u8>);

impl KeyBuffer {
    #[inline(always)]
    pub(crate) fn encode<'s, 'a>(&'s mut self, key: &'s impl FlowKey<'a>) -> Span<'s, [u8]> {
        self.0.clear();
        key.encode(&mut self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use proptest::prelude::*;

    use super::*;

    type Nested<'a> = (Option<&'a str>, Reverse<(&'a str, i16)>, char, Vec<u8>);

    fn text() -> impl Strategy<Value = String> {
        "[\0\u{1}aé]{0,3}"
    }

    fn parts() -> impl Strategy<Value = (Option<String>, String, i16, char, Vec<u8>)> {
        let bytes = proptest::collection::vec(prop_oneof![Just(0), Just(1), Just(255)], 0..3);
        (
            proptest::option::of(text()),
            text(),
            -2..2i16,
            proptest::char::range('a', 'b'),
            bytes,
        )
    }

    proptest! {
        #[test]
        fn keys_sort_as_their_bytes_do_and_read_back(all in proptest::collection::vec(parts(), 2..12)) {
            let keys: Vec<Nested<'_>> = all.iter().map(|(a, b, c, d, e)| (a.as_deref(), Reverse((&b[..], *c)), *d, e.clone())).collect();
            let encoded: Vec<Vec<u8>> = keys.iter().map(|key| KeyBuffer::default().encode(key).to_vec()).collect();
            let arena = Arena::default();
            for (key, bytes) in keys.iter().zip(&encoded) {
                prop_assert_eq!(key.cmp(&keys[0]), bytes.cmp(&encoded[0]));
                let decoded = Nested::decode(&mut KeyReader { bytes, arena: &arena });
                prop_assert_eq!(decoded.as_ref(), Some(key));
            }
        }
    }
}
