//! Walks through sorted records, a group at a time.

use crate::context::Stopped;
use crate::record::Record;

/// Records in key order, many at a time.
pub trait Blocks: Send {
    /// Replaces `block` with the next records. It is left empty at the end.
    fn fill(&mut self, block: &mut Vec<u8>) -> Result<(), Stopped>;
}

/// Which records make a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// Neighbours that share a key.
    ByKey,
    /// Each record alone, as in a job without reducers.
    OneByOne,
}

/// A place in some [`Blocks`].
#[derive(Default)]
pub struct Cursor {
    block: Vec<u8>,
    at: usize,
    /// How many values of the current group were passed.
    taken: u64,
    /// Whether the current group may have more.
    open: bool,
    /// Whether each record is a group of its own.
    one_by_one: bool,
}

impl Cursor {
    /// The place before the first record.
    pub fn new(grouping: Grouping) -> Self {
        Self {
            one_by_one: grouping == Grouping::OneByOne,
            ..Self::default()
        }
    }

    /// The next record, which is not passed.
    #[inline(always)]
    pub fn peek(&mut self, blocks: &mut dyn Blocks) -> Option<Record<'_>> {
        if self.at == self.block.len() {
            self.at = 0;
            blocks
                .fill(&mut self.block)
                .inspect_err(|_| self.block.clear())
                .ok()?;
        }
        Record::parse(&self.block[self.at..])
    }

    /// Passes the next record, whatever its group.
    #[inline(always)]
    pub fn next(&mut self, blocks: &mut dyn Blocks) -> Option<Record<'_>> {
        self.peek(blocks)?;
        let record = Record::parse(&self.block[self.at..])?;
        self.at += record.bytes.len();
        Some(record)
    }

    /// Makes the next record the first of a group.
    #[inline(always)]
    pub fn start_group(&mut self) {
        self.taken = 0;
        self.open = true;
    }

    /// Passes the next record if it belongs to `group`. `group_of` gives the part of a key that its
    /// group shares.
    #[inline(always)]
    pub fn take(
        &mut self,
        blocks: &mut dyn Blocks,
        group: &[u8],
        group_of: impl Fn(&[u8]) -> &[u8],
    ) -> Option<Record<'_>> {
        if !self.open {
            return None;
        }
        let first = self.taken == 0;
        self.open = self
            .peek(blocks)
            .is_some_and(|next| first || same(group_of(&next.key), group));
        let record = Record::parse(&self.block[self.at..]).filter(|_| self.open)?;
        self.at += record.bytes.len();
        self.taken += 1;
        self.open = !self.one_by_one;
        Some(record)
    }

    /// How many records of the current group were passed.
    #[inline(always)]
    pub fn taken(&self) -> u64 {
        self.taken
    }
}

/// Neighbours in sorted order share their starts, so their ends tell them apart soonest.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    (a.len() == b.len()) & (a.last_chunk::<4>() == b.last_chunk::<4>()) && a == b
}
