//! Lists the bad records that a task skips.

use std::io::{self, BufWriter, Write};

use mr_formats::{InputSet, LineNumbers, Sink};
use mr_job::engine::AttemptControl;

use crate::Task;

/// Writes a line for each skipped record: where it is, why it is bad, and the record.
pub(super) struct SkipList<'a> {
    task: &'a Task,
    pub(super) numbers: LineNumbers,
    file: Option<BufWriter<Box<dyn Sink>>>,
}

impl<'a> SkipList<'a> {
    pub(super) fn new(task: &'a Task, inputs: &InputSet) -> Self {
        Self {
            task,
            numbers: LineNumbers::new(inputs),
            file: None,
        }
    }

    /// Takes the records that were skipped since the last call.
    pub(super) fn update(&mut self) -> io::Result<()> {
        for record in self.task.context.take_skipped() {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(BufWriter::new(self.task.files().create("_skipped")?)),
            };
            let place = record.place.describe(&mut self.numbers);
            writeln!(file, "{place}\t{}\t{}", record.cause, record.excerpt)?;
        }
        Ok(())
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.update()?;
        match self.file.take() {
            Some(file) => file.into_inner()?.finish(),
            None => Ok(()),
        }
    }
}
