//! The parts of a key. Each encoding marks its own end, so that tuples sort field by field.

use crate::Span;

/// A key or a part of one: an integer, a float, `bool`, `String`, `Vec<u8>`, or a tuple of these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the key of a `Job`",
    note = "a key is `str`, `[u8]`, a number, `bool`, `String`, `Vec<u8>`, or a tuple of up to four of the sized ones"
)]
pub trait Field: Default + Send + 'static {
    /// Decodes the field that `bytes` start with into `self`, and moves past it.
    fn read(&mut self, bytes: &mut &[u8]) -> Option<()>;

    /// The length of the encoded field that `bytes` start with; of a tuple, its first `fields`.
    fn leading_len(bytes: &[u8], fields: usize) -> usize;
}

/// What can be written as a field of type `F`: the field itself, or a borrowed form of it.
pub trait AsField<F> {
    /// Appends the encoded field.
    fn write(&self, out: &mut Vec<u8>);

    /// Encodes the field as a whole key into the empty `out`, padded for [`Span::window`], and tells
    /// its length.
    #[doc(hidden)]
    #[inline]
    fn write_padded(&self, out: &mut Vec<u8>) -> usize {
        self.write(out);
        out.extend_from_slice(&[0; 16]);
        out.len() - 16
    }
}

/// A number is the big-endian bytes of an unsigned one that has the same order.
macro_rules! number {
    ($number:ty as $bits:ty, $to:expr, $from:expr) => {
        impl Field for $number {
            #[inline]
            fn read(&mut self, bytes: &mut &[u8]) -> Option<()> {
                let (first, rest) = bytes.split_first_chunk()?;
                *self = ($from)(<$bits>::from_be_bytes(*first));
                *bytes = rest;
                Some(())
            }

            #[inline]
            fn leading_len(_: &[u8], _: usize) -> usize {
                size_of::<$bits>()
            }
        }

        impl AsField<$number> for $number {
            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&<$bits>::to_be_bytes(($to)(*self)));
            }

            /// In one store, since a load that spans two must wait for both.
            #[inline]
            fn write_padded(&self, out: &mut Vec<u8>) -> usize {
                out.extend_from_slice(&u128::from(<$bits>::swap_bytes(($to)(*self))).to_le_bytes());
                size_of::<$bits>()
            }
        }
    };
}

macro_rules! integers {
    ($($number:ty as $bits:ty),*) => {$(
        number!($number as $bits,
            |n: $number| (n ^ <$number>::MIN) as $bits,
            |bits: $bits| bits as $number ^ <$number>::MIN);
    )*};
}
integers!(
    u8 as u8,
    u16 as u16,
    u32 as u32,
    u64 as u64,
    u128 as u128,
    usize as u64
);
integers!(i8 as u8, i16 as u16, i32 as u32, i64 as u64, i128 as u128);
number!(bool as u8, u8::from, |bits| bits != 0);

macro_rules! floats {
    ($($number:ty as $bits:ty),*) => {$(
        number!($number as $bits,
            |n: $number| {
                // Adding zero makes -0 and 0 one key.
                let n = if n.is_nan() { <$number>::NAN.abs() } else { n + 0.0 };
                if n < 0.0 { !n.to_bits() } else { (-n).to_bits() }
            },
            |bits: $bits| {
                let n = <$number>::from_bits(bits);
                if n.is_sign_negative() { -n } else { <$number>::from_bits(!bits) }
            });
    )*};
}
floats!(f32 as u32, f64 as u64);

/// Bytes end with 0. Within them, 0 and 1 are written as 1 followed by 1 and 2.
#[inline]
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    if bytes
        .iter()
        .fold(false, |escapes, &byte| escapes | (byte < 2))
    {
        for &byte in bytes {
            if byte < 2 {
                out.extend([1, byte + 1])
            } else {
                out.push(byte)
            }
        }
    } else {
        out.extend_from_slice(bytes);
    }
    out.push(0);
}

impl Field for Vec<u8> {
    #[inline]
    fn read(&mut self, bytes: &mut &[u8]) -> Option<()> {
        self.clear();
        loop {
            let (plain, rest) = bytes.split_at(memchr::memchr2(0, 1, bytes)?);
            self.extend_from_slice(plain);
            if rest[0] == 0 {
                *bytes = &rest[1..];
                return Some(());
            }
            self.push(rest.get(1)?.wrapping_sub(1));
            *bytes = &rest[2..];
        }
    }

    #[inline]
    fn leading_len(bytes: &[u8], _: usize) -> usize {
        memchr::memchr(0, bytes).map_or(bytes.len(), |end| end + 1)
    }
}

impl Field for String {
    #[inline]
    fn read(&mut self, bytes: &mut &[u8]) -> Option<()> {
        let mut buffer = std::mem::take(self).into_bytes();
        buffer.read(bytes)?;
        *self = String::from_utf8(buffer).ok()?;
        Some(())
    }

    #[inline]
    fn leading_len(bytes: &[u8], fields: usize) -> usize {
        Vec::leading_len(bytes, fields)
    }
}

macro_rules! byte_forms {
    ($field:ty: $($form:ty),*) => {$(
        impl AsField<$field> for $form {
            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                write_bytes(self[..].as_ref(), out);
            }
        }
    )*};
}
byte_forms!(String: String, &String, &str, Span<'_, str>);
byte_forms!(Vec<u8>: Vec<u8>, &Vec<u8>, &[u8], Span<'_, [u8]>);

macro_rules! tuple {
    ($($field:ident $form:ident $index:tt),*) => {
        impl<$($field: Field),*> Field for ($($field,)*) {
            #[inline]
            fn read(&mut self, bytes: &mut &[u8]) -> Option<()> {
                $(self.$index.read(bytes)?;)*
                Some(())
            }

            #[inline]
            fn leading_len(bytes: &[u8], fields: usize) -> usize {
                let mut len = 0;
                $(if fields > $index {
                    len += $field::leading_len(bytes.get(len..).unwrap_or_default(), usize::MAX);
                })*
                len
            }
        }

        impl<$($field, $form: AsField<$field>),*> AsField<($($field,)*)> for ($($form,)*) {
            #[inline]
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$index.write(out);)*
            }
        }
    };
}
tuple!(A P 0, B Q 1);
tuple!(A P 0, B Q 1, C R 2);
tuple!(A P 0, B Q 1, C R 2, D S 3);
