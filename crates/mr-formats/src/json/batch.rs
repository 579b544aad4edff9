//! Parses lines of JSON into a batch.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use super::keys::{for_each_member, unquote, without_marks};
use crate::error::{NOT_UTF8, invalid};
use crate::lines::lines_with_ends;
use crate::table::{BadLine, Batch, BatchColumn, FieldKind, TextColumnBuilder};

/// Every row has a place for every column, so keys that are really data would fill the memory.
const MAX_COLUMNS: usize = 2000;

/// The keys that are columns.
#[derive(Default)]
pub(super) struct Keys {
    names: Vec<String>,
    indexes: HashMap<String, usize>,
    /// Whether each new key becomes a column, because the job does not say which it uses.
    takes_all: bool,
}

impl Keys {
    pub(super) fn new(names: &[String], takes_all: bool) -> Self {
        let mut keys = Self {
            takes_all,
            ..Self::default()
        };
        for name in names {
            keys.index_of(name);
        }
        keys
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    fn index_of(&mut self, key: &str) -> usize {
        if let Some(&index) = self.indexes.get(key) {
            return index;
        }
        self.indexes.insert(key.to_owned(), self.names.len());
        self.names.push(key.to_owned());
        self.names.len() - 1
    }

    /// Finds the JSON of each column in a line. Of two members with one key, the last counts.
    fn find_values<'a>(
        &mut self,
        line: &'a str,
        values: &mut Vec<Found<'a>>,
    ) -> serde_json::Result<()> {
        values.clear();
        values.resize(self.names.len(), Found::Nothing);
        if !self.takes_all {
            return for_each_member(line, |key, value| {
                for (name, slot) in self.names.iter().zip(values.iter_mut()) {
                    find_in_member(name, key, value, slot);
                }
            });
        }
        // Most lines have their keys in the order of the columns.
        let mut index = 0;
        for_each_member(line, |key, value| {
            if self.names.get(index).is_none_or(|name| name != key) {
                index = self.index_of(key);
                values.resize(self.names.len(), Found::Nothing);
            }
            values[index] = Found::Json(value);
            index += 1;
        })
    }
}

/// What a line has for a column.
#[derive(Clone, Copy)]
enum Found<'a> {
    Nothing,
    Json(&'a str),
    /// Only a key in another case, which may or may not mean this column.
    OtherCase,
}

/// Puts into `slot` what a name such as `agent.os` stands for, if it is this member or within it.
#[inline(always)]
fn find_in_member<'a>(name: &str, key: &str, value: &'a str, slot: &mut Found<'a>) {
    let Some((start, rest)) = name.split_at_checked(key.len()) else {
        return;
    };
    let is_within = rest.starts_with('.') && value.starts_with('{');
    if !rest.is_empty() && !is_within {
        return;
    }
    if start == key && is_within {
        find_in_object(&rest[1..], value, slot);
    } else if start == key {
        *slot = Found::Json(value);
    } else if start.eq_ignore_ascii_case(key) && matches!(slot, Found::Nothing) {
        *slot = Found::OtherCase;
    }
}

#[inline(never)]
fn find_in_object<'a>(name: &str, object: &'a str, slot: &mut Found<'a>) {
    // The line's parser has found the object well formed.
    let _ = for_each_member(object, |key, value| find_in_member(name, key, value, slot));
}

/// The kind and the text of what a name such as `agent.os` stands for within a JSON object.
pub fn nested_field<'a>(object: &'a str, name: &str) -> Option<(FieldKind, Cow<'a, str>)> {
    let mut found = Found::Nothing;
    find_in_object(name, object, &mut found);
    let Found::Json(json) = found else {
        return None;
    };
    // A string with half of a surrogate pair has no text but its JSON.
    let as_written = (FieldKind::Nested, json.into());
    Some(Field::of_json(json).map_or(as_written, |field| (field.kind, field.text)))
}

struct Field<'a> {
    kind: FieldKind,
    text: Cow<'a, str>,
}

impl<'a> Field<'a> {
    #[inline]
    fn of_json(json: &'a str) -> serde_json::Result<Self> {
        let (kind, text) = match json.as_bytes()[0] {
            b'"' => (FieldKind::Text, unquote(json)?),
            b'n' => (FieldKind::Null, "".into()),
            b'{' | b'[' => (FieldKind::Nested, json.into()),
            _ => (FieldKind::Literal, json.into()),
        };
        Ok(Self { kind, text })
    }
}

/// The fields of one line at a time.
#[derive(Default)]
struct LineParser<'a> {
    found: Vec<Found<'a>>,
    fields: Vec<Field<'a>>,
}

impl<'a> LineParser<'a> {
    /// A field for each column, or else why the line is bad.
    #[inline]
    fn parse(&mut self, line: &'a str, keys: &mut Keys) -> Result<&[Field<'a>], String> {
        keys.find_values(line, &mut self.found).map_err(describe)?;
        self.fields.clear();
        for (found, name) in self.found.iter().zip(&keys.names) {
            let json = match found {
                Found::Nothing => "null",
                Found::Json(json) => json,
                Found::OtherCase => return Err(in_other_case(name)),
            };
            self.fields.push(Field::of_json(json).map_err(describe)?);
        }
        Ok(&self.fields)
    }
}

pub(super) fn parse_lines(bytes: &[u8], keys: &mut Keys) -> io::Result<Batch> {
    let mut batch = Batch::default();
    let mut columns = Vec::new();
    let mut parser = LineParser::default();
    for (offset, line) in filled_lines(bytes) {
        let parsed = match line {
            Some(line) => parser.parse(line, keys),
            None => Err(NOT_UTF8.into()),
        };
        if keys.len() > MAX_COLUMNS {
            return Err(invalid(format!(
                "its lines have over {MAX_COLUMNS} different keys; name the columns that the job reads"
            )));
        }
        match parsed {
            Ok(fields) => {
                add_columns(&mut columns, fields.len(), batch.len);
                for (column, field) in columns.iter_mut().zip(fields) {
                    column.push(field.kind, field.text.as_bytes());
                }
                batch.offsets.push(offset);
                batch.len += 1;
            }
            Err(message) => batch.bad_lines.push(BadLine { offset, message }),
        }
    }
    add_columns(&mut columns, keys.len(), batch.len);
    for column in columns {
        let column = Arc::new(column.finish());
        batch.columns.push(BatchColumn::Text(column));
    }
    batch.header = keys.names.as_slice().into();
    Ok(batch)
}

/// Each line that is not blank, with its offset. One that is not UTF-8 is `None`.
fn filled_lines(bytes: &[u8]) -> impl Iterator<Item = (usize, Option<&str>)> {
    // Checking the whole block is much quicker than checking each line.
    let valid = simdutf8::basic::from_utf8(bytes).ok();
    let mut next_offset = 0;
    lines_with_ends(bytes).filter_map(move |(line, end)| {
        let offset = std::mem::replace(&mut next_offset, end);
        let line = match valid {
            Some(text) => Some(&text[offset..offset + line.len()]),
            None => str::from_utf8(line).ok(),
        };
        let line = line.map(without_marks);
        let is_blank = line.is_some_and(|line| line.trim_ascii().is_empty());
        (!is_blank).then_some((offset, line))
    })
}

/// Adds columns that are null in the rows so far, until there are `width`.
#[inline]
fn add_columns(columns: &mut Vec<TextColumnBuilder>, width: usize, rows: usize) {
    while columns.len() < width {
        let mut column = TextColumnBuilder::default();
        while column.len() < rows {
            column.push_null();
        }
        columns.push(column);
    }
}

#[cold]
fn describe(error: serde_json::Error) -> String {
    let cause = error.to_string().replace(" at line 1 column ", " at byte ");
    format!("this line is no JSON object: {cause}; `--skip-bad N` skips such lines")
}

#[cold]
fn in_other_case(name: &str) -> String {
    format!("this line spells the key {name:?} in another case; spell it alike in all lines")
}
