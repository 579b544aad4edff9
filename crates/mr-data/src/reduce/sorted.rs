//! Records in key order, from memory or from runs.

use crate::Error;

/// The size of the blocks that sorted records move in.
pub(crate) const BLOCK: usize = 64 << 10;

pub(super) trait Sorted: Send {
    /// Appends about [`BLOCK`] bytes of records, and none at the end.
    fn append_block(&mut self, block: &mut Vec<u8>) -> Result<(), Error>;
}
