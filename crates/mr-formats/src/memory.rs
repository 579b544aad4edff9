//! The memory that reading and writing take, beside what a task uses for its pairs.

use crate::read::READER_MEMORY;
use crate::write::Compression;

/// About how many bytes a task's reader and its output file hold. A decoder's window, the longest
/// record and the buffers of object storage come on top.
pub fn task_memory(compression: Option<Compression>) -> usize {
    READER_MEMORY + compression.map_or(0, Compression::memory)
}
