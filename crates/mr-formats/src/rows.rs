//! The rows of a block, whatever format they came from.

use anyhow::Result;

use crate::csv::Layout;
use crate::table::Row;

/// How the rows of a [`Block`](crate::Block) are found.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a>(Kind<'a>);

#[derive(Clone, Copy, Debug)]
enum Kind<'a> {
    Delimited(&'a Layout),
}

impl<'a> Rows<'a> {
    pub(crate) fn delimited(layout: &'a Layout) -> Self {
        Self(Kind::Delimited(layout))
    }

    /// The names of the columns, if the file gives them.
    pub fn header(self) -> Option<&'a [String]> {
        match self.0 {
            Kind::Delimited(layout) => layout.header.as_deref(),
        }
    }

    /// The byte that stands before the fraction of a number.
    pub fn decimal_mark(self) -> u8 {
        match self.0 {
            Kind::Delimited(layout) => layout.decimal_mark,
        }
    }

    /// Calls `visit` for each row of the block's `bytes` that is not empty, with the offset at which
    /// it starts. In place of a row that cannot be read, it gets a [`BadRecord`](crate::BadRecord).
    #[inline]
    pub fn for_each(
        self,
        bytes: &[u8],
        visit: impl FnMut(usize, Result<&mut Row<'_>>) -> Result<()>,
    ) -> Result<()> {
        match self.0 {
            Kind::Delimited(layout) => layout.for_each_row(bytes, visit),
        }
    }
}
