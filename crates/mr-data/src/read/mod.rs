//! Reading a split: its files decoded and handed to the job in blocks.

mod decode;
mod file;
mod lines;
mod split;

use std::io::{self, Read};

use mr_job::engine::{Block, Dialect, Located, Source, Stopped, counter};
use mr_job::{Context, Feed};
use serde::{Deserialize, Serialize};

pub use file::{MAX_FILE, read_frames};
pub use lines::MAX_LINE;
pub use split::{Piece, Split};

use crate::{Error, Task};
use file::FileReader;

/// The job's input files.
pub trait Open: Send + Sync {
    /// The stored bytes of a file from `start` to its end. Reading will likely stop near `until`.
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Box<dyn Read + Send>>;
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

impl Reading {
    /// Whether `name` is an encoding that can be read.
    pub fn knows_encoding(name: &str) -> bool {
        Self { encoding: Some(name.into()), ..Self::default() }.encoding().is_some()
    }

    /// Whether a file's name says that it is compressed.
    pub fn is_compressed(name: &str) -> bool {
        decode::split_name(name).1.is_some()
    }

    /// Whether cutting a file of this name into several tasks can be of use.
    pub fn can_cut(&self, name: &str, feed: Feed) -> bool {
        !matches!(feed, Feed::Files | Feed::Records)
            && !Self::is_compressed(name)
            && !self.dialect(name, feed).quoted
            && self.encoding().is_none_or(|encoding| encoding == encoding_rs::UTF_8)
    }

    fn encoding(&self) -> Option<&'static encoding_rs::Encoding> {
        encoding_rs::Encoding::for_label_no_replacement(self.encoding.as_ref()?.as_bytes())
    }

    fn dialect(&self, name: &str, feed: Feed) -> Dialect {
        let is_csv = decode::split_name(name).0.ends_with(".csv");
        let delimiter = self.delimiter.unwrap_or(if is_csv { b',' } else { b'\t' });
        Dialect { delimiter, quoted: matches!(feed, Feed::Table { .. }) && (is_csv || delimiter != b'\t') }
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
}

impl<'a> SplitReader<'a> {
    pub(crate) fn new(task: &'a Task, feed: Feed, split: &'a Split, is_sample: bool) -> Self {
        let file = split.0.first().map_or(0, |piece| piece.file as usize);
        Self { task, feed, pieces: split.0.iter(), is_sample, file, reader: None }
    }

    /// The name of the file that is being read.
    pub(crate) fn name(&self) -> &'a str {
        self.task.context.task().files.get(self.file).map_or("no input", |file| &file.name)
    }
}

fn fail(context: &Context, name: &str, error: io::Error) -> Stopped {
    let source = error.downcast().map_or_else(|error| error, |Stored(error)| error);
    context.fail(Error::Input { name: name.to_owned(), source })
}

impl Source for SplitReader<'_> {
    fn next_file(&mut self) -> Result<Option<usize>, Stopped> {
        self.task.context.check()?;
        let buffer = self.reader.take().map(FileReader::into_buffer).unwrap_or_default();
        let Some(&piece) = self.pieces.next() else { return Ok(None) };
        self.file = piece.file as usize;
        let reader = FileReader::open(self.task, piece, self.feed, self.is_sample, buffer);
        self.reader = reader.map_err(|error| fail(&self.task.context, self.name(), error))?;
        Ok(Some(self.file))
    }

    fn next_block(&mut self) -> Result<Option<Block<'_>>, Stopped> {
        let (context, name) = (&self.task.context, self.name());
        context.check()?;
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let block = reader.next_block().map_err(|error| fail(context, name, error))?;
        Ok(block.inspect(|block| {
            context.count(counter::RECORDS_IN, block.records);
            context.count(counter::BYTES_IN, block.bytes.len() as u64);
        }))
    }
}

/// Says where lines are, by counting the line ends before them.
pub(crate) struct LineNumbers<'a> {
    task: &'a Task,
    /// A file, a reader of it, and how many lines that has passed.
    at: Option<(usize, lines::Lines, u64)>,
}

impl<'a> LineNumbers<'a> {
    /// Further into a file than this, counting would take longer than anyone wants to wait.
    const FURTHEST: u64 = 1 << 30;

    pub(crate) fn new(task: &'a Task) -> Self {
        Self { task, at: None }
    }

    /// The error with its file, its line's number and the line. Errors should come in input order.
    pub(crate) fn describe(&mut self, error: &Located) -> [String; 3] {
        let place = error.place;
        let name = &self.task.context.task().files[place.file].name;
        let at = match self.lines_before(place.file, place.offset) {
            Some(before) => format!("{name}, line {}", before + place.lines + 1),
            None => format!("{name}, line {} from byte {}", place.lines + 1, place.offset),
        };
        [at, error.to_string(), error.excerpt.clone()]
    }

    fn lines_before(&mut self, file: usize, offset: u64) -> Option<u64> {
        if offset > Self::FURTHEST {
            return None;
        }
        if !self.at.as_ref().is_some_and(|(at, lines, _)| *at == file && lines.offset <= offset) {
            let text = file::decoded(self.task, file, offset, false).ok()?;
            self.at =
                Some((file, lines::Lines::new(text.stream, text.offset, Dialect::default(), Vec::new()), 0));
        }
        let (_, lines, count) = self.at.as_mut()?;
        while let block @ [_, ..] = lines.next_block(offset).ok()? {
            *count += bytecount::count(block, b'\n') as u64;
        }
        Some(*count)
    }
}
