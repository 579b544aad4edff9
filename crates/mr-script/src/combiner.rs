//! Passes a map task's lines through the combiner, in sorted batches that fit the task's memory.

use std::ops::Range;

use super::script::{Feeder, Script};
use super::workplace::Workplace;
use super::{Format, Role, ShellCommand};
use mr_job::{Result, Span};

/// Keeps offsets within a `u32`, and the time to sort a batch short.
const MAX_BATCH: usize = 256 << 20;

pub(super) struct Combiner<'a, F> {
    script: Script<'a>,
    format: &'a F,
    reducers: u32,
    limit: usize,
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

/// A key's first bytes, which decide most comparisons, and where the key and its line are.
struct Entry {
    prefix: u64,
    key: Range<u32>,
    line: Range<u32>,
}

impl<'a, F: Format> Combiner<'a, F> {
    pub(super) fn new(command: &'a ShellCommand, format: &'a F, place: &'a Workplace<'a>) -> Self {
        let (task, script) = (
            place.context.task(),
            Script::new(Role::Combiner, Some(command), place),
        );
        let limit = (task.memory / 2).min(MAX_BATCH);
        Self {
            script,
            format,
            reducers: task.reducers,
            limit,
            bytes: Vec::new(),
            entries: Vec::new(),
        }
    }

    /// Takes lines of the mapper. If they fill the batch, `emit` gets the combiner's pairs.
    pub(super) fn add(
        &mut self,
        lines: &[u8],
        emit: &mut impl FnMut(Span<'_, [u8]>, &[u8]),
    ) -> Result<()> {
        self.format
            .pairs(Role::Mapper, lines, self.reducers, |key, line| {
                let (start, mut prefix) = (self.bytes.len() as u32, [0; 8]);
                prefix
                    .iter_mut()
                    .zip(key.get())
                    .for_each(|(to, from)| *to = *from);
                key.append_to(&mut self.bytes);
                self.bytes.extend_from_slice(line);
                let key = start..start + key.len() as u32;
                let line = if line.is_empty() {
                    key.clone()
                } else {
                    key.end..self.bytes.len() as u32
                };
                self.entries.push(Entry {
                    prefix: u64::from_be_bytes(prefix),
                    key,
                    line,
                });
            });
        let size = self.bytes.len() + size_of_val(&self.entries[..]);
        if size < self.limit {
            Ok(())
        } else {
            self.flush(emit)
        }
    }

    /// Runs the combiner on the batch.
    pub(super) fn flush(&mut self, emit: &mut impl FnMut(Span<'_, [u8]>, &[u8])) -> Result<()> {
        let Self {
            script,
            format,
            reducers,
            bytes,
            entries,
            ..
        } = self;
        let at = |range: &Range<u32>| &bytes[range.start as usize..range.end as usize];
        // Equal keys keep their order, unless they are equal lines.
        let rest = |entry: &Entry| {
            (
                at(&entry.key),
                (entry.line != entry.key).then_some(entry.key.start),
            )
        };
        entries
            .sort_unstable_by(|a, b| a.prefix.cmp(&b.prefix).then_with(|| rest(a).cmp(&rest(b))));
        let mut feeder = Feeder::new(script, |lines| {
            format.pairs(Role::Combiner, lines, *reducers, &mut *emit);
            Ok(())
        });
        entries
            .drain(..)
            .for_each(|entry| feeder.push(at(&entry.line)));
        bytes.clear();
        feeder.finish()
    }
}
