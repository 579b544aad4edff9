//! What `map` reads.

mod columns;
mod dialect;
mod rows;

use serde::Deserialize;

pub use dialect::Dialect;
pub use rows::{Heading, Row};

use crate::context::Stopped;
use crate::error::{Located, Place};
use crate::{BadRecord, Context, Error, Feed, FileInfo, Result, lines};

const NOT_UTF8: &str = "this is not UTF-8; name the file's encoding, as in `--encoding latin1`";

/// Many whole lines, rows or records of one file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block<'a> {
    /// The data.
    pub bytes: &'a [u8],
    /// The file's index among the job's files.
    pub file: usize,
    /// Where the block starts in the file's decoded text.
    pub offset: u64,
    /// How many lines or typed records it holds.
    pub records: u64,
    /// How a table's rows are written.
    pub dialect: Dialect,
    /// What the first rows of a table's file say.
    pub heading: Option<&'a Heading>,
}

/// The files of a split, each in blocks.
pub trait Source: Send {
    /// Moves to the next file, and gives its index among the job's files.
    fn next_file(&mut self) -> Result<Option<usize>, Stopped>;

    /// The next block of the current file.
    fn next_block(&mut self) -> Result<Option<Block<'_>>, Stopped>;
}

/// The input of one map task.
pub struct Inputs<'a> {
    source: &'a mut dyn Source,
    context: &'a Context,
    feed: Feed,
}

impl<'a> Inputs<'a> {
    /// Hands out the blocks of `source` in the pieces that `feed` names.
    #[doc(hidden)]
    pub fn new(source: &'a mut dyn Source, context: &'a Context, feed: Feed) -> Self {
        Self {
            source,
            context,
            feed,
        }
    }

    /// The running attempt.
    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// Calls `map` for each piece of each file.
    #[inline]
    pub fn for_each(&mut self, mut map: impl FnMut(Input<'_>) -> Result<()>) -> Result<()> {
        while self.next_file()?.is_some() {
            self.for_each_in_file(&mut map)?;
        }
        Ok(())
    }

    /// Moves to the task's next file.
    pub fn next_file(&mut self) -> Result<Option<&'a FileInfo>> {
        Ok(self
            .source
            .next_file()?
            .map(|file| &self.context.task().files[file]))
    }

    /// Calls `map` for each piece of the current file.
    #[inline]
    pub fn for_each_in_file(&mut self, mut map: impl FnMut(Input<'_>) -> Result<()>) -> Result<()> {
        while let Some(block) = &self.source.next_block()? {
            let whole = Input {
                bytes: block.bytes,
                block,
                context: self.context,
            };
            // Only a block of one line can be skipped without losing its neighbours.
            let line_end = match self.feed {
                Feed::Lines | Feed::JsonLines => 0,
                Feed::Blocks if self.context.task().skip_bad > 0 => 1,
                _ => {
                    map(whole)?;
                    continue;
                }
            };
            let mut start = 0;
            for len in lines(block.bytes).map(|line| line.len()) {
                let line = &block.bytes[start..][..len + line_end];
                start += len + 1;
                if self.feed != Feed::JsonLines || !line.trim_ascii().is_empty() {
                    map(Input {
                        bytes: line,
                        ..whole
                    })
                    .or_else(|error| whole.blame(line, error))?;
                }
            }
        }
        Ok(())
    }
}

/// One piece of input: what the job's [`Feed`] asks for.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    bytes: &'a [u8],
    block: &'a Block<'a>,
    context: &'a Context,
}

impl<'a> Input<'a> {
    /// The piece as bytes.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The piece as text. If it is not UTF-8, the error names the file and the line.
    #[inline]
    pub fn text(&self) -> Result<&'a str> {
        simdutf8::compat::from_utf8(self.bytes).map_err(|error| {
            let cause = BadRecord(NOT_UTF8.into());
            self.locate(&self.bytes[error.valid_up_to()..], cause.into())
                .into()
        })
    }

    /// The line as JSON, for [`Feed::JsonLines`].
    pub fn json<T: Deserialize<'a>>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.text()?)?)
    }

    /// Calls `map` for each typed record, for [`Feed::Records`]. `T` must have the shape of the
    /// type that was written.
    #[inline]
    pub fn records<T: Deserialize<'a>>(&self, map: impl FnMut(T) -> Result<()>) -> Result<()> {
        crate::typed::each_record(self.bytes, self.block.records, map)
    }

    /// The file that the piece is from.
    #[inline]
    pub fn file(&self) -> &'a FileInfo {
        &self.context.task().files[self.block.file]
    }

    /// That file's index in [`TaskInfo::files`](crate::TaskInfo::files).
    #[inline]
    pub fn file_index(&self) -> usize {
        self.block.file
    }

    /// Ties an error to the line in which `part`, a slice of this piece, starts. A [`BadRecord`]
    /// that `--skip-bad` allows is noted and gives `Ok`.
    #[cold]
    pub fn blame(&self, part: &[u8], error: Error) -> Result<()> {
        let located = error
            .downcast()
            .unwrap_or_else(|error| self.locate(part, error));
        if located.is_bad_record() {
            self.context.skip(located)
        } else {
            Err(located.into())
        }
    }

    #[cold]
    fn locate(&self, part: &[u8], cause: Error) -> Located {
        let Block {
            bytes,
            file,
            offset,
            ..
        } = *self.block;
        let at = part.as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());
        let before = bytes.get(..at).unwrap_or_default();
        let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
        let line = lines(&bytes[start..])
            .next()
            .map_or(&[][..], |line| line.get());
        Located {
            place: Place {
                file,
                offset,
                lines: bytecount::count(before, b'\n') as u64,
            },
            excerpt: String::from_utf8_lossy(&line[..line.len().min(500)]).into_owned(),
            cause,
        }
    }
}
