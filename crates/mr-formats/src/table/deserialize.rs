//! Reads a row into a serde type, without copying its fields.

use std::borrow::Cow;
use std::fmt::Display;
use std::marker::PhantomData;
use std::num::ParseIntError;

use serde::Deserialize;
use serde::de::value::{BorrowedStrDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};

use super::columns::{FieldsByColumn, QuotedBlank, find_column};
use super::numbers::parse_digits;
use super::row::Row;
use super::values::{FieldKind, Number};
use crate::error::{BadRecord, Fatal};

impl Row<'_> {
    /// The row as a serde type, which may borrow from it. Spaces around the bare fields of CSV and
    /// TSV are dropped. Under a header, a struct's fields go by name, whatever the case; otherwise by position.
    #[inline(always)]
    pub fn parse<'de, T: Deserialize<'de>>(&'de self) -> anyhow::Result<T> {
        loop {
            let mut fields = RowAccess {
                row: self,
                row_type: std::any::type_name::<T>(),
                next: 0,
                is_within_row: false,
            };
            match T::deserialize(&mut fields) {
                Ok(value) => return Ok(value),
                Err(Error(fault)) => match *fault {
                    Fault::UnfitBlank(blank) => self.columns.unfit_blanks.borrow_mut().push(blank),
                    fault => return Err(fields.explain(fault)),
                },
            }
        }
    }
}

const IS_NULL: &str = "it is null or missing; read it into an `Option`";

/// It is one word, so that a field's result fits in registers.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Error(Box<Fault>);

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self(Box::new(fault))
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("missing field `{0}`")]
    Missing(&'static str),
    #[error("it has too few fields")]
    TooShort,
    /// The last field that was taken is at fault.
    #[error("{0}")]
    Field(String),
    /// Some programs quote every field, so `""` is `None` unless its type can hold it. serde shows
    /// that only by failing, and the row is then read again.
    #[error("it is blank")]
    UnfitBlank(QuotedBlank),
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Fault::Field(message.to_string()).into()
    }

    fn missing_field(field: &'static str) -> Self {
        Fault::Missing(field).into()
    }
}

/// A row's fields in turn. A tuple or a struct within a row takes as many as it needs.
struct RowAccess<'de> {
    row: &'de Row<'de>,
    row_type: &'static str,
    next: usize,
    /// Whether the type of the row itself has been entered, so that any other is that of a field.
    is_within_row: bool,
}

type JsonField<'de> = serde_json::Deserializer<serde_json::de::StrRead<'de>>;

impl<'de> RowAccess<'de> {
    fn header(&self) -> Option<&'de [String]> {
        self.row.columns.header
    }

    #[inline]
    fn take_bytes(&mut self) -> Result<&'de [u8], Error> {
        let field = self.row.get(self.next).ok_or(Fault::TooShort)?.get();
        let is_padded = self.pass_field()?;
        Ok(if is_padded { field.trim_ascii() } else { field })
    }

    /// Moves past a field that must not be null, and tells whether spaces around it are padding.
    #[inline]
    fn pass_field(&mut self) -> Result<bool, Error> {
        self.next += 1;
        match self.row.kind(self.next - 1) {
            FieldKind::Null => Err(Error::custom(IS_NULL)),
            // An empty field may stand for empty text, but not in a row that has nothing else.
            FieldKind::Untyped if self.row.is_blank() => Err(Error::custom(IS_NULL)),
            kind => Ok(kind == FieldKind::Untyped),
        }
    }

    /// Takes the field that a list, struct or map is to be read from. There is none for the row
    /// itself, and mostly none in CSV and TSV, of whose fields such a value takes several.
    #[inline(always)]
    fn take_nested(&mut self) -> Result<Option<JsonField<'de>>, Error> {
        let is_within_row = std::mem::replace(&mut self.is_within_row, true);
        if !is_within_row || self.header().is_none() && self.is_delimited() {
            return Ok(None);
        }
        self.take_nested_field()
    }

    fn take_nested_field(&mut self) -> Result<Option<JsonField<'de>>, Error> {
        if self.next >= self.row.width() {
            return Ok(None);
        }
        if self.is_nested() {
            return Ok(Some(serde_json::Deserializer::from_str(self.take_text()?)));
        }
        if self.is_delimited() {
            return Ok(None);
        }
        self.pass_field()?;
        Err(Error::custom("it is no list, struct or map"))
    }

    /// Whether the next field is one of CSV or TSV, whose type is unknown even if it is quoted.
    #[inline]
    fn is_delimited(&self) -> bool {
        self.next < self.row.own_width()
    }

    /// Whether the next field is a list, a struct or a map. CSV and TSV hold those as JSON.
    fn is_nested(&self) -> bool {
        if !self.is_delimited() {
            return self.row.kind(self.next) == FieldKind::Nested;
        }
        self.header().is_some()
            && self.row.get(self.next).is_some_and(|field| {
                matches!(field.first(), Some(b'[' | b'{'))
                    && serde_json::from_slice::<de::IgnoredAny>(&field).is_ok()
            })
    }

    /// Takes the text of a number or a truth value, to which spaces never belong in CSV and TSV.
    #[inline]
    fn take_literal(&mut self) -> Result<&'de str, Error> {
        let is_delimited = self.is_delimited();
        let text = self.take_text()?;
        Ok(if is_delimited {
            text.trim_ascii()
        } else {
            text
        })
    }

    /// Reads a quoted field that holds nothing but spaces into an `Option`.
    #[cold]
    fn visit_quoted_blank<V: Visitor<'de>>(
        &mut self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let column = self.next;
        let blank = QuotedBlank {
            row_type: self.row_type,
            column,
            len,
        };
        if self.row.columns.unfit_blanks.borrow().contains(&blank) {
            self.next += 1;
            return visitor.visit_none();
        }
        visitor
            .visit_some(self)
            .map_err(|_| Fault::UnfitBlank(blank).into())
    }

    #[inline(always)]
    fn take_text(&mut self) -> Result<&'de str, Error> {
        match self.peek_plain() {
            Some(text) => {
                self.next += 1;
                Ok(text)
            }
            None => self.take_any_text(),
        }
    }

    /// The next field, if it is text of CSV or TSV that is neither blank nor padded, as most are.
    #[inline(always)]
    fn peek_plain(&self) -> Option<&'de str> {
        if !self.is_delimited() || !self.row.is_known_utf8() {
            return None;
        }
        let text = self.row.text(self.next).ok()?.get();
        let bytes = text.as_bytes();
        (*bytes.first()? > b' ' && *bytes.last()? > b' ').then_some(text)
    }

    #[inline(never)]
    fn take_any_text(&mut self) -> Result<&'de str, Error> {
        if self.next >= self.row.width() {
            return Err(Fault::TooShort.into());
        }
        let is_padded = self.pass_field()?;
        let text = self.row.text(self.next - 1).map_err(Error::custom)?.get();
        Ok(if is_padded { text.trim_ascii() } else { text })
    }

    /// The next field, if it is a binary integer or a few bare digits.
    #[inline(always)]
    fn peek_integer(&self) -> Option<i64> {
        if let Some(field) = self.row.delimited_field(self.next) {
            let number = parse_digits(field).filter(|_| !field.is_empty());
            return number.map(u64::cast_signed);
        }
        match self.row.number(self.next)? {
            Number::Int(number) => Some(number),
            _ => None,
        }
    }

    #[inline(never)]
    fn take_integer<T>(
        &mut self,
        parse: fn(&str, u32) -> Result<T, ParseIntError>,
    ) -> Result<T, Error> {
        let text = self.take_literal()?;
        let number = match text.strip_prefix("0x") {
            Some(digits) => parse(digits, 16),
            None => parse(text, 10),
        };
        number.map_err(Error::custom)
    }

    /// A number as Rust spells it, with a point for its decimal mark.
    #[inline]
    fn with_point(&self, number: &'de str) -> Result<Cow<'de, str>, Error> {
        if self.row.columns.decimal_mark == b'.' {
            return Ok(number.into());
        }
        if number.contains('.') {
            return Err(Error::custom(format!(
                "{number:?} has a point, and `--decimal` names a comma"
            )));
        }
        Ok(number.replace(',', ".").into())
    }

    #[cold]
    fn explain(&self, error: Fault) -> anyhow::Error {
        let message = match (&error, self.header()) {
            (Fault::Missing(field), Some(header)) => match find_column(header, field) {
                Err(why) => return Fatal(format!("{error}: {why}")).into(),
                Ok(column) if self.row.get(column).is_some() => {
                    format!("column {field:?}: {IS_NULL}")
                }
                Ok(_) => format!("this row has no field for the column {field:?}"),
            },
            (Fault::Field(_), header) if self.next > 0 => {
                match header.and_then(|names| names.get(self.next - 1)) {
                    Some(name) => format!("column {name:?}: {error}"),
                    None => format!("column {}: {error}", self.next),
                }
            }
            _ => error.to_string(),
        };
        BadRecord(message).into()
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty),*) => {$(
        #[inline(always)]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let number = match self.peek_integer().and_then(|number| number.try_into().ok()) {
                Some(number) => {
                    self.next += 1;
                    number
                }
                None => self.take_integer(<$type>::from_str_radix)?,
            };
            visitor.$visit(number)
        }
    )*};
}

macro_rules! floats {
    ($($method:ident $visit:ident $variant:ident),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            if let Some(Number::$variant(number)) = self.row.number(self.next) {
                self.next += 1;
                return visitor.$visit(number);
            }
            let text = self.take_literal()?;
            let number = self.with_point(text)?.parse();
            visitor.$visit(number.map_err(|error| not_a_float(text, error))?)
        }
    )*};
}

#[cold]
fn not_a_float(text: &str, error: std::num::ParseFloatError) -> Error {
    if text.contains(',') {
        return Error::custom(format!(
            "{error}; if its comma is a decimal mark, pass `--decimal ,`"
        ));
    }
    Error::custom(error)
}

impl<'de> Deserializer<'de> for &mut RowAccess<'de> {
    type Error = Error;

    integers!(
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128, deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32, deserialize_i64 visit_i64 i64,
        deserialize_i128 visit_i128 i128
    );
    floats!(deserialize_f32 visit_f32 Float, deserialize_f64 visit_f64 Double);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.row.kind(self.next) {
            FieldKind::Untyped if self.is_within_row && self.row.is_blank() => {
                return self.deserialize_ignored_any(visitor);
            }
            _ if self.is_delimited() => {}
            _ if !self.is_within_row => return self.deserialize_map(visitor),
            FieldKind::Null => return self.deserialize_ignored_any(visitor),
            FieldKind::Text => return self.deserialize_str(visitor),
            FieldKind::Bytes => return self.deserialize_bytes(visitor),
            FieldKind::Nested => {
                let mut json = serde_json::Deserializer::from_str(self.take_text()?);
                return json.deserialize_any(visitor).map_err(Error::custom);
            }
            FieldKind::Literal | FieldKind::Untyped => {}
        }
        let text = self.take_text()?;
        if let Ok(truth) = text.parse() {
            visitor.visit_bool(truth)
        } else if let Ok(number) = text.parse() {
            visitor.visit_u64(number)
        } else if let Ok(number) = text.parse() {
            visitor.visit_i64(number)
        } else if let Some(number) = self
            .with_point(text)
            .ok()
            .and_then(|text| text.parse().ok())
        {
            visitor.visit_f64(number)
        } else {
            visitor.visit_borrowed_str(text)
        }
    }

    /// Spreadsheets write `TRUE`, and Python writes `True`.
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let truth = self.take_literal()?.to_ascii_lowercase().parse();
        visitor.visit_bool(truth.map_err(Error::custom)?)
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.take_text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_bytes(self.take_bytes()?)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let is_null = if self.is_delimited() {
            let blank = self
                .row
                .get(self.next)
                .filter(|field| field.trim().is_empty());
            if let Some(blank) = blank
                && self.row.is_quoted(self.next)
            {
                return self.visit_quoted_blank(blank.len(), visitor);
            }
            blank.is_some()
        } else {
            self.row.kind(self.next) == FieldKind::Null
        };
        if is_null {
            self.next += 1;
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.next += 1;
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    #[inline(always)]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_within_row
            && !self.is_delimited()
            && self.row.kind(self.next) == FieldKind::Bytes
        {
            return visitor.visit_seq(SeqDeserializer::new(self.take_bytes()?.iter().copied()));
        }
        match self.take_nested()? {
            Some(mut json) => json.deserialize_seq(visitor).map_err(Error::custom),
            None => visitor.visit_seq(self),
        }
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_struct("", &[], visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if let Some(mut json) = self.take_nested()? {
            return json.deserialize_map(visitor).map_err(Error::custom);
        }
        let Some(header) = self.header() else {
            return visitor.visit_seq(self);
        };
        visitor.visit_map(NamedFields {
            by_column: self.row.columns.match_fields(names),
            is_struct: !names.is_empty(),
            fields: self,
            header,
        })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.is_nested() {
            let mut json = serde_json::Deserializer::from_str(self.take_text()?);
            return json
                .deserialize_enum(name, variants, visitor)
                .map_err(Error::custom);
        }
        BorrowedStrDeserializer::new(self.take_text()?).deserialize_enum(name, variants, visitor)
    }
}

impl<'de> SeqAccess<'de> for &mut RowAccess<'de> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        if !self.is_delimited() && self.next >= self.row.width() {
            return Ok(None);
        }
        seed.deserialize(&mut **self).map(Some)
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, Error> {
        self.next_element_seed(PhantomData)
    }
}

struct NamedFields<'a, 'de> {
    fields: &'a mut RowAccess<'de>,
    header: &'de [String],
    by_column: FieldsByColumn,
    is_struct: bool,
}

impl NamedFields<'_, '_> {
    /// Whether a column that the struct reads is null.
    #[inline]
    fn is_null(&self, column: usize) -> bool {
        let row = self.fields.row;
        column >= row.own_width()
            && self.by_column[column].is_some()
            && row.kind(column) == FieldKind::Null
    }
}

impl<'de> MapAccess<'de> for NamedFields<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let row = self.fields.row;
        let width = self.header.len().min(row.width());
        // A struct is not told of a null, so that its field is `None` or has its default.
        while self.is_struct && self.fields.next < width && self.is_null(self.fields.next) {
            self.fields.next += 1;
        }
        let column = self.fields.next;
        if column >= width {
            return Ok(None);
        }
        let name = self.by_column[column].unwrap_or(&self.header[column]);
        seed.deserialize(BorrowedStrDeserializer::new(name))
            .map(Some)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(&mut *self.fields)
    }
}
