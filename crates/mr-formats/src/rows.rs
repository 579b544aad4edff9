//! The rows of a block, whatever format they came from.

use anyhow::Result;

use crate::csv::{Grid, Layout, are_bare};
use crate::table::{Batch, Columns, Row};
use crate::write::OutputFormat;

/// How the rows of a [`Block`](crate::Block) are found.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a>(Kind<'a>);

#[derive(Clone, Copy, Debug)]
enum Kind<'a> {
    Delimited(&'a Layout),
    /// The batch has the whole header, and the columns that follow those of the text.
    Extended(&'a Layout, &'a Batch),
    Batch(&'a Batch),
}

impl<'a> Rows<'a> {
    pub(crate) fn delimited(layout: &'a Layout) -> Self {
        Self(Kind::Delimited(layout))
    }

    pub(crate) fn of_batch(batch: &'a Batch) -> Self {
        Self(Kind::Batch(batch))
    }

    /// Delimited rows, each with the constant columns of `more` after its own.
    pub(crate) fn extended(self, more: &'a Batch) -> Self {
        match self.0 {
            Kind::Delimited(layout) => Self(Kind::Extended(layout, more)),
            Kind::Extended(..) | Kind::Batch(_) => self,
        }
    }

    /// The names of the columns, if the file gives them.
    pub fn header(self) -> Option<&'a [String]> {
        match self.0 {
            Kind::Delimited(layout) => layout.header.as_deref(),
            Kind::Extended(_, batch) | Kind::Batch(batch) => Some(batch.header()),
        }
    }

    /// The format that is most like their file's.
    pub(crate) fn format(self) -> OutputFormat {
        match self.0 {
            Kind::Delimited(layout) | Kind::Extended(layout, _) => match layout.delimiter() {
                b'\t' => OutputFormat::Tsv,
                _ => OutputFormat::Csv,
            },
            Kind::Batch(batch) => {
                let has_types = (0..batch.columns.len()).any(|at| batch.column_type(at).is_some());
                if has_types || !self.are_text() {
                    OutputFormat::Parquet
                } else {
                    OutputFormat::Jsonl
                }
            }
        }
    }

    /// The byte that stands before the fraction of a number.
    pub fn decimal_mark(self) -> u8 {
        match self.0 {
            Kind::Delimited(layout) | Kind::Extended(layout, _) => layout.decimal_mark,
            Kind::Batch(_) => b'.',
        }
    }

    /// The delimiter of CSV or TSV, if no field in the block's `bytes` has quotes or padding, or needs
    /// quotes. [`Row::delimited_fields`] then gives [`BareFields`](crate::BareFields).
    pub fn bare_delimiter(self, bytes: &[u8]) -> Option<u8> {
        match self.0 {
            Kind::Delimited(layout) | Kind::Extended(layout, _) => {
                Some(layout.delimiter()).filter(|&delimiter| are_bare(bytes, delimiter))
            }
            Kind::Batch(_) => None,
        }
    }

    /// The block's `bytes` column by column, if they are regular rows of CSV or TSV.
    pub fn grid(self, bytes: &[u8]) -> Option<Grid<'_>> {
        match self.0 {
            Kind::Delimited(layout) => layout.grid(bytes),
            Kind::Extended(..) | Kind::Batch(_) => None,
        }
    }

    /// The rows column by column, if they were read so and none is bad.
    pub fn batch(self) -> Option<&'a Batch> {
        self.any_batch().filter(|batch| batch.bad_lines.is_empty())
    }

    /// The rows column by column, if they were read so. Bad lines are not among them.
    pub fn any_batch(self) -> Option<&'a Batch> {
        match self.0 {
            Kind::Batch(batch) => Some(batch),
            Kind::Delimited(_) | Kind::Extended(..) => None,
        }
    }

    /// Whether the block's bytes are the rows as their file has them. Those of Parquet are not.
    pub fn are_text(self) -> bool {
        match self.0 {
            Kind::Delimited(_) | Kind::Extended(..) => true,
            Kind::Batch(batch) => batch.offsets.len() == batch.len(),
        }
    }

    /// Calls `visit` for each row of the block's `bytes`, with the offset at which
    /// it starts. In place of a row that cannot be read, it gets a [`BadRecord`](crate::BadRecord).
    #[inline]
    pub fn for_each(
        self,
        bytes: &[u8],
        mut visit: impl FnMut(usize, Result<&mut Row<'_>>) -> Result<()>,
    ) -> Result<()> {
        match self.0 {
            Kind::Delimited(layout) => layout.for_each_row(bytes, visit),
            Kind::Extended(layout, more) => for_each_extended(layout, more, bytes, &mut visit),
            Kind::Batch(batch) => batch.for_each_row(visit),
        }
    }
}

type Visit<'v> = dyn FnMut(usize, Result<&mut Row<'_>>) -> Result<()> + 'v;

fn for_each_extended(
    layout: &Layout,
    more: &Batch,
    bytes: &[u8],
    visit: &mut Visit<'_>,
) -> Result<()> {
    let own_width = more.header.len() - more.columns.len();
    let columns = Columns::new(Some(&more.header), layout.decimal_mark).with_batch(more, own_width);
    layout.for_each_row(bytes, |offset, row| match row {
        Ok(row) => visit(offset, Ok(&mut row.extended(&columns))),
        Err(error) => visit(offset, Err(error)),
    })
}
