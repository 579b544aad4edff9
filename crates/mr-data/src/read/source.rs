//! Gives a map task its blocks, and keeps its counters.

use mr_formats::{Block, BlockSource, Content, Entry, InputSet, ReadError};
use mr_job::Context;
use mr_job::engine::{Place, Source, Stopped, counter};

use super::skip_list::SkipList;
use crate::{Error, Task};

pub(crate) struct TaskSource<'a> {
    context: &'a Context,
    blocks: Box<dyn BlockSource>,
    entry: Option<Entry>,
    skipped: SkipList<'a>,
}

impl<'a> TaskSource<'a> {
    pub(crate) fn new(
        task: &'a Task,
        inputs: &InputSet,
        blocks: impl BlockSource + 'static,
    ) -> Self {
        Self {
            context: &task.context,
            blocks: Box::new(blocks),
            entry: None,
            skipped: SkipList::new(task, inputs),
        }
    }

    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.skipped.finish().map_err(Error::Output)
    }

    /// The name of the file that was read last.
    pub(crate) fn name(&self) -> String {
        match &self.entry {
            Some(entry) => entry.info.name.clone(),
            None => "no input".into(),
        }
    }

    /// The file and the line, for a message.
    pub(crate) fn describe(&mut self, place: &Place) -> String {
        place.describe(&mut self.skipped.numbers)
    }
}

/// A read that failed because the attempt was stopped is no fault of the input.
fn fail(context: &Context, error: ReadError) -> Stopped {
    match context.check() {
        Ok(()) => context.fail(Error::from(error)),
        Err(stopped) => stopped,
    }
}

impl Source for TaskSource<'_> {
    fn next_file(&mut self) -> Result<Option<Entry>, Stopped> {
        self.context.check()?;
        let entry = self
            .blocks
            .next_file()
            .map_err(|error| fail(self.context, error))?;
        if entry.is_some() {
            self.entry.clone_from(&entry);
        }
        Ok(entry)
    }

    fn next_block(&mut self) -> Result<Option<Block<'_>>, Stopped> {
        let context = self.context;
        context.check()?;
        self.skipped
            .update()
            .map_err(|error| context.fail(Error::Output(error)))?;
        let block = self
            .blocks
            .next_block()
            .map_err(|error| fail(context, error))?;
        if let Some(block) = &block {
            context.count(counter::RECORDS_IN, block.records);
            let bytes = match block.content {
                Content::Rows(rows) if !rows.are_text() => block.weight,
                _ => block.bytes.len() as u64,
            };
            context.count(counter::BYTES_IN, bytes);
        }
        Ok(block)
    }
}
