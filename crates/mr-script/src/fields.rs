//! Lines whose first tab-separated fields are their key.
//!
//! Sorting whole lines sorts by key and then by value, as long as no byte of a key is less than the
//! tab that ends it. So nearly every line is its own sort key, and the others are escaped.

use memchr::memchr_iter;
use xxhash_rust::xxh3::xxh3_64;

use super::{Format, Role};
use mr_job::Span;

/// How many fields are the key, and how many of those choose the reducer.
pub struct Fields {
    pub(super) key: usize,
    pub(super) partition: usize,
}

impl Format for Fields {
    #[inline]
    fn pairs(&self, _: Role, lines: &[u8], _: u32, mut take: impl FnMut(Span<'_, [u8]>, &[u8])) {
        let (is_plain, mut key) = (!has_low_byte(lines), Vec::new());
        for line in mr_job::lines(lines) {
            if is_plain || !has_low_byte(leading(&line, self.key)) {
                take(line, &[]);
                continue;
            }
            key.clear();
            let (fields, rest) = line.split_at(leading(&line, self.key).len());
            for &byte in fields {
                // No line holds a `\n`, which sorts just above the tab.
                key.extend((byte < b'\t').then_some(b'\n').into_iter().chain([byte]));
            }
            key.extend_from_slice(rest);
            take(key[..].into(), &line);
        }
    }

    fn feed(&self) -> mr_job::Feed {
        mr_job::Feed::Blocks
    }

    fn write(&self, _: Role, line: &[u8], out: &mut mr_job::Output) -> mr_job::Result<()> {
        out.row(line)
    }

    fn key<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        leading(key, self.key)
    }

    #[inline]
    fn partition(&self, key: &[u8], reducers: u32) -> u32 {
        (((xxh3_64(leading(key, self.partition)) >> 32) * u64::from(reducers)) >> 32) as u32
    }
}

fn has_low_byte(bytes: &[u8]) -> bool {
    bytes.iter().fold(u8::MAX, |least, &byte| least.min(byte)) < b'\t'
}

/// The first `fields` fields of a line, or all if it has no more.
#[inline]
fn leading(line: &[u8], fields: usize) -> &[u8] {
    &line[..memchr_iter(b'\t', line)
        .nth(fields - 1)
        .unwrap_or(line.len())]
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn pairs_sort_by_fields_and_partition_by_the_first(
            lines in vec("(aaaaaaaaaaaaaa)?[\0\u{8}\t\ta\u{b}]{0,5}", 0..30),
            key in 1..4usize,
            partition in 1..4usize,
        ) {
            let (format, mut pairs) = (Fields { key, partition: partition.min(key) }, Vec::new());
            for line in &lines {
                format.pairs(Role::Mapper, format!("{line}\n").as_bytes(), 99, |key, given| {
                    assert_eq!(if given.is_empty() { &key } else { given }, line.as_bytes());
                    pairs.push((key.to_vec(), line));
                });
            }
            pairs.sort();
            let mut expected: Vec<_> = lines.iter().collect();
            expected.sort_by_key(|line| line.splitn(key + 1, '\t').collect::<Vec<_>>());
            prop_assert_eq!(pairs.iter().map(|(_, line)| *line).collect::<Vec<_>>(), expected);

            let mut reducers = std::collections::HashMap::new();
            for (key, line) in &pairs {
                let fields: Vec<_> = line.split('\t').take(format.partition).collect();
                let reducer = format.partition(key, 99);
                prop_assert_eq!(*reducers.entry(fields).or_insert(reducer), reducer);
            }
        }
    }
}
