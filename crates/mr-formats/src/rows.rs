//! The rows of a block, whatever format they came from.

use anyhow::Result;

use crate::csv::{Grid, Layout, are_bare};
use crate::table::{Batch, Columns, Row};
use crate::write::OutputFormat;

/// How the rows of a [`Block`](crate::Block) are found.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a>(RowForm<'a>);

#[derive(Clone, Copy, Debug)]
enum RowForm<'a> {
    Delimited(&'a Layout),
    /// The batch has the whole header, and the columns that follow those of the text.
    Extended(&'a Layout, &'a Batch),
    Batch(&'a Batch),
}

impl<'a> Rows<'a> {
    pub(crate) fn delimited(layout: &'a Layout) -> Self {
        Self(RowForm::Delimited(layout))
    }

    pub(crate) fn of_batch(batch: &'a Batch) -> Self {
        Self(RowForm::Batch(batch))
    }

    /// Delimited rows, each with the constant columns of `more` after its own.
    pub(crate) fn extended(self, more: &'a Batch) -> Self {
        match self.0 {
            RowForm::Delimited(layout) => Self(RowForm::Extended(layout, more)),
            RowForm::Extended(..) | RowForm::Batch(_) => self,
        }
    }

    /// The names of the columns, if the file gives them.
    pub fn header(self) -> Option<&'a [String]> {
        match self.0 {
            RowForm::Delimited(layout) => layout.header.as_deref(),
            RowForm::Extended(_, batch) | RowForm::Batch(batch) => Some(batch.header()),
        }
    }

    /// The format that is most like their file's.
    pub(crate) fn format(self) -> OutputFormat {
        match self.0 {
            RowForm::Delimited(layout) | RowForm::Extended(layout, _) => match layout.delimiter() {
                b'\t' => OutputFormat::Tsv,
                _ => OutputFormat::Csv,
            },
            RowForm::Batch(batch) => {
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
            RowForm::Delimited(layout) | RowForm::Extended(layout, _) => layout.decimal_mark,
            RowForm::Batch(_) => b'.',
        }
    }

    /// The delimiter of CSV or TSV, if no field in the block's `bytes` has quotes or padding, or needs
    /// quotes. [`Row::delimited_fields`] then gives [`BareFields`](crate::BareFields).
    pub fn bare_delimiter(self, bytes: &[u8]) -> Option<u8> {
        match self.0 {
            RowForm::Delimited(layout) | RowForm::Extended(layout, _) => {
                Some(layout.delimiter()).filter(|&delimiter| are_bare(bytes, delimiter))
            }
            RowForm::Batch(_) => None,
        }
    }

    /// The block's `bytes` column by column, if they are regular rows of CSV or TSV.
    pub fn grid(self, bytes: &[u8]) -> Option<Grid<'_>> {
        match self.0 {
            RowForm::Delimited(layout) => layout.grid(bytes),
            RowForm::Extended(..) | RowForm::Batch(_) => None,
        }
    }

    /// The rows column by column, if they were read so and none is bad.
    pub fn batch(self) -> Option<&'a Batch> {
        self.any_batch().filter(|batch| batch.bad_lines.is_empty())
    }

    /// The rows column by column, if they were read so. Bad lines are not among them.
    pub fn any_batch(self) -> Option<&'a Batch> {
        match self.0 {
            RowForm::Batch(batch) => Some(batch),
            RowForm::Delimited(_) | RowForm::Extended(..) => None,
        }
    }

    /// Whether the block's bytes are the rows as their file has them. Those of Parquet are not.
    pub fn are_text(self) -> bool {
        match self.0 {
            RowForm::Delimited(_) | RowForm::Extended(..) => true,
            RowForm::Batch(batch) => batch.offsets.len() == batch.len(),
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
            RowForm::Delimited(layout) => layout.for_each_row(bytes, visit),
            RowForm::Extended(layout, more) => for_each_extended(layout, more, bytes, &mut visit),
            RowForm::Batch(batch) => batch.for_each_row(visit),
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
