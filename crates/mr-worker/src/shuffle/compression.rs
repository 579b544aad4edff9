//! Chunks on a slow link. A payload that is shorter than its extent is compressed, so it needs no mark.

use bytes::Bytes;
use zstd::bulk::{Compressor, Decompressor};

/// The fastest level that also codes single bytes by their frequency, which text gains most from.
const LEVEL: i32 = 1;
/// A smaller chunk would hardly shrink.
const MIN_CHUNK_BYTES: usize = 256;

/// Makes payloads of chunks. It takes no memory until it is used.
#[derive(Default)]
pub(super) struct ChunkPacker(Option<Compressor<'static>>);

impl ChunkPacker {
    /// The chunk compressed, or as it is if that is no longer.
    pub(super) fn pack(&mut self, chunk: Bytes) -> Bytes {
        if chunk.len() < MIN_CHUNK_BYTES {
            return chunk;
        }
        let new = || Compressor::new(LEVEL).expect("zstd has this level");
        match self.0.get_or_insert_with(new).compress(&chunk) {
            Ok(mut packed) if packed.len() < chunk.len() => {
                packed.shrink_to_fit();
                packed.into()
            }
            _ => chunk,
        }
    }
}

/// Makes chunks of payloads. It takes no memory until one is compressed.
#[derive(Default)]
pub(super) struct ChunkUnpacker(Option<Decompressor<'static>>);

impl ChunkUnpacker {
    /// The chunk of `size` bytes in `payload`. A damaged one gives bytes that its checksum refuses.
    pub(super) fn unpack(&mut self, payload: Bytes, size: usize) -> Bytes {
        if payload.len() >= size {
            return payload;
        }
        let chunk = self.0.get_or_insert_default().decompress(&payload, size);
        chunk.unwrap_or_default().into()
    }
}
