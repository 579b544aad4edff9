//! Matching a table's header to the names that a job asks for.

use csv::{ByteRecord, DeserializeErrorKind, ErrorKind};
use serde::de::{Deserialize, Deserializer, Error as _, Visitor, value};

use crate::{BadRecord, Error, Fatal};

/// `Unit Price`, `unit_price` and `UNIT-PRICE` are one name.
fn fold(name: &str) -> String {
    let words = name
        .split(|c: char| c.is_whitespace() || c == '_' || c == '-')
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

pub(super) fn find(header: &[String], name: &str) -> Result<usize, String> {
    let exact: Vec<_> = (0..header.len())
        .filter(|&column| header[column] == name)
        .collect();
    let alike: Vec<_> = (0..header.len())
        .filter(|&column| fold(&header[column]) == fold(name))
        .collect();
    match (&exact[..], &alike[..]) {
        ([column], _) | (_, [column]) => Ok(*column),
        (_, []) => Err(format!("no column is named {name:?}: {}", describe(header))),
        (_, [a, b, ..]) => Err(format!(
            "columns {} and {} are both named {name:?}; rename one",
            a + 1,
            b + 1
        )),
    }
}

/// The start of a list of cures, if a row is one field that holds a likely delimiter.
pub(super) fn delimiter_hint(only_field: Option<&[u8]>) -> String {
    let delimiters = [
        (b'\t', "tab"),
        (b';', "';'"),
        (b',', ","),
        (b'|', "'|'"),
        (b' ', "space"),
    ];
    let found = delimiters
        .iter()
        .find(|(byte, _)| only_field.is_some_and(|field| field.contains(byte)));
    found.map_or(String::new(), |(_, name)| {
        format!("`--delimiter {name}`, or ")
    })
}

fn describe(header: &[String]) -> String {
    let hint = delimiter_hint(if let [only] = header {
        Some(only.as_bytes())
    } else {
        None
    });
    let shown: Vec<_> = header
        .iter()
        .take(30)
        .map(|name| &name[..name.floor_char_boundary(200)])
        .collect();
    format!(
        "the header is {shown:?}; pass {hint}`--skip-lines N` if N lines stand above the header"
    )
}

/// The header, with each name that matches a field of `T` spelled as that field.
pub(super) fn spell_as<'de, T: Deserialize<'de>>(header: &[String]) -> ByteRecord {
    let mut fields: &[&str] = &[];
    let _ = T::deserialize(FieldNames(&mut fields));
    let mut names: Vec<&str> = header.iter().map(String::as_str).collect();
    for field in fields {
        if let Ok(column) = find(header, field) {
            names[column] = field;
        }
    }
    names.into()
}

#[cold]
pub(super) fn explain(error: &csv::Error, header: Option<&[String]>) -> Error {
    let ErrorKind::Deserialize { err: error, .. } = error.kind() else {
        return BadRecord(error.to_string()).into();
    };
    let column = error.field().map_or(String::new(), |column| {
        let name = header.and_then(|names| names.get(column as usize));
        name.map_or(format!("column {}: ", column + 1), |name| {
            format!("column {name:?}: ")
        })
    });
    match (error.kind(), header) {
        (DeserializeErrorKind::Message(text), Some(header))
            if text.starts_with("missing field") =>
        {
            Fatal(format!("{text}: {}", describe(header))).into()
        }
        (DeserializeErrorKind::InvalidUtf8(_), _) => {
            BadRecord(format!("{column}{}", super::NOT_UTF8)).into()
        }
        (kind, _) => BadRecord(format!("{column}{kind}")).into(),
    }
}

/// A deserializer that only learns the names of a struct's fields.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, value::Error> {
        Err(value::Error::custom("only names are read"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, value::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
