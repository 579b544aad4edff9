//! A body: all that one map attempt yields, or one sorted run. It is the same bytes in memory and
//! on disk:
//!
//! 1. Chunks of whole records, each of one partition, in the order in which they filled.
//! 2. For each partition, the [`Extent`]s of its chunks.
//! 3. For each partition, the extent of that list.
//! 4. The digest (`u64`), the number of partitions (`u32`), and `mrb` with the version, 1.

mod writer;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) use writer::BodyWriter;

use crate::Error;
use crate::memory::{Pool, Share};

const MAGIC: [u8; 4] = *b"mrb\x01";
const FOOTER: usize = 16;

/// Where a body goes.
#[derive(Clone, Debug)]
pub struct Scratch {
    /// The file that it becomes if it must leave memory. Runs take names that start with this one.
    pub path: PathBuf,
    /// The memory that it may stay in.
    pub pool: Pool,
}

/// Where a chunk is in a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    offset: u64,
    len: u32,
    /// The CRC-32 of the partition up to the chunk's end, so that a lost chunk shows too.
    crc: u32,
}

impl Extent {
    const SIZE: usize = 16;

    /// The chunk's length.
    pub fn size(self) -> usize {
        self.len as usize
    }

    fn to_bytes(self) -> [u8; Self::SIZE] {
        (u128::from(self.offset) | u128::from(self.len) << 64 | u128::from(self.crc) << 96)
            .to_le_bytes()
    }

    fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        let bits = u128::from_le_bytes(*bytes);
        Self {
            offset: bits as u64,
            len: (bits >> 64) as u32,
            crc: (bits >> 96) as u32,
        }
    }
}

/// Verifies the chunks of one partition of one body, in order.
#[derive(Clone, Copy, Debug)]
pub struct Checker(u32);

impl Checker {
    /// A checker for the first chunk of this partition.
    pub fn new(partition: u32) -> Self {
        Self(!partition)
    }

    fn add(&mut self, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.0);
        hasher.update(bytes);
        self.0 = hasher.finalize();
        self.0
    }

    /// Checks the next chunk's length and checksum.
    pub fn check(&mut self, extent: Extent, chunk: &[u8]) -> Result<(), Error> {
        if chunk.len() == extent.size() && self.add(chunk) == extent.crc {
            Ok(())
        } else {
            Err(Error::Damaged)
        }
    }
}

/// A finished body. Dropping it frees its memory and removes its file.
#[derive(Debug)]
pub struct Body {
    path: Doomed,
    /// Its pages with their offsets, unless it is on disk.
    memory: Option<(Vec<(u64, Bytes)>, Share)>,
    len: u64,
    partitions: u32,
    digest: u64,
}

/// A path whose file, if it was made, is removed with it.
#[derive(Debug)]
struct Doomed(PathBuf);

impl Doomed {
    fn error(&self, source: io::Error) -> Error {
        Error::Scratch {
            path: self.0.clone(),
            source,
        }
    }
}

impl Drop for Doomed {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Body {
    /// Takes over a file that [`save`](Self::save) wrote. One that is not whole is removed.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let path = Doomed(path.to_owned());
        let mut footer = [0; FOOTER];
        let len = File::open(&path.0).and_then(|file| {
            let len = file.metadata()?.len();
            file.read_exact_at(&mut footer, len.saturating_sub(FOOTER as u64))
                .map(|()| len)
        });
        let (len, bits) = (
            len.map_err(|error| path.error(error))?,
            u128::from_le_bytes(footer),
        );
        let body = Self {
            path,
            memory: None,
            len,
            partitions: (bits >> 64) as u32,
            digest: bits as u64,
        };
        if footer.ends_with(&MAGIC) {
            Ok(body)
        } else {
            Err(Error::Damaged)
        }
    }

    /// A hash of the records of every partition. Attempts that emit the same have the same digest.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// Whether reading it never waits for a disk.
    pub fn is_in_memory(&self) -> bool {
        self.memory.is_some()
    }

    /// Writes a body that is in memory to its file too, for as long as `wanted` says so.
    pub fn save(&self, wanted: impl Fn() -> bool) -> io::Result<()> {
        let Some((pages, _)) = &self.memory else {
            return Ok(());
        };
        let mut file = File::create(&self.path.0)?;
        let mut pieces = pages
            .iter()
            .flat_map(|(_, page)| page.chunks(256 << 10))
            .take_while(|_| wanted());
        // Half a copy would only take the room of a body that needs it.
        pieces
            .try_for_each(|piece| file.write_all(piece))
            .or_else(|error| file.set_len(0).and(Err(error)))
    }
}

/// An open [`Body`].
pub struct Reader {
    body: Arc<Body>,
    file: Option<File>,
}

impl Reader {
    /// Opens a body, which holds a file open only if it is on disk.
    pub fn open(body: Arc<Body>) -> Result<Self, Error> {
        let file = body
            .memory
            .is_none()
            .then(|| File::open(&body.path.0))
            .transpose();
        Ok(Self {
            file: file.map_err(|error| body.path.error(error))?,
            body,
        })
    }

    /// The chunks of one partition.
    pub fn extents(&self, partition: u32) -> Result<Vec<Extent>, Error> {
        let from_end = self
            .body
            .partitions
            .checked_sub(partition)
            .filter(|&n| n > 0)
            .ok_or(Error::Damaged)?;
        let back = u64::from(from_end) * Extent::SIZE as u64 + FOOTER as u64;
        let entry = self.read_at(
            self.body.len.checked_sub(back).ok_or(Error::Damaged)?,
            Extent::SIZE,
        )?;
        let extent = Extent::from_bytes(&entry.as_chunks().0[0]);
        let list = self.read(extent)?;
        Checker::new(partition).check(extent, &list)?;
        Ok(list.as_chunks().0.iter().map(Extent::from_bytes).collect())
    }

    /// One chunk, unchecked. From memory it is not copied.
    pub fn read(&self, extent: Extent) -> Result<Bytes, Error> {
        self.read_at(extent.offset, extent.size())
    }

    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes, Error> {
        if offset.saturating_add(len as u64) > self.body.len {
            return Err(Error::Damaged);
        }
        if let Some(file) = &self.file {
            let mut bytes = vec![0; len];
            file.read_exact_at(&mut bytes, offset)
                .map_err(|error| self.body.path.error(error))?;
            return Ok(bytes.into());
        }
        let pages = self
            .body
            .memory
            .as_ref()
            .map_or(&[][..], |(pages, _)| pages);
        let (start, page) = &pages[pages.partition_point(|(start, _)| *start <= offset) - 1];
        let at = (offset - start) as usize;
        page.get(at..at + len)
            .map(|chunk| page.slice_ref(chunk))
            .ok_or(Error::Damaged)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

    const PARTITIONS: u32 = 3;

    fn write(folder: &Path, pool: usize, chunks: &[(u32, Vec<u8>)]) -> Arc<Body> {
        let mut writer = BodyWriter::new(
            &Scratch {
                path: folder.join("body"),
                pool: Pool::new(pool),
            },
            PARTITIONS,
        );
        chunks
            .iter()
            .for_each(|(partition, chunk)| writer.append(*partition, chunk).unwrap());
        writer.finish().unwrap().into()
    }

    fn read(body: &Arc<Body>, partition: u32) -> Result<Vec<u8>, Error> {
        let (reader, mut checker, mut bytes) = (
            Reader::open(body.clone())?,
            Checker::new(partition),
            Vec::new(),
        );
        for extent in reader.extents(partition)? {
            let chunk = reader.read(extent)?;
            checker.check(extent, &chunk)?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    fn expected(chunks: &[(u32, Vec<u8>)], partition: u32) -> Vec<u8> {
        chunks
            .iter()
            .filter(|chunk| chunk.0 == partition)
            .flat_map(|chunk| chunk.1.clone())
            .collect()
    }

    fn chunks(size: usize) -> impl Strategy<Value = Vec<(u32, Vec<u8>)>> {
        vec(
            (
                0..PARTITIONS,
                (any::<u8>(), 1..size).prop_map(|(byte, len)| vec![byte; len]),
            ),
            0..12,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn it_reads_the_same_from_memory_and_disk(chunks in chunks(90_000), pool in 0..600_000usize) {
            let folder = tempfile::tempdir().unwrap();
            let body = write(folder.path(), pool, &chunks);
            body.save(|| true).unwrap();
            let reopened = Arc::new(Body::open(&folder.path().join("body")).unwrap());
            for partition in 0..PARTITIONS {
                prop_assert_eq!(read(&body, partition).unwrap(), expected(&chunks, partition));
                prop_assert_eq!(read(&reopened, partition).unwrap(), expected(&chunks, partition));
            }
            let joined: Vec<_> = (0..PARTITIONS).map(|partition| (partition, expected(&chunks, partition))).collect();
            let other = tempfile::tempdir().unwrap();
            prop_assert_eq!(write(other.path(), 0, &joined).digest(), reopened.digest());
            drop((body, reopened));
            prop_assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }

    proptest! {
        #[test]
        fn damage_never_passes_for_data(chunks in chunks(20), at: Index, bit in 0..8u8, cut: bool) {
            let folder = tempfile::tempdir().unwrap();
            let (_whole, path) = (write(folder.path(), 0, &chunks), folder.path().join("body"));
            let mut bytes = fs::read(&path).unwrap();
            let at: usize = at.index(bytes.len());
            if cut { bytes.truncate(at) } else { bytes[at] ^= 1u8 << bit }
            fs::write(&path, bytes).unwrap();
            if let Ok(body) = Body::open(&path).map(Arc::new) {
                for partition in 0..PARTITIONS {
                    prop_assert!(read(&body, partition).ok().is_none_or(|bytes| bytes == expected(&chunks, partition)));
                }
            }
        }
    }
}
