//! Where a body's chunks are.
//!
//! The index lists only chunks that exist, sorted by partition, so its size follows the data and not
//! the number of partitions. It is stored in blocks, of which memory keeps only a [`Fence`] each.

use bytes::Buf;
use serde::{Deserialize, Serialize};

use crate::Error;

/// How many extents a block of the index holds.
pub(super) const BLOCK_EXTENTS: usize = 256;

/// Where a chunk is in a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub(super) partition: u32,
    pub(super) offset: u64,
    pub(super) len: u32,
    /// The CRC-32 of the partition up to the chunk's end, so that a lost chunk shows too.
    pub(super) crc: u32,
}

impl Extent {
    pub(super) const SIZE: usize = 20;

    /// The partition that the chunk belongs to.
    pub fn partition(self) -> u32 {
        self.partition
    }

    /// The chunk's length.
    pub fn size(self) -> usize {
        self.len as usize
    }

    pub(super) fn write_to(self, bytes: &mut Vec<u8>) {
        bytes.extend(self.partition.to_le_bytes());
        bytes.extend(self.offset.to_le_bytes());
        bytes.extend(self.len.to_le_bytes());
        bytes.extend(self.crc.to_le_bytes());
    }

    pub(super) fn parse(bytes: &[u8; Self::SIZE]) -> Self {
        let mut bytes = &bytes[..];
        Self {
            partition: bytes.get_u32_le(),
            offset: bytes.get_u64_le(),
            len: bytes.get_u32_le(),
            crc: bytes.get_u32_le(),
        }
    }
}

/// Where one block of the index is. Its `partition` is that of the block's last extent.
pub(super) type Fence = Extent;

/// The checksum of a partition before its first chunk. It differs by partition, so that one
/// partition's chunk cannot pass for another's.
pub(super) fn first_crc(partition: u32) -> u32 {
    !partition
}

pub(super) fn extend_crc(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}

/// Verifies the chunks of one body, which must come in the order of its index.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checker {
    last: Option<Extent>,
}

impl Checker {
    /// Checks the next chunk's length and checksum.
    pub fn check(&mut self, extent: Extent, chunk: &[u8]) -> Result<(), Error> {
        let crc_before = match self.last.replace(extent) {
            Some(last) if last.partition == extent.partition => last.crc,
            _ => first_crc(extent.partition),
        };
        if chunk.len() != extent.size() || extend_crc(crc_before, chunk) != extent.crc {
            return Err(Error::Damaged);
        }
        Ok(())
    }
}
