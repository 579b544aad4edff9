//! What a reader hands out.

use crate::error::Position;
use crate::files::WholeFile;
use crate::records::Frame;
use crate::rows::Rows;

/// Many whole lines, rows or records of one file.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// The data.
    pub bytes: &'a [u8],
    /// What the data is.
    pub content: Content<'a>,
    /// How many lines, typed records or files it holds.
    pub records: u64,
    /// Where it starts.
    pub position: Position,
    /// How many bytes of the split it stands for, to measure progress by.
    pub weight: u64,
    /// Whether it is part of a sample. A map will meet the same records, and report any bad one.
    pub is_sample: bool,
    /// What its bytes have and the file's text has not, in order.
    pub(crate) insertions: &'a [Insertion],
}

/// Text that was added to a block's lines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Insertion {
    /// Where it ends in the block's bytes.
    pub(crate) end: usize,
    /// How many bytes were added up to there.
    pub(crate) total_len: usize,
}

/// What the bytes of a [`Block`] are.
#[derive(Clone, Copy, Debug)]
pub enum Content<'a> {
    /// Lines that end in `\n` or `\r\n`, for [`lines_with_ends`](crate::lines_with_ends).
    Lines,
    /// Lines that end in `\n` alone.
    Text,
    /// Rows of a table.
    Rows(Rows<'a>),
    /// Typed records.
    Records(Frame<'a>),
    /// A whole file.
    File(&'a WholeFile),
}

impl<'a> Block<'a> {
    pub(crate) fn new(
        bytes: &'a [u8],
        content: Content<'a>,
        records: u64,
        position: Position,
    ) -> Self {
        Self {
            bytes,
            content,
            records,
            position,
            weight: 0,
            is_sample: false,
            insertions: &[],
        }
    }

    /// The offset in the file's text of the line that starts at this index of its bytes.
    pub fn offset_of(&self, index: usize) -> u64 {
        let earlier = self.insertions.partition_point(|added| added.end <= index);
        let added = self.insertions[..earlier]
            .last()
            .map_or(0, |last| last.total_len);
        self.position.offset + (index - added) as u64
    }
}
