//! A table's rows, column by column.

use mr_formats::{Batch, Grid};

use super::piece::Input;
use crate::Result;

impl<'a> Input<'a> {
    /// The rows column by column, for [`Feed::Table`](crate::Feed::Table). That is quicker than
    /// [`rows`](Self::rows), which a job must still call where neither this nor [`grid`](Self::grid)
    /// gives them. This gives `None` for CSV and TSV, and for JSON Lines of which one is bad.
    pub fn batch(&self) -> Result<Option<&'a Batch>> {
        Ok(self.table("batch")?.batch())
    }

    /// The same for CSV and TSV. It gives `None` for other formats, and for a piece in which some row is
    /// bad or unusual, as one with a doubled quote is.
    pub fn grid(&self) -> Result<Option<Grid<'a>>> {
        Ok(self.table("grid")?.grid(self.bytes))
    }

    /// Like [`batch`](Self::batch), even if some line is bad. It lacks such lines, so a job must still go through
    /// [`rows`](Self::rows), which reports them.
    pub fn any_batch(&self) -> Result<Option<&'a Batch>> {
        Ok(self.table("any_batch")?.any_batch())
    }
}
