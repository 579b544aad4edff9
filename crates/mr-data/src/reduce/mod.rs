//! The reading side of a shuffle: a partition's chunks become one stream of records in key order.
//!
//! Sorting is stable and chunks arrive in the order of their tasks, so each key's values keep the
//! input's order.

mod merge;
mod runs;
mod sort;
mod sorted;

use bytes::Bytes;
use mr_core::PartitionSummary;
use mr_job::engine::{Blocks, Grouping, Record, Records, Stopped, decode_value};
use mr_job::{Context, Groups, Job};

pub(crate) use sorted::BLOCK;

use crate::combine::Table;
use crate::shuffle::Chunks;
use crate::{Error, Task};
use runs::Runs;
use sorted::Sorted;

const TABLE_SEED: u64 = 0xbe54_66cf_34e9_0c6d;

/// One partition's keys in order, each with its values.
pub struct SortedPartition<'a, J: Job> {
    /// The keys.
    pub groups: Groups<'a, J>,
    bytes: u64,
}

impl<J: Job> SortedPartition<'_, J> {
    /// Its size, and the heaviest of the keys that have been read.
    pub fn summary(&self) -> PartitionSummary {
        let heaviest = self.groups.heaviest();
        PartitionSummary {
            bytes: self.bytes,
            heaviest_key: heaviest.map(|(key, values)| format!("{key} with {values} values")),
        }
    }
}

impl Task {
    /// Takes all of `chunks`, which hold the pairs of `J`, and combines and sorts them.
    pub fn sort<J: Job>(
        &self,
        mut chunks: Box<dyn Chunks + '_>,
    ) -> Result<SortedPartition<'_, J>, Error> {
        // A combiner's table and the sorter have half of the memory each.
        let users = if J::COMBINE.is_some() { 2 } else { 1 };
        let memory = self.context.task().memory / users;
        let mut runs = Runs::new(self, memory);
        let mut table = J::COMBINE.map(|_| Table::<J>::new(memory, TABLE_SEED));
        let mut bytes = 0;
        while let Some(chunk) = chunks.next_chunk()? {
            self.context.check()?;
            self.context.tick();
            bytes += chunk.records.len() as u64;
            match &mut table {
                Some(table) => combine(&chunk.records, table, &mut runs)?,
                None => runs.add(chunk.records)?,
            }
        }
        if let Some(mut table) = table {
            drain(&mut table, &mut runs)?;
        }
        let blocks = WatchedBlocks {
            sorted: runs.finish()?,
            context: &self.context,
        };
        let groups = Groups::new(Box::new(blocks), Grouping::ByKey, &self.context);
        Ok(SortedPartition { groups, bytes })
    }
}

fn combine<J: Job>(
    mut chunk: &[u8],
    table: &mut Table<J>,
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
fn drain<J: Job>(table: &mut Table<J>, runs: &mut Runs<'_>) -> Result<(), Error> {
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
