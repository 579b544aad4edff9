//! JSON Lines as a table: each line is a row, and each key a column.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Arc;

use super::keys::{for_each_member, unquote};
use crate::block::{Block, Content};
use crate::error::{NOT_UTF8, invalid};
use crate::feed::Feed;
use crate::format::{Cuts, Format, Reader, Request};
use crate::lines::{LineEnds, Text, lines_with_ends, text_cuts};
use crate::options::Reading;
use crate::partition::{FolderColumn, folder_columns};
use crate::rows::Rows;
use crate::source::{Codec, OpenedFile, StoredFile};
use crate::table::{
    BadLine, Batch, BatchColumn, FieldKind, TextColumnBuilder, find_named_column, missing_column,
};
use crate::text::BOM;

/// The columns are learned from this much text, and from up to the most while one is missing.
const HEAD_BYTES: usize = 16 << 10;
const MAX_HEAD_BYTES: usize = 4 << 20;
/// Every row has a place for every column, so keys that are really data would fill the memory.
const MAX_COLUMNS: usize = 2000;
/// A block has about this many fields at most, however short its lines are.
const MAX_BLOCK_FIELDS: usize = 1 << 20;
/// How deep the names of nested fields go.
const MAX_DEPTH: usize = 16;

/// Whether a table is JSON Lines, by its name or else by its first line.
pub(crate) fn is_json_lines(name: &str, head: &[u8]) -> bool {
    let name = name.to_lowercase();
    let mut extensions = name
        .rsplit('.')
        .skip(usize::from(Codec::by_name(&name).is_some()));
    match extensions.next() {
        Some("json" | "jsonl" | "ndjson") if name.contains('.') => return true,
        Some("csv" | "tsv") => return false,
        _ => {}
    }
    let text = head.strip_prefix(BOM).unwrap_or(head).trim_ascii_start();
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    // The head may end within the line.
    let is_cut = line.len() == text.len();
    line.starts_with(b"{")
        && serde_json::from_slice::<serde::de::IgnoredAny>(line)
            .map_or_else(|error| is_cut && error.is_eof(), |_| true)
}

pub(crate) struct JsonTable;

impl Format for JsonTable {
    fn cuts(&self, file: &StoredFile, reading: &Reading, may_look: bool) -> Cuts {
        text_cuts(file, reading, may_look)
    }

    fn open(&self, file: OpenedFile, request: &Request<'_>) -> io::Result<Option<Box<dyn Reader>>> {
        if request.needs.columns.is_empty() && request.needs.feed == (Feed::Table { header: false })
        {
            return Err(invalid(
                "it is JSON Lines, whose keys have no fixed order; give the columns by name",
            ));
        }
        let mut folders = folder_columns(&file.name);
        let mut text = Text::open(file, request.reading)?;
        refuse_document(text.peek(HEAD_BYTES)?)?;
        let head_keys = keys_in(text.peek(HEAD_BYTES)?, 0);
        folders.retain(|folder| !folder.is_among(&head_keys));
        let mut keys = Keys {
            takes_all: request.needs.columns.is_empty(),
            ..Keys::default()
        };
        let names = if keys.takes_all {
            let folder_names = folders.iter().map(|folder| folder.name.clone());
            head_keys.into_iter().chain(folder_names).collect()
        } else {
            find_keys(&mut text, request, &folders)?
        };
        for name in names {
            keys.index_of(&name);
        }
        for name in &keys.names {
            let folder = folders.iter().find(|folder| folder.name == *name);
            keys.defaults
                .push(folder.and_then(|folder| folder.value.clone()));
        }
        if !text.enter(request, &LineEnds)? {
            return Ok(None);
        }
        Ok(Some(Box::new(JsonReader {
            text,
            keys,
            batch: Batch::default(),
        })))
    }
}

/// Some lines of a JSON document may be objects, which `--skip-bad` would take for all of its rows.
fn refuse_document(head: &[u8]) -> io::Result<()> {
    let first_line = head.trim_ascii_start().split(|&byte| byte == b'\n').next();
    match first_line.unwrap_or_default().trim_ascii_end() {
        [b'[', ..] | [b'{'] => Err(invalid(
            "it is not JSON Lines, which has one object on each line; convert an array with \
             `jq -c '.[]'`, and indented objects with `jq -c .`",
        )),
        _ => Ok(()),
    }
}

/// The keys that the job's columns stand for, as the file spells them.
fn find_keys(
    text: &mut Text,
    request: &Request<'_>,
    folders: &[FolderColumn],
) -> io::Result<Vec<String>> {
    let folder_names: Vec<String> = folders.iter().map(|folder| folder.name.clone()).collect();
    let mut keys = Vec::new();
    let mut len = HEAD_BYTES;
    let mut seen = keys_in(text.peek(len)?, MAX_DEPTH);
    for name in &request.needs.columns {
        if let Some(index) = find_named_column(&folder_names, name).map_err(invalid)? {
            keys.push(folder_names[index].clone());
            continue;
        }
        let mut found = find_named_column(&seen, name).map_err(invalid)?;
        while found.is_none() && len < MAX_HEAD_BYTES && text.peek(len)?.len() == len {
            len *= 4;
            seen = keys_in(text.peek(len)?, MAX_DEPTH);
            found = find_named_column(&seen, name).map_err(invalid)?;
        }
        match found {
            Some(index) => keys.push(seen[index].clone()),
            None if request.reading.ragged || seen.is_empty() => keys.push(name.clone()),
            None => return Err(invalid(missing_column(&seen, name))),
        }
    }
    Ok(keys)
}

/// The keys of some lines in the order in which they come, and those of nested objects to a depth.
fn keys_in(lines: &[u8], depth: usize) -> Vec<String> {
    let mut known = BTreeSet::new();
    let mut keys = Vec::new();
    for line in String::from_utf8_lossy(lines).lines() {
        visit_keys(without_marks(line), "", depth, &mut |key| {
            if known.insert(key.to_owned()) {
                keys.push(key.to_owned());
            }
        });
    }
    keys
}

fn visit_keys(object: &str, prefix: &str, depth: usize, visit: &mut dyn FnMut(&str)) {
    // A bad line is reported when it is read as a row.
    let _ = for_each_member(object, |key, value| {
        let name = format!("{prefix}{key}");
        visit(&name);
        if depth > 0 && value.starts_with('{') {
            visit_keys(value, &format!("{name}."), depth - 1, visit);
        }
    });
}

/// Where exports were joined, byte-order marks stand before a line.
fn without_marks(line: &str) -> &str {
    line.trim_start_matches('\u{feff}')
}

/// The keys that are columns.
#[derive(Default)]
struct Keys {
    names: Vec<String>,
    indexes: HashMap<String, usize>,
    /// What a column holds where a line lacks its key, if a folder's name gives that.
    defaults: Vec<Option<Vec<u8>>>,
    /// Whether each new key becomes a column, because the job does not say which it uses.
    takes_all: bool,
}

impl Keys {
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
#[inline]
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

fn find_in_object<'a>(name: &str, object: &'a str, slot: &mut Found<'a>) {
    // The line's parser has found the object well formed.
    let _ = for_each_member(object, |key, value| find_in_member(name, key, value, slot));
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

struct JsonReader {
    text: Text,
    keys: Keys,
    batch: Batch,
}

impl Reader for JsonReader {
    fn next_block(&mut self, limit: usize) -> io::Result<Option<Block<'_>>> {
        let limit = limit.min(MAX_BLOCK_FIELDS / self.keys.names.len().max(1) * "{}\n".len());
        let Some(lines) = self.text.next_rows(&LineEnds, limit)? else {
            return Ok(None);
        };
        self.batch = parse_lines(lines.bytes, &mut self.keys)?;
        self.batch.header = self.keys.names.as_slice().into();
        let content = Content::Rows(Rows::of_batch(&self.batch));
        Ok(Some(Block::new(
            lines.bytes,
            content,
            lines.lines,
            lines.position,
        )))
    }
}

/// The batch of some lines, without its header.
fn parse_lines(bytes: &[u8], keys: &mut Keys) -> io::Result<Batch> {
    let mut batch = Batch::default();
    let mut columns: Vec<TextColumnBuilder> = Vec::new();
    let mut values = Vec::new();
    let mut fields = Vec::new();
    let mut next_offset = 0;
    for (line, end) in lines_with_ends(bytes) {
        let offset = std::mem::replace(&mut next_offset, end);
        let Ok(line) = simdutf8::basic::from_utf8(line).map(without_marks) else {
            let message = NOT_UTF8.into();
            batch.bad_lines.push(BadLine { offset, message });
            continue;
        };
        if line.trim_ascii().is_empty() {
            continue;
        }
        fields.clear();
        let parsed = keys.find_values(line, &mut values).map_err(describe).and_then(|()| {
            for (found, name) in values.iter().zip(&keys.names) {
                fields.push(match found {
                    Found::Nothing => None,
                    Found::Json(json) => Some(Field::of_json(json).map_err(describe)?),
                    Found::OtherCase => return Err(format!(
                        "this line spells the key {name:?} in another case; spell it alike in all lines")),
                });
            }
            Ok(())
        });
        if keys.names.len() > MAX_COLUMNS {
            return Err(invalid(format!(
                "its lines have over {MAX_COLUMNS} different keys; name the columns that the job reads"
            )));
        }
        if let Err(message) = parsed {
            batch.bad_lines.push(BadLine { offset, message });
            continue;
        }
        add_columns(&mut columns, fields.len(), batch.len);
        for (index, (column, field)) in columns.iter_mut().zip(&fields).enumerate() {
            match (field, keys.defaults.get(index)) {
                (Some(field), _) => column.push(field.kind, field.text.as_bytes()),
                (None, Some(Some(default))) => column.push(FieldKind::Text, default),
                (None, _) => column.push_null(),
            }
        }
        batch.offsets.push(offset);
        batch.len += 1;
    }
    add_columns(&mut columns, keys.names.len(), batch.len);
    for column in columns {
        batch
            .columns
            .push(BatchColumn::Text(Arc::new(column.finish())));
    }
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
