//! Passes a map task's lines through the combiner, in sorted batches that fit the task's memory.

use std::cmp::Ordering;
use std::ops::Range;

use mr_job::{Result, Span};

use crate::format::{LineFormat, Role};
use crate::options::ShellCommand;
use crate::script::{Feeder, Script};
use crate::workplace::Workplace;

/// This keeps offsets within a `u32`, and the time to sort a batch short.
const MAX_BATCH_BYTES: usize = 256 << 20;

pub(crate) struct CombinerScript<'a, F> {
    script: Script<'a>,
    format: &'a F,
    reducers: u32,
    limit_bytes: usize,
    batch: LineBatch,
}

/// Lines that wait to be sorted.
#[derive(Default)]
struct LineBatch {
    bytes: Vec<u8>,
    entries: Vec<BatchEntry>,
}

struct BatchEntry {
    /// The sort key's first bytes, which decide most comparisons.
    prefix: u64,
    /// Where the sort key is in the batch's bytes.
    key: Range<u32>,
    /// Where the line is, which may be the same place.
    line: Range<u32>,
}

impl<'a, F: LineFormat> CombinerScript<'a, F> {
    pub(crate) fn new(command: &'a ShellCommand, format: &'a F, place: &'a Workplace<'a>) -> Self {
        let task = place.context.task();
        Self {
            script: Script::new(Role::Combiner, Some(command), place),
            format,
            reducers: task.reducers,
            limit_bytes: (task.memory / 2).min(MAX_BATCH_BYTES),
            batch: LineBatch::default(),
        }
    }

    /// Takes lines of the mapper. If they fill the batch, `emit` gets the combiner's pairs.
    pub(crate) fn add(
        &mut self,
        lines: &[u8],
        emit: &mut impl FnMut(Span<'_, [u8]>, &[u8]),
    ) -> Result<()> {
        let batch = &mut self.batch;
        self.format
            .pairs(Role::Mapper, lines, self.reducers, |key, line| {
                batch.push(key, line)
            });
        if batch.bytes.len() + size_of_val(&batch.entries[..]) >= self.limit_bytes {
            self.flush(emit)?;
        }
        Ok(())
    }

    /// Runs the combiner on the batch.
    pub(crate) fn flush(&mut self, emit: &mut impl FnMut(Span<'_, [u8]>, &[u8])) -> Result<()> {
        let LineBatch { bytes, entries } = &mut self.batch;
        entries.sort_unstable_by(|a, b| a.compare(b, bytes));
        let mut feeder = Feeder::new(&mut self.script, |lines| {
            self.format
                .pairs(Role::Combiner, lines, self.reducers, &mut *emit);
            Ok(())
        });
        for entry in entries.drain(..) {
            feeder.push(slice(bytes, &entry.line));
        }
        bytes.clear();
        feeder.finish()
    }
}

impl LineBatch {
    #[inline]
    fn push(&mut self, sort_key: Span<'_, [u8]>, line: &[u8]) {
        let mut prefix = [0; 8];
        for (to, from) in prefix.iter_mut().zip(sort_key.get()) {
            *to = *from;
        }
        let start = self.bytes.len() as u32;
        let key = start..start + sort_key.len() as u32;
        sort_key.append_to(&mut self.bytes);
        self.bytes.extend_from_slice(line);
        let line = if line.is_empty() {
            key.clone()
        } else {
            key.end..self.bytes.len() as u32
        };
        self.entries.push(BatchEntry {
            prefix: u64::from_be_bytes(prefix),
            key,
            line,
        });
    }
}

impl BatchEntry {
    #[inline]
    fn compare(&self, other: &Self, bytes: &[u8]) -> Ordering {
        self.prefix
            .cmp(&other.prefix)
            .then_with(|| slice(bytes, &self.key).cmp(slice(bytes, &other.key)))
            .then_with(|| self.arrival().cmp(&other.arrival()))
    }

    /// Lines with equal sort keys keep their order. Where the sort key is the line, there is no
    /// order to keep, and the sort is faster for finding such lines equal.
    fn arrival(&self) -> Option<u32> {
        (self.line != self.key).then_some(self.key.start)
    }
}

fn slice<'b>(bytes: &'b [u8], range: &Range<u32>) -> &'b [u8] {
    &bytes[range.start as usize..range.end as usize]
}
