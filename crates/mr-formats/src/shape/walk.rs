//! Walks a value as serde sees it, and tells a tracer each step from its root to each of its leaves.

use std::collections::HashSet;
use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

/// A value that postcard writes without looking inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) enum Leaf {
    Bool,
    U8,
    U16,
    U32,
    U64,
    U128,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
}

/// What the value at some place turns out to be. All but a leaf and a tuple lead to a place within it.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Leaf(Leaf),
    Option,
    /// Text is a list of bytes, and a map is a list of pairs.
    List {
        is_text: bool,
    },
    Tuple {
        len: usize,
    },
    /// A field of the tuple that is here. A struct's fields have names.
    Field {
        index: usize,
        name: &'static str,
    },
    Variant {
        index: u32,
        name: &'static str,
    },
}

/// A value has another shape than one before it, or could not be walked.
#[derive(Debug, thiserror::Error)]
#[error("the values differ in shape")]
pub(crate) struct Conflict;

impl ser::Error for Conflict {
    fn custom<T: Display>(_: T) -> Self {
        Self
    }
}

pub(super) trait Tracer {
    type Place: Copy;

    fn step(&mut self, from: Self::Place, step: Step) -> Result<Self::Place, Conflict>;

    /// Walks one element of a list. `memory` lasts from one element to the next.
    #[inline(always)]
    fn element(&mut self, _memory: &mut u64, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        walk(self)
    }
}

pub(super) type Walked = Result<(), Conflict>;

#[inline(always)]
pub(super) fn walk<T: Tracer, V: Serialize + ?Sized>(
    tracer: &mut T,
    place: T::Place,
    value: &V,
) -> Walked {
    value.serialize(Walker {
        tracer,
        place,
        count: 0,
        memory: 0,
    })
}

/// A hash of the steps through a value. Values with one signature show the same part of their
/// type's shape. For most types the compiler works it out, so it costs nothing.
#[inline(always)]
pub(crate) fn signature<V: Serialize + ?Sized>(value: &V) -> u64 {
    let mut hash = Signature(0);
    // A value that cannot be walked cannot be encoded either, and fails there.
    let _ = walk(&mut hash, (), value);
    hash.0
}

struct Signature(u64);

impl Signature {
    #[inline(always)]
    fn mix(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

impl Tracer for Signature {
    type Place = ();

    #[inline(always)]
    fn step(&mut self, (): (), step: Step) -> Walked {
        let (kind, detail) = match step {
            Step::Leaf(leaf) => (1, leaf as u64),
            Step::Option => (2, 0),
            Step::List { .. } => (3, 0),
            Step::Tuple { len } => (4, len as u64),
            Step::Field { index, .. } => (5, index as u64),
            Step::Variant { index, .. } => (6, index.into()),
        };
        self.mix(detail << 8 | kind);
        Ok(())
    }

    /// An element like the one before it adds nothing, so a list's length does not matter.
    #[inline(always)]
    fn element(&mut self, previous: &mut u64, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        let mut element = Self(0);
        walk(&mut element)?;
        if element.0 != std::mem::replace(previous, element.0) {
            self.mix(element.0);
        }
        Ok(())
    }
}

/// Some signatures that were dealt with. It forgets them rather than grow without bound.
#[derive(Debug, Default)]
pub(crate) struct SignatureSet {
    last: Option<u64>,
    all: HashSet<u64>,
}

impl SignatureSet {
    const MAX_LEN: usize = 4096;

    #[inline(always)]
    pub(crate) fn contains(&self, signature: u64) -> bool {
        self.last == Some(signature) || self.contains_earlier(signature)
    }

    #[inline(never)]
    fn contains_earlier(&self, signature: u64) -> bool {
        self.all.contains(&signature)
    }

    pub(crate) fn insert(&mut self, signature: u64) {
        if self.all.len() == Self::MAX_LEN {
            self.all.clear();
        }
        self.all.insert(signature);
        self.last = Some(signature);
    }
}

struct Walker<'a, T: Tracer> {
    tracer: &'a mut T,
    place: T::Place,
    /// How many fields of the tuple at `place` were walked.
    count: usize,
    memory: u64,
}

impl<T: Tracer> Walker<'_, T> {
    #[inline(always)]
    fn then(mut self, step: Step) -> Result<Self, Conflict> {
        self.place = self.tracer.step(self.place, step)?;
        Ok(self)
    }

    #[inline(always)]
    fn end_with(self, step: Step) -> Walked {
        self.then(step).map(drop)
    }

    #[inline(always)]
    fn field<V: Serialize + ?Sized>(&mut self, name: &'static str, value: &V) -> Walked {
        let place = self.tracer.step(
            self.place,
            Step::Field {
                index: self.count,
                name,
            },
        )?;
        self.count += 1;
        walk(self.tracer, place, value)
    }

    /// Walks the key or the value of one of a map's pairs.
    #[inline(always)]
    fn half_of_pair<V: Serialize + ?Sized>(&mut self, index: usize, value: &V) -> Walked {
        let pair = self.place;
        self.tracer.element(&mut self.memory, |tracer| {
            tracer.step(pair, Step::Tuple { len: 2 })?;
            let place = tracer.step(pair, Step::Field { index, name: "" })?;
            walk(tracer, place, value)
        })
    }
}

macro_rules! leaves {
    ($($method:ident $type:ty: $leaf:ident),*) => {$(
        #[inline(always)]
        fn $method(self, _: $type) -> Walked {
            self.end_with(Step::Leaf(Leaf::$leaf))
        }
    )*};
}

impl<T: Tracer> Serializer for Walker<'_, T> {
    type Ok = ();
    type Error = Conflict;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    leaves!(
        serialize_bool bool: Bool, serialize_u8 u8: U8, serialize_u16 u16: U16, serialize_u32 u32: U32,
        serialize_u64 u64: U64, serialize_u128 u128: U128, serialize_i8 i8: I8, serialize_i16 i16: I16,
        serialize_i32 i32: I32, serialize_i64 i64: I64, serialize_i128 i128: I128,
        serialize_f32 f32: F32, serialize_f64 f64: F64
    );

    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline(always)]
    fn serialize_str(self, _: &str) -> Walked {
        self.then(Step::List { is_text: true })?.serialize_u8(0)
    }

    #[inline(always)]
    fn serialize_char(self, _: char) -> Walked {
        self.serialize_str("")
    }

    #[inline(always)]
    fn collect_str<V: Display + ?Sized>(self, _: &V) -> Walked {
        self.serialize_str("")
    }

    #[inline(always)]
    fn serialize_bytes(self, _: &[u8]) -> Walked {
        self.then(Step::List { is_text: false })?.serialize_u8(0)
    }

    #[inline(always)]
    fn serialize_none(self) -> Walked {
        self.end_with(Step::Option)
    }

    #[inline(always)]
    fn serialize_some<V: Serialize + ?Sized>(self, value: &V) -> Walked {
        value.serialize(self.then(Step::Option)?)
    }

    #[inline(always)]
    fn serialize_unit(self) -> Walked {
        self.end_with(Step::Tuple { len: 0 })
    }

    #[inline(always)]
    fn serialize_unit_struct(self, _: &'static str) -> Walked {
        self.serialize_unit()
    }

    #[inline(always)]
    fn serialize_newtype_struct<V: Serialize + ?Sized>(self, _: &'static str, value: &V) -> Walked {
        value.serialize(self)
    }

    #[inline(always)]
    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Conflict> {
        self.then(Step::List { is_text: false })
    }

    #[inline(always)]
    fn serialize_map(self, len: Option<usize>) -> Result<Self, Conflict> {
        self.serialize_seq(len)
    }

    #[inline(always)]
    fn serialize_tuple(self, len: usize) -> Result<Self, Conflict> {
        self.then(Step::Tuple { len })
    }

    #[inline(always)]
    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Self, Conflict> {
        self.serialize_tuple(len)
    }

    #[inline(always)]
    fn serialize_struct(self, _: &'static str, len: usize) -> Result<Self, Conflict> {
        self.serialize_tuple(len)
    }

    #[inline(always)]
    fn serialize_unit_variant(self, _: &'static str, index: u32, name: &'static str) -> Walked {
        self.then(Step::Variant { index, name })?.serialize_unit()
    }

    #[inline(always)]
    fn serialize_newtype_variant<V: Serialize + ?Sized>(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        value: &V,
    ) -> Walked {
        value.serialize(self.then(Step::Variant { index, name })?)
    }

    #[inline(always)]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Self, Conflict> {
        self.then(Step::Variant { index, name })?
            .serialize_tuple(len)
    }

    #[inline(always)]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        len: usize,
    ) -> Result<Self, Conflict> {
        self.then(Step::Variant { index, name })?
            .serialize_tuple(len)
    }
}

/// Implements one of serde's traits for a compound value, given the methods that take its parts.
macro_rules! compound {
    ($trait:ident { $($methods:item)* }) => {
        impl<T: Tracer> ser::$trait for Walker<'_, T> {
            type Ok = ();
            type Error = Conflict;

            $(#[inline(always)] $methods)*

            #[inline(always)]
            fn end(self) -> Walked {
                Ok(())
            }
        }
    };
}

compound!(SerializeSeq {
    fn serialize_element<V: Serialize + ?Sized>(&mut self, value: &V) -> Walked {
        let place = self.place;
        self.tracer.element(&mut self.memory, |tracer| walk(tracer, place, value))
    }
});
compound!(SerializeMap {
    fn serialize_key<V: Serialize + ?Sized>(&mut self, key: &V) -> Walked {
        self.half_of_pair(0, key)
    }
    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Walked {
        self.half_of_pair(1, value)
    }
    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(&mut self, key: &K, value: &V) -> Walked {
        ser::SerializeSeq::serialize_element(self, &(key, value))
    }
});
compound!(SerializeTuple {
    fn serialize_element<V: Serialize + ?Sized>(&mut self, value: &V) -> Walked {
        self.field("", value)
    }
});
compound!(SerializeTupleStruct {
    fn serialize_field<V: Serialize + ?Sized>(&mut self, value: &V) -> Walked {
        self.field("", value)
    }
});
compound!(SerializeTupleVariant {
    fn serialize_field<V: Serialize + ?Sized>(&mut self, value: &V) -> Walked {
        self.field("", value)
    }
});
compound!(SerializeStruct {
    fn serialize_field<V: Serialize + ?Sized>(&mut self, name: &'static str, value: &V) -> Walked {
        self.field(name, value)
    }
});
compound!(SerializeStructVariant {
    fn serialize_field<V: Serialize + ?Sized>(&mut self, name: &'static str, value: &V) -> Walked {
        self.field(name, value)
    }
});
