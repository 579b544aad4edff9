//! Records in memory, by their keys.

use bytes::Bytes;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use mr_job::engine::{Record, Records};

/// The keys of a partition share the top bits of the hash that picked it, so the table needs another.
const SEED: u64 = 0x3f84_d5b5_b547_0917;
/// What the index takes for each record, with its room to grow.
const BYTES_PER_RECORD: usize = 32;
/// Its places have 32 bits, so it is full at this size whatever the memory.
const MAX_BYTES: usize = 2 << 30;
const NO_RECORD: u32 = u32::MAX;

/// Records in memory, by their keys. Those of one key keep their order.
#[derive(Default)]
pub struct LookupTable {
    chunks: Vec<Bytes>,
    records: Vec<Place>,
    keys: HashTable<Chain>,
    bytes: usize,
}

struct Place {
    chunk: u32,
    offset: u32,
    /// The next record with the same key.
    next: u32,
}

/// The records of one key.
struct Chain {
    hash: u32,
    first: u32,
    last: u32,
}

impl LookupTable {
    /// Adds the records of a chunk.
    pub(super) fn add(&mut self, chunk: Bytes) {
        self.chunks.push(chunk.clone());
        self.bytes += chunk.len();
        let mut offset = 0;
        for record in Record::all(&chunk) {
            let index = self.records.len() as u32;
            self.records.push(Place {
                chunk: self.chunks.len() as u32 - 1,
                offset,
                next: NO_RECORD,
            });
            offset += record.bytes.len() as u32;
            self.bytes += BYTES_PER_RECORD;

            let hash = hash(&record.key);
            let is_same = |chain: &Chain| {
                chain.hash == hash
                    && *record_at(&self.chunks, &self.records[chain.first as usize]).key
                        == *record.key
            };
            match self
                .keys
                .entry(widen(hash), is_same, |chain| widen(chain.hash))
            {
                Entry::Occupied(mut entry) => {
                    let last = std::mem::replace(&mut entry.get_mut().last, index);
                    self.records[last as usize].next = index;
                }
                Entry::Vacant(entry) => {
                    entry.insert(Chain {
                        hash,
                        first: index,
                        last: index,
                    });
                }
            }
        }
    }

    /// Adds the keys of a chunk that it lacks, without their values.
    pub(super) fn add_new_keys(&mut self, chunk: &[u8]) -> postcard::Result<()> {
        let mut new_keys = Records::default();
        for record in Record::all(chunk) {
            if self.get(&record.key).next().is_none() {
                new_keys.push(record.key, &())?;
            }
        }
        self.add(Bytes::copy_from_slice(new_keys.bytes()));
        Ok(())
    }

    /// Whether it takes more than `memory` bytes, or can take no more.
    pub(super) fn exceeds(&self, memory: usize) -> bool {
        self.bytes > memory.min(MAX_BYTES)
    }

    /// The values of a key.
    #[inline]
    pub fn get(&self, key: &[u8]) -> Values<'_> {
        let hash = hash(key);
        let is_same = |chain: &Chain| {
            chain.hash == hash
                && *record_at(&self.chunks, &self.records[chain.first as usize]).key == *key
        };
        let chain = self.keys.find(widen(hash), is_same);
        Values {
            table: self,
            next: chain.map_or(NO_RECORD, |chain| chain.first),
        }
    }
}

/// The encoded values of one key.
pub struct Values<'a> {
    table: &'a LookupTable,
    next: u32,
}

impl<'a> Iterator for Values<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let place = self.table.records.get(self.next as usize)?;
        self.next = place.next;
        Some(record_at(&self.table.chunks, place).value)
    }
}

#[inline]
fn record_at<'a>(chunks: &'a [Bytes], place: &Place) -> Record<'a> {
    let bytes = &chunks[place.chunk as usize][place.offset as usize..];
    Record::parse(bytes).expect("it parsed when it was added")
}

#[inline]
fn hash(key: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64_with_seed(key, SEED) as u32
}

/// The table looks at both ends of a 64-bit hash.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
