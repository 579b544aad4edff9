//! Gathers each partition's pairs in a small buffer, and hands full buffers on as chunks.

use mr_job::engine::{Records, counter};
use mr_job::{Job, Span};
use serde::Serialize;

use super::digest::EmittedDigest;
use super::pairs::Pairs;
use super::partition::Partitioner;
use crate::{Error, Task};

/// All buffers together should fit in the processor's cache.
const CACHE_BYTES: usize = 2 << 20;
/// Yet each chunk should be worth a read or a frame.
const SMALL_CHUNK: usize = 32 << 10;
const LARGE_CHUNK: usize = 256 << 10;
/// The buffers may take one in this many of the task's bytes, down to the least chunk.
const MEMORY_SHARE: usize = 4;
const LEAST_CHUNK: usize = 1024;

pub(crate) struct Scatter<'a, J: Job> {
    task: &'a Task,
    partitioner: Partitioner<'a, J>,
    buffers: Vec<Records>,
    chunk_bytes: usize,
    bytes_shuffled: u64,
    first_digest: EmittedDigest,
}

impl<'a, J: Job> Scatter<'a, J> {
    /// `ranges` is the result of the job's sample, if it has one.
    pub(crate) fn new(task: &'a Task, job: &'a J, ranges: &[u8]) -> Result<Self, Error> {
        let partitions = task.assignment.partitions;
        let buffers = partitions as usize;
        let chunk_bytes = (CACHE_BYTES / buffers)
            .clamp(SMALL_CHUNK, LARGE_CHUNK)
            .min(task.context.task().memory / MEMORY_SHARE / buffers)
            .max(LEAST_CHUNK);
        Ok(Self {
            task,
            partitioner: Partitioner::new(job, partitions, ranges)?,
            buffers: vec![Records::default(); buffers],
            chunk_bytes,
            bytes_shuffled: 0,
            first_digest: EmittedDigest::new(partitions, ranges),
        })
    }

    #[inline(never)]
    fn flush(&mut self, partition: usize) -> Result<(), Error> {
        let buffer = &mut self.buffers[partition];
        let context = &self.task.context;
        context.tick();
        let written = match context.check() {
            Ok(()) => self
                .task
                .downstream
                .append(partition as u32, buffer.bytes()),
            Err(stopped) => Err(stopped.into()),
        };
        self.bytes_shuffled += buffer.size() as u64;
        buffer.clear(self.chunk_bytes);
        written
    }

    pub(crate) fn finish(mut self) -> Result<(), Error> {
        for partition in 0..self.buffers.len() {
            if self.buffers[partition].size() > 0 {
                self.flush(partition)?;
            }
        }
        self.task
            .context
            .count(counter::BYTES_SHUFFLED, self.bytes_shuffled);
        Ok(())
    }
}

impl<J: Job> Pairs for Scatter<'_, J> {
    const COMBINES: bool = true;

    fn first_digest(&self) -> EmittedDigest {
        self.first_digest
    }

    #[inline(always)]
    fn push<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, value: &V) -> Result<(), Error> {
        let partition = self.partitioner.partition(key)?;
        let buffer = &mut self.buffers[partition];
        buffer.push(key, value)?;
        if buffer.size() < self.chunk_bytes {
            return Ok(());
        }
        self.flush(partition)
    }
}
