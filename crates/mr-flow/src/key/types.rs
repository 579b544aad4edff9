//! The standard types as keys. Numbers and text are encoded as the fields of a `Job`'s key are.

use std::borrow::Cow;
use std::cmp::Reverse;

use mr_job::engine::as_text;
use mr_job::{AsField, AsKey, Field, Span};

use super::{FlowKey, KeyReader};

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl<'a> FlowKey<'a> for $number {
            #[inline(always)]
            fn write(&self, out: &mut Vec<u8>) {
                AsField::<$number>::write(self, out);
            }

            #[inline(always)]
            fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
                let mut number = Self::default();
                Field::read(&mut number, &mut reader.bytes)?;
                Some(number)
            }

            #[inline(always)]
            fn encode<'s>(&'s self, buffer: &'s mut Vec<u8>) -> Span<'s, [u8]> {
                AsKey::<$number>::encode(self, buffer)
            }
        }
    )*};
}

numbers!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, f32, f64, bool
);

impl<'a> FlowKey<'a> for isize {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        FlowKey::write(&(*self as i64), out);
    }

    #[inline]
    fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
        <i64 as FlowKey>::read(reader)?.try_into().ok()
    }
}

impl<'a> FlowKey<'a> for char {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        FlowKey::write(&u32::from(*self), out);
    }

    #[inline]
    fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
        char::from_u32(FlowKey::read(reader)?)
    }
}

/// Reads bytes that mark their own end. They are borrowed from the key unless they hold an escape.
#[inline]
fn read_bytes<'a>(reader: &mut KeyReader<'a>) -> Option<&'a [u8]> {
    let (plain, rest) = reader.bytes.split_at(memchr::memchr2(0, 1, reader.bytes)?);
    if let [0, after @ ..] = rest {
        reader.bytes = after;
        return Some(plain);
    }
    let mut unescaped = Vec::<u8>::new();
    Field::read(&mut unescaped, &mut reader.bytes)?;
    Some(reader.arena.keep(unescaped))
}

/// Text or bytes that are a whole key are their own encoding.
macro_rules! strings {
    ($($string:ty: |$this:ident| $to_span:expr, |$bytes:ident| $from_bytes:expr;)*) => {$(
        impl<'a> FlowKey<'a> for $string {
            #[inline(always)]
            fn write(&self, out: &mut Vec<u8>) {
                let $this = self;
                let span: Span<'_, [u8]> = $to_span;
                AsField::<Vec<u8>>::write(&span, out);
            }

            #[inline]
            fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
                let $bytes = read_bytes(reader)?;
                $from_bytes
            }

            #[inline(always)]
            fn encode<'s>(&'s self, _: &'s mut Vec<u8>) -> Span<'s, [u8]> {
                let $this = self;
                $to_span
            }

            #[inline(always)]
            fn decode(reader: &mut KeyReader<'a>) -> Option<Self> {
                let $bytes = reader.take_rest();
                $from_bytes
            }
        }
    )*};
}

strings! {
    &'a [u8]: |bytes| (*bytes).into(), |bytes| Some(bytes);
    Vec<u8>: |bytes| bytes[..].into(), |bytes| Some(bytes.to_vec());
    Span<'a, [u8]>: |bytes| *bytes, |bytes| Some(bytes.into());
    &'a str: |text| text.as_bytes().into(), |bytes| as_text(bytes);
    String: |text| text.as_bytes().into(), |bytes| as_text(bytes).map(String::from);
    Cow<'a, str>: |text| text.as_bytes().into(), |bytes| as_text(bytes).map(Cow::Borrowed);
    Span<'a, str>: |text| text.to_bytes(), |bytes| Some(Span::new(as_text(bytes)?, bytes.len()));
}

/// `None` comes first.
impl<'a, K: FlowKey<'a>> FlowKey<'a> for Option<K> {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.is_some().into());
        if let Some(key) = self {
            key.write(out);
        }
    }

    #[inline]
    fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
        let is_some: bool = FlowKey::read(reader)?;
        if is_some {
            K::read(reader).map(Some)
        } else {
            Some(None)
        }
    }
}

/// No key's bytes start another's, so inverting each of them inverts the order.
impl<'a, K: FlowKey<'a>> FlowKey<'a> for Reverse<K> {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        self.0.write(out);
        for byte in &mut out[start..] {
            *byte = !*byte;
        }
    }

    fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
        let inverted = reader.bytes.iter().map(|byte| !byte).collect();
        let mut inner = KeyReader {
            bytes: reader.arena.keep(inverted),
            arena: reader.arena,
        };
        let key = K::read(&mut inner)?;
        reader.bytes = &reader.bytes[reader.bytes.len() - inner.bytes.len()..];
        Some(Reverse(key))
    }
}

impl<'a> FlowKey<'a> for () {
    #[inline(always)]
    fn write(&self, _: &mut Vec<u8>) {}

    #[inline(always)]
    fn read(_: &mut KeyReader<'a>) -> Option<Self> {
        Some(())
    }
}

macro_rules! tuple {
    ($($key:ident $index:tt),*) => {
        impl<'a, $($key: FlowKey<'a>),*> FlowKey<'a> for ($($key,)*) {
            #[inline(always)]
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$index.write(out);)*
            }

            #[inline]
            fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
                Some(($($key::read(reader)?,)*))
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
