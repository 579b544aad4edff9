//! Lines whose first tab-separated fields are their key.
//!
//! Sorting whole lines sorts by key and then by value, as long as no byte of a key is less than the
//! tab that ends it. So without `--sort-by` nearly every line is its own sort key, and the others are
//! escaped.

use std::fmt::Write as _;
use std::io::Write as _;

use mr_job::{Feed, Output, Result, Span, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::format::{LineFormat, Role};
use crate::options::{FieldOrder, StreamOptions};
use crate::sort_key::{self, DecimalText};

/// The format of `mr run stream`.
pub struct TabFields {
    has_header: bool,
    key_fields: usize,
    partition_fields: usize,
    folder_fields: usize,
    sort_by: Vec<FieldOrder>,
}

impl TabFields {
    pub(crate) fn new(options: &StreamOptions) -> Result<Self> {
        let key_fields = options.key_fields.unwrap_or(1);
        let partition_fields = options.partition_fields.unwrap_or(key_fields);
        ensure!(key_fields > 0, "`--key-fields` must be at least 1");
        ensure!(
            (1..=key_fields).contains(&partition_fields),
            "`--partition-fields` must be from 1 to `--key-fields` ({key_fields})"
        );
        Ok(Self {
            has_header: options.header,
            key_fields,
            partition_fields,
            folder_fields: options.folder_fields.unwrap_or(0),
            sort_by: options.sort_by.clone(),
        })
    }

    #[inline]
    fn reducer_of(&self, line: &[u8], reducers: u32) -> u32 {
        let hash = xxh3_64(leading_fields(line, self.partition_fields));
        (((hash >> 32) * u64::from(reducers)) >> 32) as u32
    }

    /// The sort key of a line whose key has a byte below the tab.
    fn append_escaped(&self, line: &[u8], out: &mut Vec<u8>) {
        let (key, rest) = line.split_at(self.key(line).len());
        for &byte in key {
            if byte < b'\t' {
                // No line holds a `\n`, which sorts just above the tab.
                out.push(b'\n');
            }
            out.push(byte);
        }
        out.extend_from_slice(rest);
    }

    /// The sort key under `--sort-by`: the key's fields from left to right, so that a key's lines
    /// stay together, then the value's fields that are named, and then the whole line.
    fn append_ordered(&self, line: &[u8], reducers: u32, out: &mut Vec<u8>) {
        sort_key::append_reducer(self.reducer_of(line, reducers) as u16, out);
        let fields = line.split(|&byte| byte == b'\t');
        let mut key = fields.clone();
        for index in 0..self.key_fields {
            let plain = FieldOrder {
                index,
                is_numeric: false,
                is_reversed: false,
            };
            let order = self.sort_by.iter().find(|order| order.index == index);
            let field = key.next();
            append_field(field, order.unwrap_or(&plain), out);
            if field.is_none() {
                break;
            }
            if order.is_some_and(|order| order.is_numeric) {
                // `1` and `1.0` are different keys, and must not interleave.
                append_field(field, &plain, out);
            }
        }
        for order in &self.sort_by {
            if order.index >= self.key_fields {
                append_field(fields.clone().nth(order.index), order, out);
            }
        }
        out.extend_from_slice(line);
    }
}

impl LineFormat for TabFields {
    fn feed(&self) -> Feed {
        Feed::Piped {
            header: self.has_header,
        }
    }

    #[inline]
    fn pairs(
        &self,
        _: Role,
        lines: &[u8],
        reducers: u32,
        mut take: impl FnMut(Span<'_, [u8]>, &[u8]),
    ) {
        let is_ordered = !self.sort_by.is_empty();
        let all_are_plain = !is_ordered && !has_byte_below_tab(lines);
        let mut sort_key = Vec::new();
        for line in mr_job::lines(lines) {
            if all_are_plain || !is_ordered && !has_byte_below_tab(self.key(&line)) {
                take(line, &[]);
                continue;
            }
            sort_key.clear();
            if !is_ordered {
                self.append_escaped(&line, &mut sort_key);
            } else if !line.is_empty() {
                self.append_ordered(&line, reducers, &mut sort_key);
            }
            take(sort_key[..].into(), &line);
        }
    }

    #[inline]
    fn partition(&self, sort_key: &[u8], reducers: u32) -> u32 {
        // An empty line is always its own sort key, since an empty value stands for the sort key.
        if self.sort_by.is_empty() || sort_key.is_empty() {
            self.reducer_of(sort_key, reducers)
        } else {
            sort_key::reducer(sort_key)
        }
    }

    #[inline]
    fn key<'l>(&self, line: &'l [u8]) -> &'l [u8] {
        leading_fields(line, self.key_fields)
    }

    #[inline]
    fn has_key(&self, line: &[u8], key: &[u8]) -> bool {
        if self.key_fields > 1 {
            return self.key(line) == key;
        }
        matches!(line.get(key.len()), None | Some(b'\t')) && line.starts_with(key)
    }

    fn write_reduced(&self, lines: &[u8], out: &mut Output) -> Result<()> {
        if self.folder_fields == 0 {
            return Ok(out.write_all(lines)?);
        }
        mr_job::lines(lines).try_for_each(|line| write_in_folders(&line, self.folder_fields, out))
    }

    #[inline]
    fn write(&self, _: Role, line: &[u8], out: &mut Output) -> Result<()> {
        if self.folder_fields == 0 {
            return out.row(line);
        }
        write_in_folders(line, self.folder_fields, out)
    }
}

fn has_byte_below_tab(bytes: &[u8]) -> bool {
    // Unlike `any`, this has no early exit, and so is vectorised.
    bytes.iter().fold(u8::MAX, |least, &byte| least.min(byte)) < b'\t'
}

/// The first `count` fields of a line, or all if it has no more.
#[inline(always)]
fn leading_fields(line: &[u8], count: usize) -> &[u8] {
    let mut end = first_field_len(line);
    for _ in 1..count {
        if end == line.len() {
            break;
        }
        end += 1 + first_field_len(&line[end + 1..]);
    }
    &line[..end]
}

/// This looks at eight bytes at a time. Keys are short, so calling `memchr` would cost more than the search.
#[inline(always)]
fn first_field_len(line: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let mut len = 0;
    while let Some(&word) = line[len..].first_chunk() {
        // Tabs become zeros, and the first zero is the first byte whose top bit the subtraction sets.
        let word = u64::from_le_bytes(word) ^ u64::from_le_bytes([b'\t'; 8]);
        let tabs = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if tabs != 0 {
            return len + tabs.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len + line[len..]
        .iter()
        .take_while(|&&byte| byte != b'\t')
        .count()
}

/// In either direction, a missing field sorts first, then numbers, and then other text.
fn append_field(field: Option<&[u8]>, order: &FieldOrder, out: &mut Vec<u8>) {
    const MISSING: u8 = 0;
    const NUMBER: u8 = 1;
    const TEXT: u8 = 2;
    let Some(field) = field else {
        out.push(MISSING);
        return;
    };
    let number = if order.is_numeric {
        DecimalText::parse(field)
    } else {
        None
    };
    out.push(if number.is_some() { NUMBER } else { TEXT });
    let start = out.len();
    match number {
        Some(number) => number.append_to(out),
        None => sort_key::append_text(field, out),
    }
    if order.is_reversed {
        sort_key::reverse(&mut out[start..]);
    }
}

fn write_in_folders(line: &[u8], folder_fields: usize, mut out: &mut Output) -> Result<()> {
    let mut fields = line.splitn(folder_fields.saturating_add(1), |&byte| byte == b'\t');
    for _ in 0..folder_fields {
        let Some(field) = fields.next() else {
            let line = String::from_utf8_lossy(&line[..line.len().min(200)]);
            let message =
                format!("{line:?} has fewer fields than `--folder-fields` ({folder_fields})");
            return Err(mr_job::Fatal(message).into());
        };
        out = out.folder(&folder_name(field))?;
    }
    out.row(fields.next().unwrap_or_default())
}

/// A field as the name of one visible folder. Different fields give different names.
fn folder_name(field: &[u8]) -> String {
    if field.is_empty() {
        return "%".into();
    }
    let mut name = String::new();
    let escape = |name: &mut String, byte: u8| {
        write!(name, "%{byte:02X}").expect("a string takes any text");
    };
    for chunk in field.utf8_chunks() {
        for character in chunk.valid().chars() {
            let would_hide = name.is_empty() && matches!(character, '.' | '_');
            if would_hide || matches!(character, '/' | '%') || character.is_ascii_control() {
                escape(&mut name, character as u8);
            } else {
                name.push(character);
            }
        }
        for &byte in chunk.invalid() {
            escape(&mut name, byte);
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::HashMap;

    use proptest::{collection::vec, prelude::*};

    use super::*;

    /// Each line with its sort key, in the order of those.
    fn sort<'l>(
        format: &TabFields,
        lines: &'l [String],
        reducers: u32,
    ) -> Vec<(Vec<u8>, &'l String)> {
        let mut pairs = Vec::new();
        for line in lines {
            let text = format!("{line}\n");
            format.pairs(Role::Mapper, text.as_bytes(), reducers, |key, given| {
                assert_eq!(if given.is_empty() { &key } else { given }, line.as_bytes());
                pairs.push((key.to_vec(), line));
            });
        }
        pairs.sort();
        pairs
    }

    proptest! {
        #[test]
        fn the_key_is_the_leading_fields(line in "[\u{8}\t\u{b}aaaaé\u{89}]{0,30}", count in 1..4usize) {
            let fields: Vec<_> = line.split('\t').take(count).collect();
            prop_assert_eq!(leading_fields(line.as_bytes(), count).to_vec(), fields.join("\t").into_bytes());
        }

        #[test]
        fn pairs_sort_by_fields_and_partition_by_the_first(
            lines in vec("(aaaaaaaaaaaaaa)?[\0\u{8}\t\ta\u{b}]{0,5}", 0..30),
            key in 1..4usize,
            partition in 1..4usize,
            sort_by in vec(Just("1".parse::<FieldOrder>().unwrap()), 0..2),
        ) {
            let format = TabFields { has_header: false, key_fields: key, partition_fields: partition.min(key), folder_fields: 0, sort_by };
            let mut expected: Vec<_> = lines.iter().collect();
            expected.sort_by_key(|line| line.splitn(key + 1, '\t').collect::<Vec<_>>());
            prop_assert_eq!(sort(&format, &lines, 1).iter().map(|(_, line)| *line).collect::<Vec<_>>(), expected);

            let mut reducers = HashMap::new();
            for (key, line) in sort(&format, &lines, 99) {
                let fields: Vec<_> = line.split('\t').take(format.partition_fields).collect();
                let reducer = format.partition(&key, 99);
                prop_assert_eq!(*reducers.entry(fields).or_insert(reducer), reducer);
            }
        }

        #[test]
        fn named_fields_sort_in_their_own_ways(rows in vec((-20..20i32, "[ab]{0,2}", -20..20i32), 0..30)) {
            let sort_by = ["3nr", "2r", "1n"].map(|text| text.parse().unwrap()).into();
            let format = TabFields { has_header: false, key_fields: 1, partition_fields: 1, folder_fields: 0, sort_by };
            let show = |(a, b, c): &(i32, String, i32)| format!("{a}\t{b}\t{c}");
            let lines: Vec<_> = rows.iter().map(show).collect();
            let mut expected = rows;
            expected.sort_by_key(|(a, b, c)| (*a, Reverse(*c), Reverse(b.clone())));
            let sorted: Vec<_> = sort(&format, &lines, 1).into_iter().map(|(_, line)| line.clone()).collect();
            prop_assert_eq!(sorted, expected.iter().map(show).collect::<Vec<_>>());
        }
    }
}
