//! Sorts records in memory without moving them.
//!
//! Each record has an entry: a prefix of its key above its place. Sorting the entries as numbers
//! sorts by prefix and keeps the order of arrival. Entries that tie get later bytes of their keys.

use std::ops::Range;

use bytes::Bytes;
use mr_job::Span;
use mr_job::engine::Record;

use super::{BLOCK, Sorted};
use crate::memory::{Pages, prefetch};
use crate::{Error, key};

type Entry = u128;

/// How many entries ahead a record is prefetched.
const AHEAD: usize = 24;

pub(super) struct Sorter {
    chunks: Chunks,
    entries: Pages<Entry>,
    len: usize,
    bytes: usize,
    memory: usize,
    /// How many entries were handed out.
    next: usize,
}

#[derive(Default)]
struct Chunks(Vec<Bytes>);

impl Chunks {
    #[inline(always)]
    fn place(&self, entry: Entry) -> (&[u8], usize) {
        (&self.0[(entry >> 32) as u32 as usize], entry as u32 as usize)
    }

    #[inline(always)]
    fn record(&self, entry: Entry) -> Record<'_> {
        let (chunk, offset) = self.place(entry);
        Record::parse(&chunk[offset..]).expect("it parsed when it was added")
    }

    #[inline(always)]
    fn key(&self, entry: Entry) -> Span<'_, [u8]> {
        self.record(entry).key
    }

    #[inline(always)]
    fn prefetch(&self, entry: Option<&Entry>, lines: usize) {
        if let Some((chunk, offset)) = entry.map(|&entry| self.place(entry)) {
            (0..lines).for_each(|line| prefetch(chunk, offset + 64 * line));
        }
    }
}

impl Sorter {
    pub(super) fn new(memory: usize) -> Self {
        let entries = Pages::zeroed(memory / size_of::<Entry>());
        Self { chunks: Chunks::default(), entries, len: 0, bytes: 0, memory, next: 0 }
    }

    /// Whether `chunk` fits, even if its records are as small as can be. The first always does.
    pub(super) fn has_room(&self, chunk: &[u8]) -> bool {
        let entries = self.len + chunk.len().min(1 << 20) / 2;
        self.len == 0 || self.bytes + chunk.len() + entries * size_of::<Entry>() <= self.memory
    }

    pub(super) fn add(&mut self, chunk: Bytes) -> Result<(), Error> {
        let most = self.len + chunk.len() / 2;
        if most > self.entries.len() {
            let mut larger = Pages::zeroed(most);
            larger[..self.len].copy_from_slice(&self.entries[..self.len]);
            self.entries = larger;
        }
        let (entries, place) = (&mut self.entries[self.len..], (self.chunks.0.len() as u64) << 32);
        let (mut offset, mut count) = (0, 0);
        while offset < chunk.len() {
            let Some(record) = Record::parse(&chunk[offset..]) else { return Err(Error::Damaged) };
            entries[count] = entry(key::prefix(record.key, 0), place | offset as u64);
            (offset, count) = (offset + record.bytes.len(), count + 1);
        }
        self.len += count;
        self.bytes += chunk.len() + size_of::<Bytes>();
        self.chunks.0.push(chunk);
        Ok(())
    }

    pub(super) fn sort(&mut self) {
        let (entries, chunks) = (&mut self.entries[..self.len], &self.chunks);
        entries.sort_unstable();
        // Stretches that are sorted up to a depth, with the ties in them still to settle.
        let mut stack: Vec<(Range<usize>, usize)> = vec![(0..entries.len(), 0)];
        let mut fetched = 0;
        while let Some((rest, depth)) = stack.pop() {
            let Some(tie) = first_tie(entries, rest.clone()) else { continue };
            stack.push((tie.end..rest.end, depth));
            // Ties are often close together, so this also serves the next ones.
            (fetched.max(tie.start)..tie.start + 4 * AHEAD)
                .for_each(|index| chunks.prefetch(entries.get(index), 1));
            fetched = fetched.max(tie.start + 4 * AHEAD);
            let depth = deepen(&mut entries[tie.clone()], chunks, depth + 7);
            stack.push((tie, depth));
        }
    }
}

#[inline(always)]
fn entry(prefix: u64, place: u64) -> Entry {
    Entry::from(prefix) << 64 | Entry::from(place)
}

#[inline(always)]
fn prefix_of(entry: Entry) -> u64 {
    (entry >> 64) as u64
}

/// The first entries in `within` whose prefixes are equal and whose keys may not be.
fn first_tie(entries: &[Entry], within: Range<usize>) -> Option<Range<usize>> {
    let tied = |pair: &[Entry]| (prefix_of(pair[0]) == prefix_of(pair[1])) & key::goes_on(prefix_of(pair[0]));
    let start = within.start + entries[within.clone()].windows(2).position(tied)?;
    let len =
        entries[start..within.end].iter().take_while(|&&entry| prefix_of(entry) == prefix_of(entries[start]));
    Some(start..start + len.count())
}

/// Sorts entries whose keys agree before `depth` by later bytes, and tells where those start.
fn deepen(tie: &mut [Entry], chunks: &Chunks, mut depth: usize) -> usize {
    // Two or three keys mostly differ right away. More may share a long stretch, or be one key.
    if tie.len() > 3 || depth > 21 {
        let model = chunks.key(tie[0]).skip(depth).get();
        let (mut shared, mut are_equal) = (model.len(), true);
        for index in 1..tie.len() {
            chunks.prefetch(tie.get(index + AHEAD), 3);
            let key = chunks.key(tie[index]).skip(depth).get();
            shared = key::shared_len(&model[..shared], key);
            are_equal &= shared == model.len() && shared == key.len();
            if shared < 7 && !are_equal {
                shared = 0;
                break;
            }
        }
        if are_equal {
            tie.iter_mut().for_each(|item| *item = entry(0, *item as u64));
            return depth;
        }
        depth += shared;
    }
    for index in 0..tie.len() {
        chunks.prefetch(tie.get(index + AHEAD), 2);
        tie[index] = entry(key::prefix(chunks.key(tie[index]), depth), tie[index] as u64);
    }
    tie.sort_unstable();
    depth
}

impl Sorted for Sorter {
    fn append_block(&mut self, block: &mut Vec<u8>) -> Result<(), Error> {
        let entries = &self.entries[..self.len];
        let lines = (self.bytes / self.len.max(1) / 64 + 2).min(4);
        while block.len() < BLOCK && self.next < entries.len() {
            self.chunks.prefetch(entries.get(self.next + AHEAD), lines);
            let ((chunk, offset), record) =
                (self.chunks.place(entries[self.next]), self.chunks.record(entries[self.next]));
            Span::new(&chunk[offset..], record.bytes.len()).append_to(block);
            self.next += 1;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mr_job::engine::Records;
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn encode<'a>(pairs: impl Iterator<Item = &'a (Vec<u8>, u8)>) -> Vec<u8> {
        let mut records = Records::default();
        pairs.for_each(|(key, value)| records.push(key[..].into(), value).unwrap());
        records.bytes().to_vec()
    }

    proptest! {
        #[test]
        fn it_agrees_with_a_stable_sort(mut pairs in vec((key::tests::keys(), any::<u8>()), 0..400), memory in 0..9999usize) {
            let mut sorter = Sorter::new(memory);
            pairs.chunks(7).for_each(|chunk| sorter.add(encode(chunk.iter()).into()).unwrap());
            sorter.sort();
            let mut found = Vec::new();
            sorter.append_block(&mut found).unwrap();
            pairs.sort_by(|a, b| a.0.cmp(&b.0));
            prop_assert_eq!(found, encode(pairs.iter()));
        }
    }
}
