//! Passes a map task's lines through the combiner, in sorted batches that fit the task's memory.

use super::script::{Feeder, Script};
use super::workplace::Workplace;
use super::{Format, Role, ShellCommand};
use crate::{Result, Span};

/// Keeps offsets within a `u32`, and the time to sort a batch short.
const MAX_BATCH: usize = 256 << 20;

pub(super) struct Combiner<'a, F> {
    script: Script<'a>,
    format: &'a F,
    reducers: u32,
    limit: usize,
    records: Vec<u8>,
    entries: Vec<Entry>,
}

/// A record's first bytes, which decide most comparisons, and where it is.
struct Entry {
    prefix: u64,
    start: u32,
    line: u32,
    end: u32,
}

impl<'a, F: Format> Combiner<'a, F> {
    pub(super) fn new(command: &'a ShellCommand, format: &'a F, place: &'a Workplace<'a>) -> Self {
        let (task, script) = (place.context.task(), Script::new(Role::Combiner, Some(command), place));
        let limit = (task.memory / 2).min(MAX_BATCH);
        Self { script, format, reducers: task.reducers, limit, records: Vec::new(), entries: Vec::new() }
    }

    /// Takes lines of the mapper. If they fill the batch, `emit` gets the combiner's records.
    pub(super) fn add(&mut self, lines: &[u8], emit: &mut impl FnMut(Span<'_, [u8]>, u32)) -> Result<()> {
        self.format.records(Role::Mapper, lines, self.reducers, |record, line| {
            let (start, mut prefix) = (self.records.len() as u32, [0; 8]);
            prefix.iter_mut().zip(record.get()).for_each(|(to, from)| *to = *from);
            record.append_to(&mut self.records);
            let (prefix, end) = (u64::from_be_bytes(prefix), self.records.len() as u32);
            self.entries.push(Entry { prefix, start, line: start + line, end });
        });
        let size = self.records.len() + size_of_val(&self.entries[..]);
        if size < self.limit { Ok(()) } else { self.flush(emit) }
    }

    /// Runs the combiner on the batch.
    pub(super) fn flush(&mut self, emit: &mut impl FnMut(Span<'_, [u8]>, u32)) -> Result<()> {
        let Self { script, format, reducers, records, entries, .. } = self;
        let bytes = |start: u32, entry: &Entry| &records[start as usize..entry.end as usize];
        entries.sort_unstable_by(|a, b| {
            a.prefix.cmp(&b.prefix).then_with(|| bytes(a.start, a).cmp(bytes(b.start, b)))
        });
        let mut feeder = Feeder::new(script, |lines| {
            format.records(Role::Combiner, lines, *reducers, &mut *emit);
            Ok(())
        });
        entries.drain(..).for_each(|entry| feeder.push(bytes(entry.line, &entry)));
        records.clear();
        feeder.finish()
    }
}
