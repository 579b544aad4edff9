//! Sorts records in memory without moving them.
//!
//! Each record has an entry: a prefix of its key above its place. Sorting the entries as numbers
//! sorts by prefix and keeps the order of arrival. Entries that tie get later bytes of their keys,
//! but only just before they are handed out, so that a record is loaded into the cache once.

use bytes::Bytes;
use mr_job::Span;
use mr_job::engine::Record;

use super::sorted::{BLOCK, Sorted};
use crate::memory::{Pages, prefetch};
use crate::{Error, key};

/// From the top: [`WIDTH`] bytes of a key, how many it has from there up to one more (4 bits), a
/// section (20 bits), and an offset in that section (16 bits).
type SortEntry = u128;

const WIDTH: usize = 11;
const PLACE_BITS: u32 = 36;
const MAX_SECTIONS: usize = 1 << 20;
/// Every record starts within this many bytes of its section's start.
const SECTION: usize = 1 << 16;
/// How many bytes of each key are compared in one pass, whose work the last key may undo.
const PASS: usize = 256;
/// How many entries ahead a record is prefetched.
const AHEAD: usize = 32;
const CACHE_LINE_BYTES: usize = 64;
const MOST_PREFETCHED_LINES: usize = 4;
const LEAST_RECORD_BYTES: usize = 2;
/// A chunk that could hold more records than this owes its size to one long record.
const MOST_CHUNK_RECORDS: usize = 1 << 19;
/// Room for the records of most partitions. A sorter starts with it if its memory is many times that.
const USUAL_ENTRIES: usize = 2 << 20;
const LARGE_MEMORY_FACTOR: usize = 16;

pub(super) struct Sorter {
    sections: Sections,
    entries: Pages<SortEntry>,
    len: usize,
    bytes: usize,
    memory: usize,
    /// How many entries were handed out, prefetched, and put in their final order.
    next: usize,
    fetched: usize,
    settled: usize,
    /// Where each tie ends that is being settled, and the depth of its entries' prefixes.
    ties: Vec<(usize, usize)>,
}

#[derive(Default)]
struct Sections(Vec<Bytes>);

impl Sections {
    #[inline(always)]
    fn place(&self, entry: SortEntry) -> (&[u8], usize) {
        (
            &self.0[entry as usize / SECTION % MAX_SECTIONS],
            entry as usize % SECTION,
        )
    }

    #[inline(always)]
    fn record(&self, entry: SortEntry) -> Record<'_> {
        let (section, offset) = self.place(entry);
        Record::parse(&section[offset..]).expect("it parsed when it was added")
    }

    #[inline(always)]
    fn key(&self, entry: SortEntry) -> Span<'_, [u8]> {
        self.record(entry).key
    }

    #[inline(always)]
    fn prefetch(&self, entry: Option<&SortEntry>, lines: usize) {
        if let Some((section, offset)) = entry.map(|&entry| self.place(entry)) {
            prefetch(section, offset, lines);
        }
    }
}

impl Sorter {
    pub(super) fn new(memory: usize) -> Self {
        // Only the entries that are written count against `memory`. An earlier task's buffer is
        // resident as a whole, so it will do only if it is a small part of that.
        let most = memory / size_of::<SortEntry>();
        let entries = if most >= LARGE_MEMORY_FACTOR * USUAL_ENTRIES {
            Pages::of_numbers(USUAL_ENTRIES)
        } else {
            Pages::untouched(most)
        };
        Self {
            sections: Sections::default(),
            entries,
            len: 0,
            bytes: 0,
            memory,
            next: 0,
            fetched: 0,
            settled: 0,
            ties: Vec::new(),
        }
    }

    /// Whether `chunk` fits, even if it has as many records as a chunk can. The first always does.
    pub(super) fn has_room(&self, chunk: &[u8]) -> bool {
        let entries = self.len + (chunk.len() / LEAST_RECORD_BYTES).min(MOST_CHUNK_RECORDS);
        let fits = self.bytes + chunk.len() + entries * size_of::<SortEntry>() <= self.memory;
        self.len == 0 || fits && self.sections.0.len() + chunk.len() / SECTION < MAX_SECTIONS
    }

    pub(super) fn add(&mut self, mut chunk: Bytes) -> Result<(), Error> {
        let most = self.len + chunk.len() / LEAST_RECORD_BYTES;
        if most > self.entries.len() {
            let mut larger = Pages::untouched(most.max(self.memory / size_of::<SortEntry>()));
            larger[..self.len].copy_from_slice(&self.entries[..self.len]);
            self.entries = larger;
        }
        while !chunk.is_empty() {
            let entries = &mut self.entries[self.len..];
            let section = self.sections.0.len() * SECTION;
            let mut offset = 0;
            let mut count = 0;
            while offset < chunk.len().min(SECTION) {
                let Some(record) = Record::parse(&chunk[offset..]) else {
                    return Err(Error::Damaged);
                };
                entries[count] = entry(record.key, (section + offset) as SortEntry);
                offset += record.bytes.len();
                count += 1;
            }
            self.len += count;
            self.bytes += offset + size_of::<Bytes>();
            self.sections.0.push(chunk.split_to(offset));
        }
        Ok(())
    }

    pub(super) fn sort(&mut self) {
        self.entries[..self.len].sort_unstable();
    }

    /// Puts at least one more entry in its final order, and stops soon after `AHEAD` more.
    fn settle(&mut self) {
        let entries = &mut self.entries[..self.len];
        let start = self.settled;
        let lines = (self.bytes / self.len / CACHE_LINE_BYTES + 2).min(MOST_PREFETCHED_LINES);
        while self.settled < entries.len().min(start + AHEAD) {
            let at = self.settled;
            let (end, depth) = self.ties.last().copied().unwrap_or((entries.len(), 0));
            let tied = entries[at..end]
                .iter()
                .take_while(|&&entry| are_tied(entries[at], entry))
                .count();
            let until = at + tied.min(AHEAD) + AHEAD;
            for index in self.fetched.max(at)..until {
                self.sections.prefetch(entries.get(index), lines);
            }
            self.fetched = self.fetched.max(until);
            if tied < 2 {
                self.settled += 1;
            } else if let Some(depth) =
                deepen(&mut entries[at..at + tied], &self.sections, depth + WIDTH)
            {
                self.ties.push((at + tied, depth));
            } else {
                self.settled += tied;
            }
            while self.ties.pop_if(|(end, _)| *end == self.settled).is_some() {}
        }
    }
}

/// The entry for the record at the place in the low bits of `place`, with the start of `key`.
#[inline(always)]
fn entry(key: Span<'_, [u8]>, place: SortEntry) -> SortEntry {
    let bytes = key::start(key, WIDTH).swap_bytes();
    bytes | (key.len().min(WIDTH + 1) as SortEntry) << PLACE_BITS | place & ((1 << PLACE_BITS) - 1)
}

/// Whether two entries' prefixes are equal, and their keys go on.
#[inline(always)]
fn are_tied(a: SortEntry, b: SortEntry) -> bool {
    ((a ^ b) >> PLACE_BITS == 0) & ((a >> PLACE_BITS) as usize % 16 > WIDTH)
}

/// Sorts entries whose keys agree before `depth` by later bytes. If that leaves any to settle, it
/// tells where those bytes start.
fn deepen(tie: &mut [SortEntry], sections: &Sections, mut depth: usize) -> Option<usize> {
    // Few keys mostly differ right away. More may share many bytes, or be one key.
    if tie.len() > AHEAD || depth > WIDTH {
        depth = skip_shared(tie, sections, depth)?;
    }
    let mut longest = 0;
    for index in 0..tie.len() {
        sections.prefetch(tie.get(index + AHEAD), 2);
        let rest = sections.key(tie[index]).skip(depth);
        tie[index] = entry(rest, tie[index]);
        longest = longest.max(rest.len());
    }
    tie.sort_unstable();
    (longest > WIDTH).then_some(depth)
}

/// A depth from `depth` on before which all keys agree, unless they are all equal.
fn skip_shared(tie: &[SortEntry], sections: &Sections, mut depth: usize) -> Option<usize> {
    loop {
        let part = |entry| sections.key(entry).skip(depth).take(PASS).get();
        let model = part(tie[0]);
        let mut shared = model.len();
        let mut are_equal = true;
        for index in 1..tie.len() {
            sections.prefetch(tie.get(index + AHEAD), 3);
            let key = part(tie[index]);
            shared = key::shared_len(&model[..shared], key);
            are_equal &= shared == model.len() && shared == key.len();
            if shared < WIDTH && !are_equal {
                return Some(depth);
            }
        }
        depth += shared;
        if shared < PASS {
            return (!are_equal).then_some(depth);
        }
    }
}

impl Sorted for Sorter {
    fn append_block(&mut self, block: &mut Vec<u8>) -> Result<(), Error> {
        while block.len() < BLOCK && self.next < self.len {
            if self.next == self.settled {
                self.settle();
            }
            let entries = &self.entries[..self.settled];
            while block.len() < BLOCK && self.next < entries.len() {
                // The records of a long tie have left the cache again.
                self.sections
                    .prefetch(entries.get(self.next + 2 * AHEAD), 3);
                let (section, offset) = self.sections.place(entries[self.next]);
                let record = self.sections.record(entries[self.next]);
                Span::new(&section[offset..], record.bytes.len()).append_to(block);
                self.next += 1;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mr_job::engine::Records;
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

    fn encode<'a>(pairs: impl Iterator<Item = &'a (Vec<u8>, u8)>) -> Vec<u8> {
        let mut records = Records::default();
        pairs.for_each(|(key, value)| records.push(key[..].into(), value).unwrap());
        records.bytes().to_vec()
    }

    /// Keys that differ around the depths at which the sorter changes its ways.
    fn keys() -> impl Strategy<Value = Vec<u8>> {
        let start = prop_oneof![
            Just(0),
            8..12usize,
            20..23usize,
            Just(265),
            Just(520),
            Just(3000)
        ];
        (start, key::tests::keys()).prop_map(|(start, end)| [vec![1; start], end].concat())
    }

    proptest! {
        #[test]
        fn it_agrees_with_a_stable_sort(
            keys in vec(keys(), 1..60),
            picks in vec(any::<(Index, u8)>(), 0..400),
            (memory, chunk) in (0..9999usize, 1..400usize),
        ) {
            let mut pairs = Vec::from_iter(picks.iter().map(|(key, value)| (key.get(&keys).clone(), *value)));
            let (mut sorter, mut found, mut block) = (Sorter::new(memory), Vec::new(), Vec::new());
            pairs.chunks(chunk).for_each(|chunk| sorter.add(encode(chunk.iter()).into()).unwrap());
            sorter.sort();
            while sorter.append_block(&mut block).is_ok() && !block.is_empty() {
                found.append(&mut block);
            }
            pairs.sort_by(|a, b| a.0.cmp(&b.0));
            prop_assert!(found == encode(pairs.iter()));
        }
    }
}
