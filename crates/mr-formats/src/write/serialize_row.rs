//! Writes a serde value as a row: a struct or a map by name, a sequence by position, and any other
//! value as its only field.

use std::io;

use serde::Serialize;
use serde::ser::{self, Impossible, Serializer};

use super::row::RowBuilder;
use super::serialize_value::{
    Error, refuse_variants_with_data, take_sequences, variant_with_data, write_value,
};
use crate::table::ColumnType;

impl RowBuilder {
    /// Adds the fields of a struct, a map or a tuple.
    pub fn serialize<T: Serialize + ?Sized>(&mut self, row: &T) -> io::Result<()> {
        let writer = RowWriter {
            row: self,
            column_of_key: 0,
        };
        row.serialize(writer).map_err(|error| error.0)
    }
}

struct RowWriter<'a> {
    row: &'a mut RowBuilder,
    /// The column that the last key of a map named.
    column_of_key: usize,
}

impl RowWriter<'_> {
    #[inline]
    fn fill<T: Serialize + ?Sized>(&mut self, column: usize, value: &T) -> Result<(), Error> {
        self.row.fill(column, |text, column_type| {
            write_value(value, text, column_type)
        })
    }

    #[inline]
    fn push_item<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Error> {
        let column = self.row.next_column();
        self.fill(column, item)
    }

    fn close(self) -> Result<(), Error> {
        Ok(())
    }
}

macro_rules! only_fields {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(mut self, value: $type) -> Result<(), Error> {
            self.push_item(&value)
        }
    )*};
}

impl Serializer for RowWriter<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;

    refuse_variants_with_data!();

    only_fields! {
        serialize_bool(bool), serialize_char(char), serialize_str(&str),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128),
        serialize_f32(f32), serialize_f64(f64)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Error> {
        self.row
            .push(ColumnType::Bytes, |text| text.extend_from_slice(bytes));
        Ok(())
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.row.push_null();
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &str) -> Result<(), Error> {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<(), Error> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }
}

take_sequences!(RowWriter<'_>, ());

impl ser::SerializeMap for RowWriter<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        let mut name = Vec::new();
        write_value(key, &mut name, &mut ColumnType::Unknown)?;
        self.column_of_key = self.row.column_named(&String::from_utf8_lossy(&name))?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.fill(self.column_of_key, value)
    }

    fn end(self) -> Result<(), Error> {
        self.row.pad();
        Ok(())
    }
}

impl ser::SerializeStruct for RowWriter<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        let column = self.row.column_named(name)?;
        self.fill(column, value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Error> {
        ser::SerializeStruct::serialize_field(self, name, &())
    }

    fn end(self) -> Result<(), Error> {
        self.row.pad();
        Ok(())
    }
}
