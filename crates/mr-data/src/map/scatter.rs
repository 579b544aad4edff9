//! Gathers each partition's pairs in a small buffer, and moves full buffers to the body.

use mr_job::engine::{Records, counter};
use mr_job::{Job, Span};
use serde::Serialize;

use super::{Pairs, Partitioner};
use crate::body::BodyWriter;
use crate::{Body, Error, Task};

pub(crate) struct Scatter<'a, J: Job> {
    task: &'a Task,
    partitioner: Partitioner<'a, J>,
    buffers: Vec<Records>,
    chunk: usize,
    body: BodyWriter,
}

impl<'a, J: Job> Scatter<'a, J> {
    pub(crate) fn new(task: &'a Task, partitioner: Partitioner<'a, J>) -> Self {
        let info = task.context.task();
        let reducers = info.reducers as usize;
        // All buffers should fit in the cache, and each chunk should be worth a read or a frame.
        let chunk = ((2 << 20) / reducers)
            .clamp(32 << 10, 256 << 10)
            .min(info.memory / 4 / reducers)
            .max(1024);
        let body = BodyWriter::new(&task.scratch, info.reducers);
        Self {
            task,
            partitioner,
            buffers: vec![Records::default(); reducers],
            chunk,
            body,
        }
    }

    #[inline(never)]
    fn flush(&mut self, partition: usize) -> Result<(), Error> {
        let buffer = &mut self.buffers[partition];
        let written = self
            .task
            .context
            .check()
            .map(|()| self.body.append(partition as u32, buffer.bytes()));
        buffer.clear(self.chunk);
        self.task.context.tick();
        written?
    }

    pub(crate) fn finish(mut self) -> Result<Body, Error> {
        (0..self.buffers.len()).try_for_each(|partition| self.flush(partition))?;
        let body = self.body.finish()?;
        self.task
            .context
            .count(counter::BYTES_SHUFFLED, body.size());
        Ok(body)
    }
}

impl<J: Job> Pairs for Scatter<'_, J> {
    const COMBINES: bool = true;

    #[inline(always)]
    fn push<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, value: &V) -> Result<(), Error> {
        let partition = self.partitioner.partition(key)?;
        let buffer = &mut self.buffers[partition];
        buffer.push(key, value)?;
        if buffer.size() < self.chunk {
            Ok(())
        } else {
            self.flush(partition)
        }
    }
}
