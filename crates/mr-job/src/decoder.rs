//! Reads values as postcard wrote them.
//!
//! It does what postcard's own reader does. But that makes a call for each number and each text, and
//! checks short text a byte at a time, which together took a fifth of a join.

use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use crate::Fatal;
use crate::short_text::as_text;

/// Decodes a record's value.
#[inline(always)]
pub fn decode_value<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Fatal> {
    let mut decoder = Decoder { unread: bytes };
    match T::deserialize(&mut decoder) {
        Ok(item) if decoder.unread.is_empty() => Ok(item),
        _ => Err(undecodable::<T>()),
    }
}

/// The error for a key or a value that does not decode.
#[cold]
pub fn undecodable<V: ?Sized>() -> Fatal {
    Fatal(format!(
        "a `{}` does not decode as it was encoded; postcard cannot read serde's `flatten`, `untagged`, \
         `tag` or `skip_serializing_if`",
        std::any::type_name::<V>()
    ))
}

#[derive(Debug, thiserror::Error)]
#[error("the bytes do not fit the type")]
struct Misfit;

impl de::Error for Misfit {
    fn custom<T: std::fmt::Display>(_: T) -> Self {
        Self
    }
}

struct Decoder<'a> {
    unread: &'a [u8],
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN], Misfit> {
        let (array, rest) = self.unread.split_first_chunk().ok_or(Misfit)?;
        self.unread = rest;
        Ok(*array)
    }

    #[inline(always)]
    fn flag(&mut self) -> Result<bool, Misfit> {
        match self.array()? {
            [0] => Ok(false),
            [1] => Ok(true),
            _ => Err(Misfit),
        }
    }

    /// A number in groups of seven bits, the lowest first.
    #[inline(always)]
    fn varint(&mut self) -> Result<u64, Misfit> {
        let [first] = self.array()?;
        let mut number = u64::from(first & 0x7f);
        let mut byte = first;
        let mut shift = 7;
        while byte >= 0x80 {
            [byte] = self.array()?;
            if shift == u64::BITS - 1 && byte > 1 {
                return Err(Misfit);
            }
            number |= u64::from(byte & 0x7f) << shift;
            shift += 7;
        }
        Ok(number)
    }

    #[inline(always)]
    fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T, Misfit> {
        self.varint()?.try_into().or(Err(Misfit))
    }

    /// The lowest bit of such a number is its sign.
    #[inline(always)]
    fn signed<T: TryFrom<i64>>(&mut self) -> Result<T, Misfit> {
        let folded = self.varint()?;
        let number = (folded >> 1).cast_signed() ^ -(folded & 1).cast_signed();
        number.try_into().or(Err(Misfit))
    }

    #[inline(always)]
    fn bytes(&mut self) -> Result<&'a [u8], Misfit> {
        let len = self.unsigned()?;
        self.unread.split_off(..len).ok_or(Misfit)
    }

    #[inline(always)]
    fn text(&mut self) -> Result<&'a str, Misfit> {
        as_text(self.bytes()?).ok_or(Misfit)
    }

    /// A value of a type that is too rare to be read here.
    fn rare<T: Deserialize<'a>>(&mut self) -> Result<T, Misfit> {
        let (value, rest) = postcard::take_from_bytes(self.unread).or(Err(Misfit))?;
        self.unread = rest;
        Ok(value)
    }

    #[inline(always)]
    fn elements(&mut self, left: usize) -> Elements<'_, 'a> {
        Elements {
            decoder: self,
            left,
        }
    }
}

/// Each of these methods gives its visitor what an expression reads.
macro_rules! scalars {
    ($($method:ident $visit:ident |$decoder:ident| $read:expr;)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
            let $decoder = self;
            visitor.$visit($read)
        }
    )*};
}

impl<'a> Deserializer<'a> for &mut Decoder<'a> {
    type Error = Misfit;

    scalars! {
        deserialize_bool visit_bool |decoder| decoder.flag()?;
        deserialize_u8 visit_u8 |decoder| u8::from_le_bytes(decoder.array()?);
        deserialize_i8 visit_i8 |decoder| i8::from_le_bytes(decoder.array()?);
        deserialize_u16 visit_u16 |decoder| decoder.unsigned()?;
        deserialize_i16 visit_i16 |decoder| decoder.signed()?;
        deserialize_u32 visit_u32 |decoder| decoder.unsigned()?;
        deserialize_i32 visit_i32 |decoder| decoder.signed()?;
        deserialize_u64 visit_u64 |decoder| decoder.unsigned()?;
        deserialize_i64 visit_i64 |decoder| decoder.signed()?;
        deserialize_u128 visit_u128 |decoder| decoder.rare()?;
        deserialize_i128 visit_i128 |decoder| decoder.rare()?;
        deserialize_f32 visit_f32 |decoder| f32::from_le_bytes(decoder.array()?);
        deserialize_f64 visit_f64 |decoder| f64::from_le_bytes(decoder.array()?);
        deserialize_char visit_char |decoder| decoder.rare()?;
        deserialize_str visit_borrowed_str |decoder| decoder.text()?;
        deserialize_string visit_borrowed_str |decoder| decoder.text()?;
        deserialize_bytes visit_borrowed_bytes |decoder| decoder.bytes()?;
        deserialize_byte_buf visit_borrowed_bytes |decoder| decoder.bytes()?;
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.flag()? {
            visitor.visit_some(self)
        } else {
            visitor.visit_none()
        }
    }

    #[inline(always)]
    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    #[inline(always)]
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let len = self.unsigned()?;
        visitor.visit_seq(self.elements(len))
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'a>>(self, len: usize, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_seq(self.elements(len))
    }

    #[inline(always)]
    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_seq(self.elements(len))
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_seq(self.elements(fields.len()))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let len = self.unsigned()?;
        visitor.visit_map(self.elements(len))
    }

    #[inline(always)]
    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_enum(self)
    }

    /// The bytes do not say what they are.
    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value, Misfit> {
        Err(Misfit)
    }

    serde::forward_to_deserialize_any! { <V: Visitor<'a>> identifier ignored_any }

    #[inline(always)]
    fn is_human_readable(&self) -> bool {
        false
    }
}

/// The rest of a list, a tuple, a struct or a map.
struct Elements<'d, 'a> {
    decoder: &'d mut Decoder<'a>,
    left: usize,
}

impl<'a> de::SeqAccess<'a> for Elements<'_, 'a> {
    type Error = Misfit;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Misfit> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'a>>(&mut self) -> Result<Option<T>, Misfit> {
        self.next_element_seed(PhantomData)
    }

    #[inline(always)]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left.min(self.decoder.unread.len()))
    }
}

impl<'a> de::MapAccess<'a> for Elements<'_, 'a> {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Misfit> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Misfit> {
        seed.deserialize(&mut *self.decoder)
    }

    fn size_hint(&self) -> Option<usize> {
        de::SeqAccess::size_hint(self)
    }
}

impl<'a> de::EnumAccess<'a> for &mut Decoder<'a> {
    type Error = Misfit;
    type Variant = Self;

    #[inline(always)]
    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self), Misfit> {
        let index: u32 = self.unsigned()?;
        Ok((seed.deserialize(index.into_deserializer())?, self))
    }
}

impl<'a> de::VariantAccess<'a> for &mut Decoder<'a> {
    type Error = Misfit;

    fn unit_variant(self) -> Result<(), Misfit> {
        Ok(())
    }

    #[inline(always)]
    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Misfit> {
        seed.deserialize(self)
    }

    #[inline(always)]
    fn tuple_variant<V: Visitor<'a>>(self, len: usize, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_seq(self.elements(len))
    }

    #[inline(always)]
    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_seq(self.elements(fields.len()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::net::Ipv4Addr;

    use proptest::{collection::vec, prelude::*, sample::Index};
    use serde::Serialize;

    use super::*;

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Variant {
        Unit,
        Newtype(Option<String>),
        Tuple(i8, ()),
        Struct { by_name: BTreeMap<String, u16> },
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Everything<'a> {
        unsigned: (u8, u16, u32, u64, u128),
        signed: (i8, i16, i32, i64, i128),
        others: (bool, char, f32, f64, Ipv4Addr),
        text: &'a str,
        variants: Vec<Variant>,
    }

    fn as_postcard_reads<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
        let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
        rest.is_empty().then_some(value)
    }

    fn variants() -> impl Strategy<Value = Variant> {
        prop_oneof![
            Just(Variant::Unit),
            any::<Option<String>>().prop_map(Variant::Newtype),
            any::<i8>().prop_map(|number| Variant::Tuple(number, ())),
            proptest::collection::btree_map("[aé]{0,3}", any::<u16>(), 0..3)
                .prop_map(|by_name| Variant::Struct { by_name }),
        ]
    }

    proptest! {
        #[test]
        fn items_read_back_and_parts_of_them_do_not(
            unsigned: (u8, u16, u32, u64, u128),
            signed: (i8, i16, i32, i64, i128),
            others: (bool, char, f32, f64, Ipv4Addr),
            text in "[a-z]{0,140}é?",
            variants in vec(variants(), 0..5),
            cut: Index,
        ) {
            let item = Everything { unsigned, signed, others, text: &text, variants };
            let mut bytes = postcard::to_stdvec(&item).unwrap();
            prop_assert_eq!(decode_value::<Everything<'_>>(&bytes).unwrap(), item);
            prop_assert!(decode_value::<Everything<'_>>(&bytes[..cut.index(bytes.len())]).is_err());
            bytes.push(0);
            prop_assert!(decode_value::<Everything<'_>>(&bytes).is_err());
        }

        #[test]
        fn any_bytes_are_read_as_postcard_reads_them(
            long in 0..11usize,
            rest in vec(prop_oneof![0..4u8, any::<u8>()], 1..4),
        ) {
            let bytes = [vec![0xff; long], rest].concat();
            prop_assert_eq!(decode_value::<i64>(&bytes).ok(), as_postcard_reads(&bytes));
            prop_assert_eq!(decode_value::<Option<&str>>(&bytes).ok(), as_postcard_reads(&bytes));
        }
    }
}
