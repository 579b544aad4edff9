//! Sorting lines.

use mr_job::{Emit, Feed, Input, Job, Output, Partition, Result, Values, lines};

/// Writes the input's lines in byte order, across the output files in name order.
pub struct Sort;

impl Job for Sort {
    type Key = [u8];
    type Value = ();
    const PARTITION: Partition<Self> = Partition::Range;

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn rejects_records(&self) -> bool {
        false
    }

    fn is_quick(&self) -> bool {
        true
    }

    fn version(&self) -> Option<&str> {
        Some(release!("sort"))
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        lines(input.bytes()).for_each(|line| out.emit(line, ()));
        Ok(())
    }

    fn reduce(&self, line: &[u8], mut copies: Values<'_, Self>, out: &mut Output) -> Result<()> {
        copies.try_for_each(|()| out.row(line))
    }
}
