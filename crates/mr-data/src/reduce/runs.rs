//! Sorts what fits in memory, and spills a run whenever that is full.

use bytes::Bytes;
use mr_job::engine::counter;

use super::merge::Merge;
use super::sort::Sorter;
use super::sorted::{BLOCK, Sorted};
use crate::{Body, Error, Task};

/// Each run in a merge takes about this much memory, and an open file.
const MEMORY_PER_OPEN_RUN: usize = 4 * BLOCK;
const MAX_OPEN_RUNS: usize = 128;

pub(crate) struct Runs<'a> {
    pub(super) task: &'a Task,
    memory: usize,
    sorter: Sorter,
    runs: Vec<Body>,
}

impl<'a> Runs<'a> {
    pub(crate) fn new(task: &'a Task, memory: usize) -> Self {
        Self {
            task,
            memory,
            sorter: Sorter::new(memory),
            runs: Vec::new(),
        }
    }

    pub(crate) fn add(&mut self, chunk: Bytes) -> Result<(), Error> {
        if !self.sorter.has_room(&chunk) {
            self.spill()?;
        }
        self.sorter.add(chunk)
    }

    pub(super) fn finish(mut self) -> Result<Box<dyn Sorted>, Error> {
        if self.runs.is_empty() {
            self.sorter.sort();
            return Ok(Box::new(self.sorter));
        }
        self.spill()?;
        let width = (self.memory / MEMORY_PER_OPEN_RUN).clamp(2, MAX_OPEN_RUNS);
        let mut next = 0;
        while self.runs.len() > width {
            // Only neighbours are merged, which keeps the order of values, and no more than must be.
            if next + 1 >= self.runs.len() {
                next = 0;
            }
            let count = width
                .min(self.runs.len() - width + 1)
                .min(self.runs.len() - next);
            let mut merge = Merge::new(self.runs.drain(next..next + count))?;
            let run = self.write(&mut merge)?;
            self.runs.insert(next, run);
            next += 1;
        }
        Ok(Box::new(Merge::new(self.runs)?))
    }

    fn spill(&mut self) -> Result<(), Error> {
        let mut sorter = std::mem::replace(&mut self.sorter, Sorter::new(self.memory));
        sorter.sort();
        let run = self.write(&mut sorter)?;
        self.runs.push(run);
        Ok(())
    }

    fn write(&self, records: &mut dyn Sorted) -> Result<Body, Error> {
        let context = &self.task.context;
        context.count(counter::RUNS, 1);
        let mut run = self.task.scratch_body();
        let mut block = Vec::new();
        loop {
            context.check()?;
            context.tick();
            block.clear();
            records.append_block(&mut block)?;
            if block.is_empty() {
                return run.finish(None);
            }
            run.append(0, &block)?;
        }
    }
}
