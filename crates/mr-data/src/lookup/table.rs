//! Records in memory, by their keys.
//!
//! A look-up touches a slot and then a record, and neither is likely to be in the cache. So many are
//! made side by side: all of their slots are prefetched, then all of their records.

use std::collections::HashSet;
use std::hint::select_unpredictable;

use bytes::Bytes;
use mr_job::Span;
use mr_job::engine::{Record, Records};

use crate::key;
use crate::memory::{Pages, prefetch};

/// The keys of a partition share the top bits of the hash that picked it, so the table mixes that again.
const SEED: u64 = 0x3f84_d5b5_b547_0917;
/// There are this many slots for each record, so that most probes end at the first.
const SLOTS_PER_RECORD: usize = 2;
/// Its places have 32 bits, so it is full at this size whatever the memory.
const MAX_BYTES: usize = 2 << 30;
/// How many look-ups are under way at once.
const BATCH: usize = 64;
/// A look-up passes up to this many slots of other keys before its record is prefetched.
const BLIND_STEPS: usize = 3;
/// How many records ahead a slot is prefetched while the table is filled.
const AHEAD: usize = 64;

/// The records of a [`LookupTable`] while they are gathered.
#[derive(Default)]
pub(super) struct TableBuilder {
    chunks: Vec<Bytes>,
    records: usize,
    bytes: usize,
}

/// Records in memory, by their keys. Those of one key keep their order.
pub struct LookupTable {
    chunks: Vec<Bytes>,
    /// The first record of each key, by open addressing.
    slots: Pages<RecordPlace>,
    /// The other records.
    later: Vec<RecordPlace>,
}

#[derive(Clone, Copy)]
struct RecordPlace {
    /// It is 0 only in an empty slot.
    hash: u32,
    chunk: u32,
    offset: u32,
    /// The index in `later` of the key's next record, or one that is out of range.
    next: u32,
}

impl RecordPlace {
    const EMPTY: Self = Self {
        hash: 0,
        chunk: 0,
        offset: 0,
        next: u32::MAX,
    };

    #[inline(always)]
    fn is_empty(self) -> bool {
        self.hash == 0
    }

    /// Whether it holds a key with another hash than this.
    #[inline(always)]
    fn is_of_other(self, hash: u32) -> bool {
        !self.is_empty() & (self.hash != hash)
    }
}

/// A look-up that is under way.
struct Search {
    hash: u32,
    slot: usize,
}

impl TableBuilder {
    /// Adds the records of a chunk.
    pub(super) fn add(&mut self, chunk: Bytes) {
        self.records += Record::all(&chunk).count();
        self.bytes += chunk.len();
        self.chunks.push(chunk);
    }

    /// Adds each key of a chunk once, without a value.
    pub(super) fn add_keys(&mut self, chunk: &[u8]) -> postcard::Result<()> {
        let mut seen = HashSet::new();
        let mut keys = Records::default();
        for record in Record::all(chunk) {
            if seen.insert(record.key.get()) {
                keys.push(record.key, &())?;
            }
        }
        self.add(Bytes::copy_from_slice(keys.bytes()));
        Ok(())
    }

    /// Whether the table would take more than `memory` bytes, or could take no more.
    pub(super) fn exceeds(&self, memory: usize) -> bool {
        // A record whose key is repeated has one more place, in `later`.
        let places = self.records * (SLOTS_PER_RECORD + 1);
        self.bytes + places * size_of::<RecordPlace>() > memory.min(MAX_BYTES)
    }

    pub(super) fn finish(self) -> LookupTable {
        let mut table = LookupTable {
            chunks: self.chunks,
            slots: Pages::filled(self.records * SLOTS_PER_RECORD + 1, || RecordPlace::EMPTY),
            later: Vec::new(),
        };
        // Each record becomes the first of its key, so they are taken from the last to the first.
        let mut places = Vec::new();
        for chunk in (0..table.chunks.len()).rev() {
            let mut offset = 0;
            for record in Record::all(&table.chunks[chunk]) {
                places.push(RecordPlace {
                    hash: hash(record.key),
                    chunk: chunk as u32,
                    offset,
                    next: u32::MAX,
                });
                offset += record.bytes.len() as u32;
            }
            while let Some(place) = places.pop() {
                if let Some(ahead) = places.get(places.len().wrapping_sub(AHEAD)) {
                    prefetch(&table.slots, table.home(ahead.hash), 1);
                }
                table.insert_first(place);
            }
        }
        table
    }
}

impl LookupTable {
    /// The values of a key.
    #[inline]
    pub fn get(&self, key: Span<'_, [u8]>) -> TableMatches<'_> {
        let hash = hash(key);
        self.values(self.home(hash), hash, key)
    }

    /// Calls `visit` with each record of a chunk, and with the values of its key.
    #[inline]
    pub(super) fn look_up_all<E>(
        &self,
        mut chunk: &[u8],
        mut visit: impl FnMut(Record<'_>, TableMatches<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut batch = Vec::with_capacity(BATCH);
        loop {
            self.start_batch(chunk, &mut batch);
            if batch.is_empty() {
                return Ok(());
            }
            for search in &batch {
                let record = Record::parse(chunk).expect("it parsed when its batch started");
                chunk = &chunk[record.bytes.len()..];
                visit(record, self.values(search.slot, search.hash, record.key))?;
            }
        }
    }

    /// Starts to load all that the look-ups of a chunk's first records will touch.
    fn start_batch(&self, chunk: &[u8], batch: &mut Vec<Search>) {
        batch.clear();
        for record in Record::all(chunk).take(BATCH) {
            let hash = hash(record.key);
            let slot = self.home(hash);
            prefetch(&self.slots, slot, 2);
            batch.push(Search { hash, slot });
        }
        // A mispredicted branch would keep the slots from loading side by side, so this has none.
        for search in batch {
            for _ in 0..BLIND_STEPS {
                let is_taken = self.slots[search.slot].is_of_other(search.hash);
                search.slot = select_unpredictable(is_taken, self.after(search.slot), search.slot);
            }
            let place = self.slots[search.slot];
            if let Some(chunk) = self.chunks.get(place.chunk as usize) {
                prefetch(chunk, place.offset as usize, 2);
            }
        }
    }

    /// The values of a key, whose slot is not before this one.
    #[inline(always)]
    fn values(&self, slot: usize, hash: u32, key: Span<'_, [u8]>) -> TableMatches<'_> {
        let (slot, first) = self.find(slot, hash, key);
        TableMatches {
            table: self,
            first,
            next: self.slots[slot].next,
        }
    }

    /// A key's slot and its first value, or the empty slot where it would be.
    #[inline(always)]
    fn find(&self, mut slot: usize, hash: u32, key: Span<'_, [u8]>) -> (usize, Option<&[u8]>) {
        loop {
            slot = self.probe(slot, hash);
            let place = self.slots[slot];
            if place.is_empty() {
                return (slot, None);
            }
            let record = self.record(place);
            if key::are_equal(record.key, key) {
                return (slot, Some(record.value));
            }
            slot = self.after(slot);
        }
    }

    fn insert_first(&mut self, mut place: RecordPlace) {
        let key = self.record(place).key;
        let (slot, _) = self.find(self.home(place.hash), place.hash, key);
        let former = self.slots[slot];
        if !former.is_empty() {
            place.next = self.later.len() as u32;
            self.later.push(former);
        }
        self.slots[slot] = place;
    }

    /// The first slot from this one on that is empty or has this hash.
    #[inline(always)]
    fn probe(&self, mut slot: usize, hash: u32) -> usize {
        while self.slots[slot].is_of_other(hash) {
            slot = self.after(slot);
        }
        slot
    }

    #[inline(always)]
    fn after(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() {
            0
        } else {
            slot + 1
        }
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        (hash as usize * self.slots.len()) >> u32::BITS
    }

    #[inline(always)]
    fn record(&self, place: RecordPlace) -> Record<'_> {
        let bytes = &self.chunks[place.chunk as usize][place.offset as usize..];
        Record::parse(bytes).expect("it parsed when it was added")
    }
}

/// The encoded values of one key.
pub struct TableMatches<'a> {
    table: &'a LookupTable,
    /// The first value, until it is taken.
    first: Option<&'a [u8]>,
    /// The index in `later` of the record after it.
    next: u32,
}

impl<'a> Iterator for TableMatches<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        if let Some(first) = self.first.take() {
            return Some(first);
        }
        let place = *self.table.later.get(self.next as usize)?;
        self.next = place.next;
        Some(self.table.record(place).value)
    }
}

#[inline(always)]
fn hash(key: Span<'_, [u8]>) -> u32 {
    (key::mix(key::stable_hash(key), SEED) as u32).max(1)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::key::tests::keys;

    fn encode(keys: &[Vec<u8>], first_value: usize) -> Bytes {
        let mut records = Records::default();
        for (value, key) in (first_value..).zip(keys) {
            records.push_encoded(key, &value.to_le_bytes()).unwrap();
        }
        Bytes::copy_from_slice(records.bytes())
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn it_agrees_with_a_search_of_every_record(
            held in vec(keys(), 0..200),
            sought in vec(keys(), 0..2 * BATCH + 9),
            chunk_len in 1..90usize,
        ) {
            let mut table = TableBuilder::default();
            for (index, chunk) in held.chunks(chunk_len).enumerate() {
                table.add(encode(chunk, index * chunk_len));
            }
            let mut found = Vec::new();
            let looked_up = table.finish().look_up_all(&encode(&sought, 0), |_, values| {
                let numbers = values.map(|value| usize::from_le_bytes(value.try_into().unwrap()));
                found.push(Vec::from_iter(numbers));
                Ok::<_, ()>(())
            });
            let matches = |key: &Vec<u8>| Vec::from_iter((0..held.len()).filter(|&at| held[at] == *key));
            prop_assert_eq!(looked_up, Ok(()));
            prop_assert_eq!(found, Vec::from_iter(sought.iter().map(matches)));
        }
    }
}
