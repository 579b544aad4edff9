//! The stage that decodes a large file once, so that many map tasks can share the work on its text.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use mr_formats::{InputSet, Split, Stream, pipe, spread};
use mr_job::Context;

use crate::{Chunks, Error, Task};

/// The files that need a task of this stage.
fn files_to_decode(splits: &[Split]) -> Vec<u32> {
    let decoded = splits.iter().filter(|split| split.is_decoded());
    let mut files: Vec<_> = decoded.map(|split| split.0[0].file).collect();
    files.dedup();
    files
}

/// The weight of each task of this stage: the stored bytes of its file.
pub(crate) fn weights(splits: &[Split]) -> Vec<u64> {
    let decoded: Vec<_> = splits.iter().filter(|split| split.is_decoded()).collect();
    let by_file = decoded.chunk_by(|a, b| a.0[0].file == b.0[0].file);
    by_file
        .map(|parts| parts.iter().map(|split| split.size()).sum())
        .collect()
}

/// For each split, the bytes that its map task reads from files and not from this stage.
pub(crate) fn undecoded_bytes(splits: &[Split]) -> Vec<u64> {
    let bytes = |split: &Split| if split.is_decoded() { 0 } else { split.size() };
    splits.iter().map(bytes).collect()
}

/// Writes the text of each split of the task's file to the partition that has the split's index.
pub(crate) fn decode(task: &Task, inputs: &InputSet) -> Result<(), Error> {
    let file = files_to_decode(&task.splits)[task.assignment.task.index as usize];
    let written = spread(inputs, &task.splits, file, |split, text, stored_bytes| {
        task.context.advance(stored_bytes);
        task.downstream.append(split as u32, text)
    });
    task.context.check()?;
    written
}

/// Calls `read` with a partition's chunks as one stream.
pub(crate) fn with_text<T>(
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
