//! The reading side of a shuffle: a partition's chunks become one stream of records in key order.
//!
//! Sorting is stable and chunks arrive in the order of their tasks, so each key's values keep the
//! input's order.

mod merge;
mod runs;
mod sort;
mod sorted;

use bytes::Bytes;
use mr_job::Context;
use mr_job::engine::{Blocks, Record, Records, Stopped, decode_value};

pub(crate) use runs::Runs;
pub(crate) use sorted::BLOCK;

use crate::combine::CombiningTable;
use crate::shuffle::Chunks;
use crate::{Combiner, Error, Task};
use sorted::Sorted;

const TABLE_SEED: u64 = 0xbe54_66cf_34e9_0c6d;

/// One partition's records in the order of their keys.
pub struct SortedPartition<'a> {
    /// The records.
    pub blocks: Box<dyn Blocks + 'a>,
    /// The bytes that were fetched for it.
    pub bytes: u64,
}

impl Task {
    /// Takes all of `chunks`, and sorts their records.
    pub fn sort(&self, chunks: Box<dyn Chunks + '_>) -> Result<SortedPartition<'_>, Error> {
        let mut runs = Runs::new(self, self.context.task().memory);
        let bytes = self.for_each_chunk(chunks, |chunk| runs.add(chunk))?;
        self.finish_sorting(runs, bytes)
    }

    /// The same, but it folds a key's values first. It may still leave several for one key.
    pub fn combine_and_sort<C: Combiner>(
        &self,
        chunks: Box<dyn Chunks + '_>,
        combiner: C,
    ) -> Result<SortedPartition<'_>, Error> {
        if !C::IS_ACTIVE {
            return self.sort(chunks);
        }
        // The table and the sorter have half of the memory each.
        let memory = self.context.task().memory / 2;
        let mut runs = Runs::new(self, memory);
        let mut table = CombiningTable::new(combiner, memory, TABLE_SEED);
        let bytes = self.for_each_chunk(chunks, |chunk| combine(&chunk, &mut table, &mut runs))?;
        drain(&mut table, &mut runs)?;
        drop(table);
        self.finish_sorting(runs, bytes)
    }

    /// Calls `visit` with each chunk's records while the attempt is wanted, and tells their bytes.
    pub fn for_each_chunk<E: From<Error>>(
        &self,
        mut chunks: Box<dyn Chunks + '_>,
        mut visit: impl FnMut(Bytes) -> Result<(), E>,
    ) -> Result<u64, E> {
        let mut bytes = 0;
        while let Some(chunk) = chunks.next_chunk()? {
            self.context.check().map_err(Error::from)?;
            self.context.tick();
            bytes += chunk.records.len() as u64;
            visit(chunk.records)?;
        }
        Ok(bytes)
    }

    pub(crate) fn finish_sorting(
        &self,
        runs: Runs<'_>,
        bytes: u64,
    ) -> Result<SortedPartition<'_>, Error> {
        let blocks = Box::new(WatchedBlocks {
            sorted: runs.finish()?,
            context: &self.context,
        });
        Ok(SortedPartition { blocks, bytes })
    }
}

fn combine<C: Combiner>(
    mut chunk: &[u8],
    table: &mut CombiningTable<C>,
    runs: &mut Runs<'_>,
) -> Result<(), Error> {
    while !chunk.is_empty() {
        let Some(record) = Record::parse(chunk) else {
            return Err(Error::Damaged);
        };
        chunk = &chunk[record.bytes.len()..];
        if table.push(record.key, decode_value(record.value)?) {
            table.settle();
            runs.task.context.tick();
            runs.task.context.check()?;
            if table.is_crowded() && !table.make_room() {
                drain(table, runs)?;
            }
        }
    }
    Ok(())
}

/// Empties the table into the sorter.
fn drain<C: Combiner>(table: &mut CombiningTable<C>, runs: &mut Runs<'_>) -> Result<(), Error> {
    let mut chunk = Records::default();
    let mut result = Ok(());
    table.drain(|key, value| {
        if let Err(error) = chunk.push(key, &value) {
            result = Err(error.into());
        }
        if chunk.size() >= BLOCK && result.is_ok() {
            result = runs.add(Bytes::copy_from_slice(chunk.bytes()));
            chunk.clear(BLOCK);
        }
    });
    result?;
    runs.add(Bytes::copy_from_slice(chunk.bytes()))
}

/// Sorted records that stop with the attempt. A block counts as progress once the job is done with it.
struct WatchedBlocks<'a> {
    sorted: Box<dyn Sorted>,
    context: &'a Context,
}

impl Blocks for WatchedBlocks<'_> {
    fn fill(&mut self, block: &mut Vec<u8>) -> Result<(), Stopped> {
        self.context.check()?;
        self.context.advance(block.len() as u64);
        block.clear();
        self.sorted
            .append_block(block)
            .map_err(|error| self.context.fail(error))
    }
}
