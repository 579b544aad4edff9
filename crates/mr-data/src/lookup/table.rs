//! Records in memory, by their keys.
//!
//! A look-up touches a slot and then a record, and neither is likely to be in the cache. So many are
//! made side by side: all of their slots are prefetched, then all of their records.

use std::collections::HashSet;
use std::num::NonZeroU32;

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
const BATCH: usize = 32;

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
    slots: Pages<Option<Place>>,
    /// The other records.
    later: Vec<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    hash: NonZeroU32,
    chunk: u32,
    offset: u32,
    /// The index in `later` of the key's next record, or one that is out of range.
    next: u32,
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
        self.bytes + self.records * SLOTS_PER_RECORD * size_of::<Place>() > memory.min(MAX_BYTES)
    }

    pub(super) fn finish(self) -> LookupTable {
        let mut table = LookupTable {
            chunks: self.chunks,
            slots: Pages::filled(self.records * SLOTS_PER_RECORD + 1, || None),
            later: Vec::new(),
        };
        // Each record becomes the first of its key, so they are taken from the last to the first.
        let mut places = Vec::new();
        for chunk in (0..table.chunks.len()).rev() {
            let mut offset = 0;
            for record in Record::all(&table.chunks[chunk]) {
                places.push(Place {
                    hash: hash(record.key),
                    chunk: chunk as u32,
                    offset,
                    next: u32::MAX,
                });
                offset += record.bytes.len() as u32;
            }
            while let Some(place) = places.pop() {
                if let Some(ahead) = places.get(places.len().wrapping_sub(BATCH)) {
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
    pub fn get(&self, key: Span<'_, [u8]>) -> Values<'_> {
        self.values(hash(key), &key)
    }

    /// Calls `visit` with each record of a chunk, and with the values of its key.
    #[inline]
    pub(super) fn look_up_all<E>(
        &self,
        chunk: &[u8],
        mut visit: impl FnMut(Record<'_>, Values<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut records = Record::all(chunk);
        let mut batch = Vec::with_capacity(BATCH);
        loop {
            for record in records.by_ref().take(BATCH) {
                let hash = hash(record.key);
                prefetch(&self.slots, self.home(hash), 1);
                batch.push((hash, record));
            }
            if batch.is_empty() {
                return Ok(());
            }
            for &(hash, _) in &batch {
                if let Some(place) = self.slots[self.probe(hash, |_| true)] {
                    prefetch(&self.chunks[place.chunk as usize], place.offset as usize, 2);
                }
            }
            for (hash, record) in batch.drain(..) {
                visit(record, self.values(hash, &record.key))?;
            }
        }
    }

    #[inline(always)]
    fn values(&self, hash: NonZeroU32, key: &[u8]) -> Values<'_> {
        let slot = self.probe(hash, |place| *self.record(place).key == *key);
        Values {
            table: self,
            next: self.slots[slot],
        }
    }

    fn insert_first(&mut self, mut place: Place) {
        let slot = self.probe(place.hash, |held| {
            *self.record(held).key == *self.record(place).key
        });
        if let Some(former) = self.slots[slot] {
            place.next = self.later.len() as u32;
            self.later.push(former);
        }
        self.slots[slot] = Some(place);
    }

    /// The first slot for this hash that is empty, or that has it and passes `is_same`.
    #[inline(always)]
    fn probe(&self, hash: NonZeroU32, is_same: impl Fn(Place) -> bool) -> usize {
        let mut slot = self.home(hash);
        while self.slots[slot].is_some_and(|place| place.hash != hash || !is_same(place)) {
            slot = if slot + 1 == self.slots.len() {
                0
            } else {
                slot + 1
            };
        }
        slot
    }

    #[inline(always)]
    fn home(&self, hash: NonZeroU32) -> usize {
        (hash.get() as usize * self.slots.len()) >> u32::BITS
    }

    #[inline(always)]
    fn record(&self, place: Place) -> Record<'_> {
        let bytes = &self.chunks[place.chunk as usize][place.offset as usize..];
        Record::parse(bytes).expect("it parsed when it was added")
    }
}

/// The encoded values of one key.
pub struct Values<'a> {
    table: &'a LookupTable,
    next: Option<Place>,
}

impl<'a> Iterator for Values<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let place = self.next?;
        self.next = self.table.later.get(place.next as usize).copied();
        Some(self.table.record(place).value)
    }
}

#[inline(always)]
fn hash(key: Span<'_, [u8]>) -> NonZeroU32 {
    let mixed = key::mix(key::stable_hash(key), SEED) as u32;
    NonZeroU32::new(mixed).unwrap_or(NonZeroU32::MIN)
}
