//! Parses lines of JSON into a batch.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use memchr::memchr;

use super::keys::{JsonCursor, MemberValue, fault_in, for_each_member, unquote, without_marks};
use super::openings::Openings;
use crate::error::{NOT_UTF8, invalid};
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
    openings: Openings<KeyRole>,
}

/// What is done with the value of a key.
#[derive(Clone, Copy)]
enum KeyRole {
    Unused,
    Column(usize),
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

    /// The role of a key, unless it holds nested fields that are columns, or is a column in another case.
    fn role_of(&mut self, key: &str) -> Option<KeyRole> {
        if self.takes_all {
            return Some(KeyRole::Column(self.index_of(key)));
        }
        let mut role = KeyRole::Unused;
        for (index, name) in self.names.iter().enumerate() {
            if name == key {
                role = KeyRole::Column(index);
            } else if let Some((start, rest)) = name.split_at_checked(key.len())
                && start.eq_ignore_ascii_case(key)
                && (rest.is_empty() || rest.starts_with('.'))
            {
                return None;
            }
        }
        Some(role)
    }

    /// Finds the value of each column in a line, unless that is no object. Of two members with one key,
    /// the last counts.
    #[inline(always)]
    fn find_values<'a>(&mut self, line: Line<'a>, found: &mut Vec<Found<'a>>) -> Option<()> {
        found.clear();
        found.resize(self.names.len(), Found::Nothing);
        let mut cursor = JsonCursor::new(line.text, line.padded);
        for place in 0.. {
            let role = match self.openings.pass(place, &mut cursor) {
                Some(role) => role,
                None => {
                    let start = cursor.at;
                    let Some(key) = cursor.next_key()? else {
                        break;
                    };
                    let Some(role) = self.role_of(&key) else {
                        let json = cursor.json()?;
                        for (name, slot) in self.names.iter().zip(found.iter_mut()) {
                            find_in_member(name, &key, json, slot);
                        }
                        continue;
                    };
                    self.openings
                        .learn(place, &line.padded[start..cursor.at], role);
                    found.resize(self.names.len(), Found::Nothing);
                    role
                }
            };
            let value = cursor.value()?;
            if let KeyRole::Column(index) = role {
                found[index] = Found::Value(value);
            }
        }
        Some(())
    }
}

/// A line, and the same with all that follows it in its block.
#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a str,
    padded: &'a [u8],
}

impl<'a> Line<'a> {
    /// The line in this range of a block, unless it is not UTF-8. `valid` is the block, if all of it is.
    #[inline(always)]
    fn within(block: &'a [u8], valid: Option<&'a str>, range: Range<usize>) -> Option<Self> {
        let end = range.end;
        let text = without_marks(match valid {
            Some(text) => &text[range],
            None => str::from_utf8(&block[range]).ok()?,
        });
        Some(Self {
            text: text.strip_suffix('\r').unwrap_or(text),
            padded: &block[end - text.len()..],
        })
    }
}

/// What a line has for a column.
#[derive(Clone, Copy)]
enum Found<'a> {
    Nothing,
    Value(MemberValue<'a>),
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
        *slot = Found::Value(MemberValue::Json(value));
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
    let Found::Value(MemberValue::Json(json)) = found else {
        return None;
    };
    // A string with half of a surrogate pair has no text but its JSON.
    let as_written = (FieldKind::Nested, json.into());
    Some(JsonField::of_json(json).map_or(as_written, |field| (field.kind, field.text)))
}

struct JsonField<'a> {
    kind: FieldKind,
    text: Cow<'a, str>,
}

impl<'a> JsonField<'a> {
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

/// Adds what a line has to each column, or else tells why the line is bad.
#[inline(always)]
fn add_row(
    found: &[Found<'_>],
    keys: &Keys,
    columns: &mut [TextColumnBuilder],
) -> Result<(), String> {
    for (index, (found, column)) in found.iter().zip(columns).enumerate() {
        match *found {
            Found::Value(MemberValue::Plain(kind, text)) => {
                text.append_to(&mut column.text);
                column.end_value(kind);
            }
            Found::Value(MemberValue::Json(json)) => {
                let field = JsonField::of_json(json).map_err(describe)?;
                column.push(field.kind, field.text.as_bytes());
            }
            Found::Nothing => column.push_null(),
            Found::OtherCase => return Err(in_other_case(&keys.names[index])),
        }
    }
    Ok(())
}

pub(super) fn parse_lines(bytes: &[u8], keys: &mut Keys) -> io::Result<Batch> {
    let mut batch = Batch::default();
    let mut columns = Vec::new();
    let mut found = Vec::new();
    // Checking the whole block is much quicker than checking each line.
    let valid = simdutf8::basic::from_utf8(bytes).ok();
    let mut next_offset = 0;
    while next_offset < bytes.len() {
        let offset = next_offset;
        let end = memchr(b'\n', &bytes[offset..]).map_or(bytes.len(), |len| offset + len);
        next_offset = end + 1;
        let line = Line::within(bytes, valid, offset..end);
        if line.is_some_and(|line| line.text.trim_ascii_start().is_empty()) {
            continue;
        }
        let mut parsed = match line {
            Some(line) => keys
                .find_values(line, &mut found)
                .ok_or_else(|| describe(fault_in(line.text))),
            None => Err(NOT_UTF8.into()),
        };
        if keys.len() > MAX_COLUMNS {
            return Err(invalid(format!(
                "its lines have over {MAX_COLUMNS} different keys; name the columns that the job reads"
            )));
        }
        if parsed.is_ok() {
            add_columns(&mut columns, keys.len(), batch.len);
            parsed = add_row(&found, keys, &mut columns);
        }
        match parsed {
            Ok(()) => {
                batch.offsets.push(offset);
                batch.len += 1;
            }
            Err(message) => {
                for column in &mut columns {
                    column.truncate(batch.len);
                }
                batch.bad_lines.push(BadLine { offset, message });
            }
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

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::json::keys::tests::objects;

    const KEY: &str = r#""(a|A|b|sixteen bytes or more[12]|thirty-two bytes or even more[12])""#;

    /// The kind and the text of each column, or `None` for a bad line.
    type Parsed = Option<Vec<(FieldKind, String)>>;

    fn parse_plainly(line: &str, names: &[String]) -> Parsed {
        let mut found = vec![Found::Nothing; names.len()];
        let parsed = for_each_member(line, |key, json| {
            for (name, slot) in names.iter().zip(&mut found) {
                find_in_member(name, key, json, slot);
            }
        });
        parsed.ok()?;
        let field = |found| match found {
            Found::Nothing => Some((FieldKind::Null, String::new())),
            Found::Value(MemberValue::Json(json)) => {
                let field = JsonField::of_json(json).ok()?;
                Some((field.kind, field.text.into_owned()))
            }
            _ => None,
        };
        found.into_iter().map(field).collect()
    }

    proptest! {
        #[test]
        fn a_line_is_read_alike_after_any_others(lines in vec(objects(KEY), 0..30), end in "\r?\n") {
            let names = ["a", "b.a", "sixteen bytes or more1", "thirty-two bytes or even more1"].map(String::from);
            let text = lines.join(&end);
            let batch = parse_lines(text.as_bytes(), &mut Keys::new(&names, false)).unwrap();
            let mut found = Vec::new();
            let visited = batch.for_each_row(|_, row| {
                let fields = |row: &mut crate::Row<'_>| {
                    let field = |column| (row.kind(column), row.text(column).unwrap().to_string());
                    (0..names.len()).map(field).collect()
                };
                found.push(row.ok().map(fields));
                Ok(())
            });
            prop_assert!(visited.is_ok());
            let filled = lines.iter().filter(|line| !line.trim_ascii().is_empty());
            let expected: Vec<Parsed> = filled.map(|line| parse_plainly(line, &names)).collect();
            prop_assert_eq!(found, expected);
        }
    }
}
