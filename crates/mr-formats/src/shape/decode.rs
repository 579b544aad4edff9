//! Decodes postcard, and fails as soon as the reading type asks for anything but what was written.

use postcard::de_flavors::Slice;
use postcard::{Error, Result};
use serde::Deserialize;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, IntoDeserializer, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::tree::{Node, Part, TypeShape};
use super::walk::Leaf;

pub(crate) type Bytes<'de> = postcard::Deserializer<'de, Slice<'de>>;

const MISMATCH: Error = Error::DeserializeBadEncoding;

/// Compares one reading type with one shape, value by value.
#[derive(Debug)]
pub(crate) struct Verifier {
    is_compared: Vec<bool>,
    /// How many of the shape's nodes no value has led to yet, not counting holes.
    uncompared: usize,
    /// Whether postcard alone would misread the values.
    is_needed_always: bool,
}

impl Verifier {
    pub(crate) fn new(shape: &TypeShape) -> Self {
        Self {
            is_compared: vec![false; shape.0.len()],
            uncompared: shape.0.iter().filter(|node| **node != Node::Hole).count(),
            is_needed_always: false,
        }
    }

    /// Whether postcard alone reads the values so far as this does.
    pub(super) fn agrees_with_postcard(&self) -> bool {
        !self.is_needed_always
    }

    /// Whether all of the shape has been compared, so that further values need no check.
    #[inline(always)]
    pub(crate) fn is_done(&self) -> bool {
        self.uncompared == 0 && !self.is_needed_always
    }

    pub(crate) fn decode<'de, T: Deserialize<'de>>(
        &mut self,
        shape: &TypeShape,
        bytes: &mut Bytes<'de>,
    ) -> Result<T> {
        T::deserialize(Checked {
            reader: &mut ShapeReader {
                verifier: self,
                shape,
                bytes,
            },
            at: 0,
        })
    }
}

struct ShapeReader<'a, 'de> {
    verifier: &'a mut Verifier,
    shape: &'a TypeShape,
    bytes: &'a mut Bytes<'de>,
}

impl<'a> ShapeReader<'a, '_> {
    fn compare(&mut self, at: usize) -> Result<&'a Node> {
        let node = self
            .shape
            .0
            .get(at)
            .filter(|node| **node != Node::Hole)
            .ok_or(MISMATCH)?;
        if !std::mem::replace(&mut self.verifier.is_compared[at], true) {
            self.verifier.uncompared -= 1;
        }
        Ok(node)
    }

    fn expect_leaf(&mut self, at: usize, wanted: Leaf) -> Result<()> {
        match self.compare(at)? {
            Node::Leaf(written) if encoding(*written) == encoding(wanted) => Ok(()),
            _ => Err(MISMATCH),
        }
    }

    fn expect_list(&mut self, at: usize) -> Result<usize> {
        match self.compare(at)? {
            Node::List { element, .. } => Ok(*element),
            _ => Err(MISMATCH),
        }
    }

    fn expect_tuple(&mut self, at: usize, len: usize) -> Result<&'a [Part]> {
        match self.compare(at)? {
            Node::Tuple(fields) if fields.len() == len => Ok(fields),
            _ => Err(MISMATCH),
        }
    }
}

/// Integers of several sizes share an encoding, and one that does not fit fails to decode.
fn encoding(leaf: Leaf) -> Leaf {
    match leaf {
        Leaf::U16 | Leaf::U32 | Leaf::U128 => Leaf::U64,
        Leaf::I16 | Leaf::I32 | Leaf::I128 => Leaf::I64,
        other => other,
    }
}

/// Whether the reading type has this name in another place. A name that it lacks was just changed.
fn has_moved(written: &Part, index: usize, names: &[&str]) -> bool {
    names.get(index) != Some(&&*written.name) && names.contains(&&*written.name)
}

/// The value whose shape is the node `at`.
struct Checked<'r, 'a, 'de> {
    reader: &'r mut ShapeReader<'a, 'de>,
    at: usize,
}

macro_rules! leaves {
    ($($method:ident $leaf:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.reader.expect_leaf(self.at, Leaf::$leaf)?;
            self.reader.bytes.$method(visitor)
        }
    )*};
}

macro_rules! byte_lists {
    ($($method:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let element = self.reader.expect_list(self.at)?;
            if self.reader.shape.0.get(element) != Some(&Node::Hole) {
                self.reader.expect_leaf(element, Leaf::U8)?;
                return self.reader.bytes.$method(visitor);
            }
            // Only empty lists were seen here, and such a list is right whatever its element is.
            match usize::deserialize(&mut *self.reader.bytes)? {
                0 => Bytes::from_bytes(&[0]).$method(visitor),
                _ => Err(MISMATCH),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Checked<'_, '_, 'de> {
    type Error = Error;

    leaves!(
        deserialize_bool Bool, deserialize_u8 U8, deserialize_u16 U16, deserialize_u32 U32,
        deserialize_u64 U64, deserialize_u128 U128, deserialize_i8 I8, deserialize_i16 I16,
        deserialize_i32 I32, deserialize_i64 I64, deserialize_i128 I128, deserialize_f32 F32,
        deserialize_f64 F64
    );
    byte_lists!(
        deserialize_char,
        deserialize_str,
        deserialize_string,
        deserialize_bytes,
        deserialize_byte_buf
    );

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(Error::WontImplement)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let &Node::Option(at) = self.reader.compare(self.at)? else {
            return Err(MISMATCH);
        };
        if bool::deserialize(&mut *self.reader.bytes)? {
            visitor.visit_some(Checked { at, ..self })
        } else {
            visitor.visit_none()
        }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.reader.expect_tuple(self.at, 0)?;
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(self.into_elements()?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(self.into_elements()?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        let unread = self.reader.expect_tuple(self.at, len)?.iter();
        visitor.visit_seq(TupleFields {
            reader: self.reader,
            unread,
        })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        // The names include aliases, so there may be more of them than fields.
        let Node::Tuple(fields) = self.reader.compare(self.at)? else {
            return Err(MISMATCH);
        };
        let mut places = fields.iter().enumerate();
        if fields.len() == names.len()
            && places.any(|(index, field)| has_moved(field, index, names))
        {
            return Err(MISMATCH);
        }
        let mut unread = TupleFields {
            reader: self.reader,
            unread: fields.iter(),
        };
        let value = visitor.visit_seq(&mut unread)?;
        unread.unread.next().map_or(Ok(value), |_| Err(MISMATCH))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let Node::Enum(variants) = self.reader.compare(self.at)? else {
            return Err(MISMATCH);
        };
        let index = u32::deserialize(&mut *self.reader.bytes)?;
        let (_, variant) = variants
            .iter()
            .find(|(known, _)| *known == index)
            .ok_or(MISMATCH)?;
        // The variant has moved, or the names include aliases. Its name tells which it is, so no later
        // value may go unchecked.
        let is_named = has_moved(variant, index as usize, names);
        self.reader.verifier.is_needed_always |= is_named;
        visitor.visit_enum(Variant {
            index,
            name: is_named.then_some(&variant.name),
            contents: Checked {
                at: variant.node,
                ..self
            },
        })
    }
}

impl<'r, 'a, 'de> Checked<'r, 'a, 'de> {
    fn into_elements(self) -> Result<Elements<'r, 'a, 'de>> {
        Ok(Elements {
            at: self.reader.expect_list(self.at)?,
            left: usize::deserialize(&mut *self.reader.bytes)?,
            reader: self.reader,
        })
    }
}

/// The elements of a list, or the pairs of a map.
struct Elements<'r, 'a, 'de> {
    reader: &'r mut ShapeReader<'a, 'de>,
    at: usize,
    left: usize,
}

impl<'de> Elements<'_, '_, 'de> {
    fn half_of_pair<T: DeserializeSeed<'de>>(&mut self, index: usize, seed: T) -> Result<T::Value> {
        let at = self.reader.expect_tuple(self.at, 2)?[index].node;
        seed.deserialize(Checked {
            reader: self.reader,
            at,
        })
    }
}

impl<'de> SeqAccess<'de> for Elements<'_, '_, 'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        seed.deserialize(Checked {
            reader: self.reader,
            at: self.at,
        })
        .map(Some)
    }
}

impl<'de> MapAccess<'de> for Elements<'_, '_, 'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        self.half_of_pair(0, seed).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        self.half_of_pair(1, seed)
    }
}

struct TupleFields<'r, 'a, 'de> {
    reader: &'r mut ShapeReader<'a, 'de>,
    unread: std::slice::Iter<'a, Part>,
}

impl<'de> SeqAccess<'de> for TupleFields<'_, '_, 'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some(field) = self.unread.next() else {
            return Ok(None);
        };
        seed.deserialize(Checked {
            reader: self.reader,
            at: field.node,
        })
        .map(Some)
    }
}

struct Variant<'r, 'a, 'de> {
    index: u32,
    /// Its name, if that is not at its index in the reading type.
    name: Option<&'a str>,
    contents: Checked<'r, 'a, 'de>,
}

impl<'r, 'a, 'de> EnumAccess<'de> for Variant<'r, 'a, 'de> {
    type Error = Error;
    type Variant = Checked<'r, 'a, 'de>;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self::Variant)> {
        let variant = match self.name {
            Some(name) => seed.deserialize(name.into_deserializer())?,
            None => seed.deserialize(self.index.into_deserializer())?,
        };
        Ok((variant, self.contents))
    }
}

impl<'de> VariantAccess<'de> for Checked<'_, '_, 'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        <()>::deserialize(self)
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_struct("", names, visitor)
    }
}
