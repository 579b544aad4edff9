//! Says where bad records are, and lists those that are skipped.

use std::io::{self, BufWriter, Write};

use mr_job::engine::{Place, Sink};

use super::{file, lines};
use crate::Task;

/// Writes a line for each skipped record: where it is, why it is bad, and the record.
pub(super) struct SkipList<'a> {
    numbers: LineNumbers<'a>,
    file: Option<BufWriter<Box<dyn Sink>>>,
    /// A sample lists nothing, since a map will meet its records again.
    is_sample: bool,
}

impl<'a> SkipList<'a> {
    pub(super) fn new(task: &'a Task, is_sample: bool) -> Self {
        Self {
            numbers: LineNumbers::new(task),
            file: None,
            is_sample,
        }
    }

    /// Takes the records that were skipped since the last call.
    pub(super) fn update(&mut self) -> io::Result<()> {
        let task = self.numbers.task;
        for record in task
            .context
            .take_skipped()
            .iter()
            .filter(|_| !self.is_sample)
        {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(BufWriter::new(task.outputs.create("_skipped")?)),
            };
            writeln!(
                file,
                "{}\t{}\t{}",
                self.numbers.describe(record.place),
                record.cause,
                record.excerpt
            )?;
        }
        Ok(())
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.update()?;
        self.file
            .take()
            .map_or(Ok(()), |file| file.into_inner()?.finish())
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

    /// The file and the line's number. Places should come in input order.
    pub(crate) fn describe(&mut self, place: Place) -> String {
        let name = &self.task.context.task().files[place.file].name;
        match self.lines_before(place.file, place.offset) {
            Some(before) => format!("{name}, line {}", before + place.lines + 1),
            None => format!(
                "{name}, line {} from byte {}",
                place.lines + 1,
                place.offset
            ),
        }
    }

    fn lines_before(&mut self, file: usize, offset: u64) -> Option<u64> {
        if offset > Self::FURTHEST {
            return None;
        }
        if !self
            .at
            .as_ref()
            .is_some_and(|(at, lines, _)| *at == file && lines.offset <= offset)
        {
            let text = file::decoded(self.task, file, offset, false).ok()?;
            self.at = Some((
                file,
                lines::Lines::new(text.stream, text.offset, None, Vec::new()),
                0,
            ));
        }
        let (_, lines, count) = self.at.as_mut()?;
        while let block @ [_, ..] = lines.next_block(offset).ok()? {
            *count += bytecount::count(block, b'\n') as u64;
        }
        Some(*count)
    }
}
