//! Cuts a task's blocks into the pieces that its job's feed names.

use std::time::{Duration, Instant};

use memchr::memchr;
use mr_formats::{Block, Content, Entry, Feed, FileInfo, lines_with_ends};

use super::piece::{Input, Origin};
use crate::context::Stopped;
use crate::{Context, Result};

/// A call of `map` on many lines gets more the next time if it was quicker than this.
const QUICK_CALL: Duration = Duration::from_millis(50);
/// If it was slower than this, the next call gets one line.
const SLOW_CALL: Duration = Duration::from_secs(1);
const CALL_GROWTH: usize = 4;

/// The files of a split, each in blocks. A fault is given to the attempt's [`Context`].
pub trait Source: Send {
    /// Moves to the next file.
    fn next_file(&mut self) -> Result<Option<Entry>, Stopped>;

    /// The next block of the current file.
    fn next_block(&mut self) -> Result<Option<Block<'_>>, Stopped>;
}

/// The input of one map task.
pub struct Inputs<'a> {
    source: &'a mut dyn Source,
    context: &'a Context,
    feed: Feed,
    /// The current file, with its index.
    file: Option<(usize, &'a FileInfo)>,
    /// How many bytes of lines the next call of `map` gets at least, if it takes many.
    call_bytes: usize,
}

impl<'a> Inputs<'a> {
    /// Hands out the blocks of `source` in the pieces that `feed` names.
    #[doc(hidden)]
    pub fn new(source: &'a mut dyn Source, context: &'a Context, feed: Feed) -> Self {
        Self {
            source,
            context,
            feed,
            file: None,
            call_bytes: 1,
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
        let entry = self.source.next_file()?;
        self.file = entry.map(|entry| (entry.file, self.context.keep(entry.info)));
        Ok(self.file.map(|(_, file)| file))
    }

    /// Calls `map` for each piece of the current file.
    #[inline]
    pub fn for_each_in_file(&mut self, mut map: impl FnMut(Input<'_>) -> Result<()>) -> Result<()> {
        let Some((file_index, file)) = self.file else {
            return Ok(());
        };
        let context = self.context;
        let may_skip = context.task().skip_bad > 0;
        while let Some(block) = self.source.next_block()? {
            let origin = Origin {
                block,
                file,
                file_index,
                feed: self.feed,
                context,
            };
            let whole = Input::new(block.bytes, &origin);
            let steps = match block.content {
                Content::Records(_) => block.records,
                _ => block.bytes.len() as u64,
            };
            context.start_block(block.weight, steps);
            match block.content {
                Content::Lines => map_lines(&origin, false, &mut map)?,
                // Only a call on one line can be skipped without losing its neighbours.
                Content::Text if may_skip => map_lines(&origin, true, &mut map)?,
                Content::Text => map_text(&origin, &mut self.call_bytes, &mut map)?,
                Content::File(_) if may_skip => {
                    map(whole).or_else(|error| whole.blame(block.bytes, error))?
                }
                Content::File(_) | Content::Rows(_) | Content::Records(_) => map(whole)?,
            }
            context.finish_block();
        }
        Ok(())
    }
}

#[inline(always)]
fn map_lines(
    origin: &Origin<'_>,
    keeps_ends: bool,
    map: &mut impl FnMut(Input<'_>) -> Result<()>,
) -> Result<()> {
    let bytes = origin.block.bytes;
    let mut start = 0;
    for (line, end) in lines_with_ends(bytes) {
        origin.context.reach(start as u64)?;
        let line = if keeps_ends { &bytes[start..end] } else { line };
        start = end;
        if origin.feed != Feed::JsonLines || !line.trim_ascii().is_empty() {
            let input = Input::new(line, origin);
            map(input).or_else(|error| input.blame(line, error))?;
        }
    }
    Ok(())
}

/// Calls start at one line and grow while they are quick. So a quick job soon gets whole blocks, and
/// a slow one still shows progress and notices a cancellation.
#[inline(always)]
fn map_text(
    origin: &Origin<'_>,
    call_bytes: &mut usize,
    map: &mut impl FnMut(Input<'_>) -> Result<()>,
) -> Result<()> {
    let bytes = origin.block.bytes;
    let mut start = 0;
    while start < bytes.len() {
        origin.context.reach(start as u64)?;
        let least = bytes.len().min(start.saturating_add(*call_bytes)) - 1;
        let end = memchr(b'\n', &bytes[least..]).map_or(bytes.len(), |at| least + at + 1);
        let called = Instant::now();
        map(Input::new(&bytes[start..end], origin))?;
        match called.elapsed() {
            time if time < QUICK_CALL => {
                *call_bytes = (*call_bytes).max(CALL_GROWTH * (end - start))
            }
            time if time > SLOW_CALL => *call_bytes = 1,
            _ => {}
        }
        start = end;
    }
    Ok(())
}
