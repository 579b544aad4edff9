//! What each format implements in order to be read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;

use crate::block::Block;
use crate::csv::Dialect;
use crate::feed::Needs;
use crate::input_set::InputSet;
use crate::options::Reading;
use crate::partition::FolderColumn;
use crate::source::{OpenedFile, StoredFile};
use crate::split::Piece;

/// A way in which files are written.
pub(crate) trait Format: Sync {
    /// Where a large file can be cut into pieces. Unless `may_look`, the answer must come from its
    /// name. A wrong answer only costs time, since [`open`](Self::open) has the last word.
    fn cuts(&self, file: &StoredFile, reading: &Reading, may_look: bool) -> Cuts;

    /// Starts to read one piece of a file.
    ///
    /// If the file turns out to be one that can only be read from its start, then the piece that
    /// starts at 0 is all of it, and any other piece gives `None`.
    fn open(&self, file: OpenedFile, request: &Request<'_>) -> io::Result<Option<Box<dyn Reader>>>;
}

/// One piece of one file that is being read.
pub(crate) trait Reader: Send {
    /// The next whole records, about `limit` bytes of them but at least one.
    fn next_block(&mut self, limit: usize) -> io::Result<Option<Block<'_>>>;

    /// How its lines are written, if they are the rows of a table and start with its header.
    fn header_dialect(&self) -> Option<Dialect> {
        None
    }
}

/// Where a file can be cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cuts {
    /// At any byte, since a reader finds the next record by itself.
    Anywhere,
    /// At any byte, since a reader finds the next of the compressed members that make up the file.
    AtMembers,
    /// Between the records of its text, which can only be decoded from the start.
    OnceDecoded,
    /// It is read by one task.
    Nowhere,
}

/// What is to be read of a file, and how.
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(crate) struct Request<'a> {
    pub(crate) inputs: &'a InputSet,
    /// For each tag, the columns of its first Parquet file, once the task has looked them up.
    pub(crate) first_columns: &'a RefCell<HashMap<String, Vec<String>>>,
    pub(crate) piece: Piece,
    pub(crate) reading: &'a Reading,
    pub(crate) needs: &'a Needs,
    pub(crate) purpose: Purpose,
    /// The task's own memory, for a format whose files choose how much a reader must hold.
    pub(crate) memory: usize,
    /// The columns that are added to those of the file.
    pub(crate) folders: &'a [FolderColumn],
}

impl Request<'_> {
    /// Whether a folder gives this column, so that the file need not have it.
    pub(crate) fn is_in_folder(&self, column: &str) -> bool {
        let column = [column.to_owned()];
        self.folders.iter().any(|folder| folder.is_among(&column))
    }
}

/// Why a piece is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A job takes every record.
    Map,
    /// To learn a table's columns, even if it has no rows.
    Survey,
    /// A few records will do, and they must be quick to find.
    Sample,
    /// The file is being cut, so blocks are its records exactly as they stand in its text.
    Cut,
}
