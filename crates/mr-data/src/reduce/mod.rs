//! The reduce side: a partition's chunks become one stream of records in key order.
//!
//! Sorting is stable and chunks arrive in map order, so each key's values keep the input's order.

mod merge;
mod sort;

use bytes::Bytes;
use mr_job::engine::{Blocks, Record, Records, Stopped, counter, decode_value};
use mr_job::{Context, Job};

use crate::body::BodyWriter;
use crate::combine::Table;
use crate::{Body, Error, Pool, Scratch, Task};
use merge::Merge;
use sort::Sorter;

/// The size of the blocks that sorted records move in.
pub(crate) const BLOCK: usize = 64 << 10;

/// One partition of every map's output.
pub trait Shuffle {
    /// The next verified chunk: those of the first map in order, then those of the second, and so on.
    fn next_chunk(&mut self) -> Result<Option<Bytes>, Error>;
}

/// Records in key order.
trait Sorted: Send {
    /// Appends about [`BLOCK`] bytes of records, and none at the end.
    fn append_block(&mut self, block: &mut Vec<u8>) -> Result<(), Error>;
}

/// Takes all of `shuffle`, and gives its records in key order.
pub(crate) fn sorted<'a, J: Job>(
    task: &'a Task,
    shuffle: &mut dyn Shuffle,
) -> Result<Box<dyn Blocks + 'a>, Error> {
    let memory = task.context.task().memory / if J::COMBINE.is_some() { 2 } else { 1 };
    let mut runs = Runs {
        task,
        memory,
        sorter: Sorter::new(memory),
        runs: Vec::new(),
        written: 0,
    };
    let mut table = J::COMBINE.map(|_| Table::<J>::new(memory, 0xbe54_66cf_34e9_0c6d));
    while let Some(chunk) = shuffle.next_chunk()? {
        task.context.check()?;
        task.context.advance(chunk.len() as u64);
        match &mut table {
            Some(table) => combine(&chunk, table, &mut runs)?,
            None => runs.add(chunk)?,
        }
    }
    if let Some(mut table) = table {
        drain(&mut table, &mut runs)?;
    }
    Ok(Box::new(Watched(runs.finish()?, &task.context)))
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

fn drain<J: Job>(table: &mut Table<J>, runs: &mut Runs<'_>) -> Result<(), Error> {
    let (mut chunk, mut result) = (Records::default(), Ok(()));
    table.drain(|key, value| {
        if let Err(error) = chunk.push(key, &value) {
            result = Err(error.into());
        }
        if chunk.size() >= BLOCK && result.is_ok() {
            result = runs.add(Bytes::copy_from_slice(chunk.bytes()));
            chunk.clear(BLOCK);
        }
    });
    result.and_then(|()| runs.add(Bytes::copy_from_slice(chunk.bytes())))
}

/// Sorts what fits in memory, and spills a run whenever that is full.
struct Runs<'a> {
    task: &'a Task,
    memory: usize,
    sorter: Sorter,
    runs: Vec<Body>,
    written: usize,
}

impl Runs<'_> {
    fn add(&mut self, chunk: Bytes) -> Result<(), Error> {
        if !self.sorter.has_room(&chunk) {
            self.spill()?;
        }
        self.sorter.add(chunk)
    }

    fn spill(&mut self) -> Result<(), Error> {
        let mut sorter = std::mem::replace(&mut self.sorter, Sorter::new(self.memory));
        sorter.sort();
        let run = self.write(&mut sorter)?;
        self.runs.push(run);
        Ok(())
    }

    fn write(&mut self, records: &mut dyn Sorted) -> Result<Body, Error> {
        self.written += 1;
        self.task.context.count(counter::RUNS, 1);
        let path = self
            .task
            .scratch
            .path
            .with_added_extension(format!("run{}", self.written));
        let (mut run, mut block) = (
            BodyWriter::new(
                &Scratch {
                    path,
                    pool: Pool::new(0),
                },
                1,
            ),
            Vec::new(),
        );
        loop {
            self.task.context.check()?;
            self.task.context.tick();
            block.clear();
            records.append_block(&mut block)?;
            if block.is_empty() {
                return run.finish();
            }
            run.append(0, &block)?;
        }
    }

    fn finish(mut self) -> Result<Box<dyn Sorted>, Error> {
        if self.runs.is_empty() {
            self.sorter.sort();
            return Ok(Box::new(self.sorter));
        }
        self.spill()?;
        // Each run in a merge takes a block of memory and an open file.
        let width = (self.memory / (4 * BLOCK)).clamp(2, 128);
        let mut next = 0;
        while self.runs.len() > width {
            // Only neighbours are merged, which keeps the order of values, and no more than must be.
            next = if next + 1 < self.runs.len() { next } else { 0 };
            let count = width
                .min(self.runs.len() - width + 1)
                .min(self.runs.len() - next);
            let mut merge = Merge::new(self.runs.drain(next..next + count))?;
            let run = self.write(&mut merge)?;
            self.runs.insert(next, run);
            next += 1;
        }
        Ok(Box::new(Merge::new(self.runs)?))
    }
}

/// Sorted records whose reading counts as progress and stops with the attempt.
struct Watched<'a>(Box<dyn Sorted>, &'a Context);

impl Blocks for Watched<'_> {
    fn fill(&mut self, block: &mut Vec<u8>) -> Result<(), Stopped> {
        self.1.check()?;
        self.1.tick();
        block.clear();
        self.0
            .append_block(block)
            .map_err(|error| self.1.fail(error))
    }
}
