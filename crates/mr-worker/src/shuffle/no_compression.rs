//! What takes the place of `compression` without the feature `zstd`. Chunks travel as they are.

use bytes::Bytes;

#[derive(Default)]
pub(super) struct ChunkPacker {}

impl ChunkPacker {
    pub(super) fn pack(&mut self, chunk: Bytes) -> Bytes {
        chunk
    }
}

#[derive(Default)]
pub(super) struct ChunkUnpacker {}

impl ChunkUnpacker {
    /// A payload that another build has compressed fails its checksum.
    pub(super) fn unpack(&mut self, payload: Bytes, _size: usize) -> Bytes {
        payload
    }
}
