//! The stage that decodes a large file once, so that many map tasks can share the work on its text.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use mr_core::{StagePlan, Tasks};
use mr_formats::{Needs, Split, Stream, pipe, spread};
use mr_job::Context;

use super::store::input_set;
use crate::{Chunks, Error, Task, TaskOutput};

/// The name of this stage.
pub(crate) const DECODE_STAGE: &str = "decode";

/// The splits of each file that needs a task of this stage.
fn splits_by_file(splits: &[Split]) -> impl Iterator<Item = &[Split]> {
    let by_file =
        splits.chunk_by(|a, b| a.is_decoded() && b.is_decoded() && a.0[0].file == b.0[0].file);
    by_file.filter(|parts| parts[0].is_decoded())
}

/// The stage that must come before the one that reads these splits, if any of them is decoded.
pub fn plan_decoding(splits: &[Split]) -> Option<StagePlan> {
    let stored_bytes = |parts: &[Split]| parts.iter().map(Split::size).sum();
    let weights: Vec<u64> = splits_by_file(splits).map(stored_bytes).collect();
    if weights.is_empty() {
        return None;
    }
    let stage = StagePlan::with_tasks(DECODE_STAGE, Tasks::Listed(weights));
    Some(stage.with_partitions(splits.len() as u32))
}

/// For each split, the bytes that its task reads from files and not from this stage.
pub(super) fn undecoded_bytes(splits: &[Split]) -> Vec<u64> {
    let bytes = |split: &Split| if split.is_decoded() { 0 } else { split.size() };
    splits.iter().map(bytes).collect()
}

impl Task {
    /// Writes the text of each split of the task's file to the partition that has the split's index.
    pub fn decode(&self, source: usize, needs: &Needs) -> Result<TaskOutput, Error> {
        let splits = &self.splits[source];
        let parts = splits_by_file(splits).nth(self.assignment.task.index as usize);
        let file = parts.expect("each task was planned for a file")[0].0[0].file;
        let written = spread(
            &input_set(self, needs),
            splits,
            file,
            |split, text, stored_bytes| {
                self.context.advance(stored_bytes);
                self.downstream.append(split as u32, text)
            },
        );
        self.context.check()?;
        written.map(|()| TaskOutput::default())
    }
}

/// Calls `read` with a partition's chunks as one stream.
pub(super) fn with_text<T>(
    context: &Context,
    chunks: &mut dyn Chunks,
    read: impl FnOnce(Stream) -> T,
) -> T {
    let (text, fill) = pipe();
    let mut chunks = ChunkReader {
        context,
        chunks,
        chunk: Bytes::new(),
    };
    std::thread::scope(|scope| {
        scope.spawn(move || fill(&mut chunks));
        read(text)
    })
}

struct ChunkReader<'a> {
    context: &'a Context,
    chunks: &'a mut dyn Chunks,
    chunk: Bytes,
}

impl Read for ChunkReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match self.chunks.next_chunk() {
                Ok(Some(chunk)) => self.chunk = chunk.records,
                Ok(None) => return Ok(0),
                // The attempt must fail as a fetch does, and not as a read of its input.
                Err(error) => return Err(io::Error::other(self.context.fail(error))),
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
