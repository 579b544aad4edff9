//! The heart of a join: for each record of one side, the values that the other has for its key.
//!
//! The side that is looked into is a hash table if it fits in memory. If not, the matches are found
//! on disk and sorted. Either way they come in the same order, so a join's output does not depend on
//! its worker's memory.

mod spill;
mod table;

use mr_job::engine::{Blocks, Cursor, Record};

pub use table::LookupTable;

use crate::{Chunks, Error, Task};
use table::TableBuilder;

/// Gives the chunks of one side of a join, each time from their start.
pub type LookupSide<'a> = &'a dyn Fn() -> Result<Box<dyn Chunks + 'a>, Error>;

/// Which of a record's matches are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Each of them.
    All,
    /// Only whether it has any. Their values may be left out.
    Any,
}

/// The encoded values that match one record, in the order of their side.
pub struct Matches<'a>(Found<'a>);

enum Found<'a> {
    InTable(table::TableMatches<'a>),
    Sorted {
        cursor: &'a mut Cursor,
        blocks: &'a mut dyn Blocks,
        /// The record's position in its side, which is the key of its matches.
        position: spill::Position,
    },
}

impl Matches<'_> {
    /// The next value.
    #[inline(always)]
    pub fn next_value(&mut self) -> Option<&[u8]> {
        match &mut self.0 {
            Found::InTable(values) => values.next(),
            Found::Sorted {
                cursor,
                blocks,
                position,
            } => {
                if *cursor.peek(*blocks)?.key != *position {
                    return None;
                }
                Some(cursor.next(*blocks)?.value)
            }
        }
    }
}

impl Task {
    /// Calls `visit` with each record of `probe` in turn, and with its matches in `build`. It tells the
    /// bytes of `probe`.
    pub fn look_up<E: From<Error>>(
        &self,
        probe: LookupSide<'_>,
        build: LookupSide<'_>,
        wanted: Wanted,
        mut visit: impl FnMut(Record<'_>, &mut Matches<'_>) -> Result<(), E>,
    ) -> Result<u64, E> {
        if let Some(table) = self.load_table(&mut *build()?, wanted, self.context.task().memory)? {
            return self.for_each_chunk(probe()?, |chunk| {
                table.look_up_all(
                    &chunk,
                    #[inline(always)]
                    |record, values| {
                        self.context.tick();
                        self.context.check().map_err(Error::from)?;
                        visit(record, &mut Matches(Found::InTable(values)))
                    },
                )?;
                self.context.advance(chunk.len() as u64);
                Ok(())
            });
        }

        let mut sorted = spill::find_matches(self, probe, build, wanted)?;
        let mut cursor = Cursor::default();
        let mut position: u64 = 0;
        self.for_each_record(probe()?, |record| {
            let mut matches = Matches(Found::Sorted {
                cursor: &mut cursor,
                blocks: &mut *sorted.blocks,
                position: position.to_be_bytes(),
            });
            visit(record, &mut matches)?;
            while matches.next_value().is_some() {}
            position += 1;
            Ok(())
        })
    }

    /// Calls `visit` with each record of some chunks. They count as the task's progress, and it
    /// tells their bytes.
    #[inline]
    pub fn for_each_record<E: From<Error>>(
        &self,
        chunks: Box<dyn Chunks + '_>,
        mut visit: impl FnMut(Record<'_>) -> Result<(), E>,
    ) -> Result<u64, E> {
        self.for_each_chunk(chunks, |chunk| {
            for record in Record::all(&chunk) {
                self.context.tick();
                self.context.check().map_err(Error::from)?;
                visit(record)?;
            }
            self.context.advance(chunk.len() as u64);
            Ok(())
        })
    }

    /// All of some chunks as a table, unless that would take more than `memory` bytes.
    pub fn load_table(
        &self,
        chunks: &mut dyn Chunks,
        wanted: Wanted,
        memory: usize,
    ) -> Result<Option<LookupTable>, Error> {
        let mut table = TableBuilder::default();
        while let Some(chunk) = chunks.next_chunk()? {
            self.context.check()?;
            self.context.tick();
            match wanted {
                Wanted::All => table.add(chunk.records),
                Wanted::Any => table.add_keys(&chunk.records)?,
            }
            if table.exceeds(memory) {
                return Ok(None);
            }
        }
        Ok(Some(table.finish()))
    }
}
