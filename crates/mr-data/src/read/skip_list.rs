//! Lists the bad records that a task skips.

use std::io::{self, BufWriter, Write};

use mr_formats::{InputSet, LineNumbers, SKIPPED_FOLDER, Sink};
use mr_job::engine::AttemptControl;

use crate::{FileNumber, Task};

/// Writes a line for each skipped record: where it is, why it is bad, and the record.
pub(super) struct SkipList<'a> {
    task: &'a Task,
    number: FileNumber,
    pub(super) numbers: LineNumbers,
    file: Option<BufWriter<Box<dyn Sink>>>,
}

impl<'a> SkipList<'a> {
    pub(super) fn new(task: &'a Task, inputs: &InputSet) -> Self {
        // Several stages may read input, and their tasks have the same indexes.
        let stage = task.assignment.task.stage;
        let is_only_reader = task.stage == crate::MAP_STAGE;
        Self {
            task,
            number: FileNumber {
                number: task.context.task().index,
                piece: if is_only_reader { 0 } else { stage },
                item: task.assignment.stretch.items.start,
            },
            numbers: LineNumbers::new(inputs),
            file: None,
        }
    }

    /// Takes the records that were skipped since the last call.
    pub(super) fn update(&mut self) -> io::Result<()> {
        for record in self.task.context.take_skipped() {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(BufWriter::new(
                    self.task
                        .outputs
                        .numbered(self.number)
                        .create(SKIPPED_FOLDER)?,
                )),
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
