//! What the reader and the writer of typed records agree on.

pub(super) const MAGIC: &[u8; 11] = b"\0mr-records";
/// Format 1 has neither marks nor shapes.
pub(super) const VERSION: u8 = 2;
pub(super) const FILE_HEADER_BYTES: u64 = MAGIC.len() as u64 + 1;

pub(crate) fn is_typed(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
}

/// The eight bytes that start a frame at this offset. A reader finds a frame by them from anywhere,
/// and those of a file that is stored within a record do not fit their place.
pub(super) fn frame_mark(offset: u64) -> u64 {
    offset ^ u64::from_le_bytes(*b"\xa7mrframe")
}

pub(super) fn checksum(count: u32, body: &[&[u8]]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&count.to_le_bytes());
    for part in body {
        hasher.update(part);
    }
    hasher.finalize()
}
