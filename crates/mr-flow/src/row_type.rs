//! Finds out which columns a serde type reads, by watching how it starts to deserialize itself.

use serde::de::value::Error;
use serde::de::{Error as _, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};

/// What a type wants of a table.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct RowType {
    /// Whether it finds its columns by their names.
    pub(crate) has_names: bool,
    /// Those names, or none if it takes any.
    pub(crate) columns: Vec<String>,
}

impl RowType {
    pub(crate) fn of<'a, T: Deserialize<'a>>() -> Self {
        let mut row_type = Self::default();
        // Each method below fails, since it has no values to give.
        let _ = T::deserialize(&mut row_type);
        row_type
    }
}

impl<'de> Deserializer<'de> for &mut RowType {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("there is no row"))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.has_names = true;
        self.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.columns = fields.iter().map(|&field| field.into()).collect();
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct seq tuple tuple_struct enum identifier ignored_any
    }
}
