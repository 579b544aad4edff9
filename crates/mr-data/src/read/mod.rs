//! Reading a split: its files decoded and handed to the job in blocks.

mod ahead;
mod bad_rows;
mod decode;
mod file;
mod lines;
mod split;
mod transcode;

use std::io::{self, Read};

use mr_job::Feed;
use mr_job::engine::{Block, Dialect, Place, Source, Stopped, counter};
use serde::{Deserialize, Serialize};

pub(crate) use ahead::Ahead;
pub(crate) use bad_rows::LineNumbers;
pub use file::read_frames;
pub use split::{Piece, Split};

use crate::{Error, Task};
use bad_rows::SkipList;
use file::FileReader;
use lines::{Lines, Misquoted};

/// The job's input files.
pub trait Open: Send + Sync {
    /// The stored bytes of a file from `start` to its end. Reading will likely stop near `until`.
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Box<dyn Read + Send>>;

    /// Whether opening a file takes a round trip over a network.
    fn is_remote(&self) -> bool {
        false
    }
}

/// What the user said about how the input is written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// The encoding of files that have no byte-order mark, by one of its WHATWG names.
    pub encoding: Option<String>,
    /// The byte between a table's fields, if not the one that the file's name implies.
    pub delimiter: Option<u8>,
    /// How many lines to pass over at the start of each file.
    pub skip_lines: u64,
}

/// Where a file can be cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cuts {
    /// At any byte, since a reader finds the next line by itself.
    Anywhere,
    /// Only where a row starts, since a line end may be within quotes.
    AtRows,
    /// It is read by one task.
    Nowhere,
}

impl Reading {
    /// Whether `name` is an encoding that can be read.
    pub fn knows_encoding(name: &str) -> bool {
        Self {
            encoding: Some(name.into()),
            ..Self::default()
        }
        .encoding()
        .is_some()
    }

    /// Whether a file's name says that it is compressed.
    pub fn is_compressed(name: &str) -> bool {
        decode::split_name(name).1.is_some()
    }

    /// Where a file of this name can be cut into several tasks.
    pub fn cuts(&self, name: &str, feed: Feed) -> Cuts {
        let is_utf8 = self
            .encoding()
            .is_none_or(|encoding| encoding == encoding_rs::UTF_8);
        match matches!(feed, Feed::Files | Feed::Records) || Self::is_compressed(name) || !is_utf8 {
            true => Cuts::Nowhere,
            false if self.dialect(name, feed).quoted => Cuts::AtRows,
            false => Cuts::Anywhere,
        }
    }

    /// Reads a file to move each of `cuts` on to where a row starts. It gives up at a fault, which
    /// is left for the task that gets the rest of the file.
    pub fn move_to_rows(
        &self,
        file: Box<dyn Read + Send>,
        name: &str,
        feed: Feed,
        cuts: &[u64],
    ) -> Vec<u64> {
        let text = decode::decode(file, name, self.encoding())
            .ok()
            .filter(|text| text.is_plain);
        let Some(text) = text else { return Vec::new() };
        let mut rows = Lines::new(
            text.stream,
            text.offset,
            Some(self.dialect(name, feed)),
            Vec::new(),
        );
        let is_past_title = rows.skip_lines(self.skip_lines).is_ok();
        cuts.iter()
            .map_while(|&cut| (is_past_title && rows.skip_rows(cut).is_ok()).then_some(rows.offset))
            .collect()
    }

    fn encoding(&self) -> Option<&'static encoding_rs::Encoding> {
        // Other tools write `latin-1` and `utf_8`.
        let name = self.encoding.as_ref()?;
        let spellings = [
            name.clone(),
            name.replace('_', "-"),
            name.replace(['_', '-'], ""),
        ];
        spellings
            .iter()
            .find_map(|label| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()))
    }

    fn dialect(&self, name: &str, feed: Feed) -> Dialect {
        let is_csv = decode::split_name(name).0.ends_with(".csv");
        let delimiter = self.delimiter.unwrap_or(if is_csv { b',' } else { b'\t' });
        Dialect {
            delimiter,
            quoted: matches!(feed, Feed::Table { .. }) && (is_csv || delimiter != b'\t'),
        }
    }
}

/// An error of the store, marked so that it can pass through a decoder.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Stored(io::Error);

impl From<Stored> for io::Error {
    fn from(error: Stored) -> Self {
        io::Error::new(error.0.kind(), error)
    }
}

/// The [`Source`] of a map task.
pub(crate) struct SplitReader<'a> {
    task: &'a Task,
    feed: Feed,
    pieces: std::slice::Iter<'a, Piece>,
    is_sample: bool,
    file: usize,
    reader: Option<FileReader>,
    skipped: SkipList<'a>,
}

impl<'a> SplitReader<'a> {
    pub(crate) fn new(task: &'a Task, feed: Feed, split: &'a Split, is_sample: bool) -> Self {
        let file = split.0.first().map_or(0, |piece| piece.file as usize);
        Self {
            task,
            feed,
            pieces: split.0.iter(),
            is_sample,
            file,
            reader: None,
            skipped: SkipList::new(task, is_sample),
        }
    }

    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.skipped.finish().map_err(Error::Output)
    }

    /// The name of the file that is being read.
    pub(crate) fn name(&self) -> &'a str {
        self.task
            .context
            .task()
            .files
            .get(self.file)
            .map_or("no input", |file| &file.name)
    }
}

fn fail(task: &Task, file: usize, error: io::Error) -> Stopped {
    let source = error
        .downcast()
        .map_or_else(|error| error, |Stored(error)| error);
    let name = match source.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(&Misquoted { line, .. }) => LineNumbers::new(task).describe(Place {
            file,
            offset: line,
            lines: 0,
        }),
        None => task.context.task().files[file].name.clone(),
    };
    task.context.fail(Error::Input { name, source })
}

impl Source for SplitReader<'_> {
    fn next_file(&mut self) -> Result<Option<usize>, Stopped> {
        self.task.context.check()?;
        let buffer = self
            .reader
            .take()
            .map(FileReader::into_buffer)
            .unwrap_or_default();
        let Some(&piece) = self.pieces.next() else {
            return Ok(None);
        };
        self.file = piece.file as usize;
        let reader = FileReader::open(self.task, piece, self.feed, self.is_sample, buffer);
        self.reader = reader.map_err(|error| fail(self.task, self.file, error))?;
        Ok(Some(self.file))
    }

    fn next_block(&mut self) -> Result<Option<Block<'_>>, Stopped> {
        let context = &self.task.context;
        context.check()?;
        self.skipped
            .update()
            .map_err(|error| context.fail(Error::Output(error)))?;
        let Some(reader) = &mut self.reader else {
            return Ok(None);
        };
        let block = reader
            .next_block()
            .map_err(|error| fail(self.task, self.file, error))?;
        Ok(block.inspect(|block| {
            context.count(counter::RECORDS_IN, block.records);
            context.count(counter::BYTES_IN, block.bytes.len() as u64);
        }))
    }
}
