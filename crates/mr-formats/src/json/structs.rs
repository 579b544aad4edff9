//! Reads a line into a struct, which is quicker here than in serde_json.
//!
//! Only keys, plain strings and short integers are read here, and serde_json gets every other value.
//! After any failure it gets the whole line, so all errors are its own.

use std::borrow::Cow;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};
use serde_json::de::StrRead;

use super::keys::JsonCursor;

/// The struct in a line, unless serde_json must be asked.
#[inline(always)]
pub(super) fn parse_struct<'a, T: Deserialize<'a>>(line: &'a str) -> Option<T> {
    let object = Object {
        cursor: JsonCursor::new(line, line.as_bytes()),
        has_ended: false,
    };
    T::deserialize(object).ok()
}

#[derive(Debug, thiserror::Error)]
#[error("serde_json must read this line")]
struct Unusual;

impl de::Error for Unusual {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

struct Object<'a> {
    cursor: JsonCursor<'a>,
    has_ended: bool,
}

impl<'a> Deserializer<'a> for Object<'a> {
    type Error = Unusual;

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'a>>(
        mut self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Unusual> {
        let value = visitor.visit_map(&mut self)?;
        self.has_ended.then_some(value).ok_or(Unusual)
    }

    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value, Unusual> {
        Err(Unusual)
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'a> MapAccess<'a> for Object<'a> {
    type Error = Unusual;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Unusual> {
        match self.cursor.next_key() {
            Some(Some(Cow::Borrowed(key))) => seed
                .deserialize(BorrowedStrDeserializer::new(key))
                .map(Some),
            Some(None) => {
                self.has_ended = true;
                Ok(None)
            }
            _ => Err(Unusual),
        }
    }

    #[inline(always)]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Unusual> {
        seed.deserialize(StructMember(&mut self.cursor))
    }
}

/// The value that a cursor stands before.
struct StructMember<'c, 'a>(&'c mut JsonCursor<'a>);

impl<'a> StructMember<'_, 'a> {
    #[inline(always)]
    fn by_serde_json<T>(
        self,
        read: impl FnOnce(&mut serde_json::Deserializer<StrRead<'a>>) -> serde_json::Result<T>,
    ) -> Result<T, Unusual> {
        let mut json = serde_json::Deserializer::from_str(self.0.rest_of_text());
        let value = read(&mut json).map_err(|_| Unusual)?;
        self.0.at += json.into_iter::<IgnoredAny>().byte_offset();
        Ok(value)
    }
}

macro_rules! strings {
    ($($method:ident)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unusual> {
            match self.0.plain_string() {
                Some(text) => visitor.visit_borrowed_str(text),
                None => self.by_serde_json(|json| json.$method(visitor)),
            }
        }
    )*};
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unusual> {
            match self.0.short_unsigned() {
                Some(number) => visitor.visit_u64(number),
                None => self.by_serde_json(|json| json.$method(visitor)),
            }
        }
    )*};
}

macro_rules! others {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'a>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Unusual> {
            self.by_serde_json(|json| json.$method($($argument,)* visitor))
        }
    )*};
}

type Names = &'static [&'static str];

impl<'a> Deserializer<'a> for StructMember<'_, 'a> {
    type Error = Unusual;

    strings!(deserialize_str deserialize_string);
    integers! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
    }
    others! {
        deserialize_any() deserialize_bool() deserialize_i128() deserialize_u128() deserialize_f32()
        deserialize_f64() deserialize_char() deserialize_bytes() deserialize_byte_buf()
        deserialize_unit() deserialize_seq() deserialize_map() deserialize_identifier()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: Names)
        deserialize_enum(name: &'static str, variants: Names)
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unusual> {
        if !self.0.rest_of_text().starts_with('n') {
            return visitor.visit_some(self);
        }
        self.0.value().ok_or(Unusual)?;
        visitor.visit_none()
    }

    #[inline(always)]
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Unusual> {
        self.0.value().ok_or(Unusual)?;
        visitor.visit_unit()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::json::keys::tests::objects;

    #[derive(Debug, Deserialize, PartialEq)]
    struct Event {
        a: Option<String>,
        b: Option<i8>,
        c: Option<u64>,
        d: Option<f64>,
        e: Option<serde_json::Value>,
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn structs_and_faults_agree_with_serde_json(line in objects(r#""[a-h]""#)) {
            let expected = serde_json::from_str::<Event>(&line).ok();
            // Only a key with an escape is left to serde_json although it is right.
            let found = parse_struct::<Event>(&line);
            if found.is_some() || !line.contains('\\') {
                prop_assert_eq!(found, expected);
            }
        }
    }
}
