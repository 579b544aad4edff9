//! A body: the partitions that one attempt made, or one sorted run. It is the same bytes in memory
//! and on disk:
//!
//! 1. Chunks of whole records, each of one partition, in the order in which they filled.
//! 2. The index: the [`Extent`] of each chunk, by partition, in blocks.
//! 3. The extent of each of those blocks, and then the digest (`u64`).
//! 4. The extent of part 3, and `mrb` with the version, 2.

mod index;
mod writer;

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

pub use index::{Checker, Extent};
pub use writer::BodyWriter;

use crate::Error;
use crate::memory::{Pool, Reservation};
use index::Fence;

const MAGIC: [u8; 4] = *b"mrb\x02";
const FOOTER_BYTES: usize = Extent::SIZE + MAGIC.len();
/// How much of a body is written to its file at a time.
const WRITE_BYTES: usize = 256 << 10;

/// Where a body goes.
#[derive(Clone, Debug)]
pub struct BodyPlace {
    /// The file that it becomes if it must leave memory.
    pub path: PathBuf,
    /// The memory that it may stay in.
    pub pool: Pool,
}

/// A finished body. Dropping it frees its memory and removes its file.
#[derive(Debug)]
pub struct Body {
    file: ScratchFile,
    memory: Option<InMemory>,
    /// Whether its file is whole. The lock is held while the file is being written.
    is_saved: Mutex<bool>,
    len: u64,
    fences: Vec<Fence>,
    digest: u64,
}

#[derive(Debug)]
struct InMemory {
    pages: Vec<Page>,
    _reservation: Reservation,
}

#[derive(Debug)]
struct Page {
    offset: u64,
    bytes: Bytes,
}

/// A path whose file, if it was made, is removed with it.
#[derive(Debug)]
struct ScratchFile {
    path: PathBuf,
    is_kept: AtomicBool,
}

impl ScratchFile {
    fn at(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            is_kept: AtomicBool::new(false),
        }
    }

    fn error(&self, source: io::Error) -> Error {
        let path = self.path.clone();
        Error::Scratch { path, source }
    }
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        if !self.is_kept.load(Relaxed) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Body {
    /// Takes over a file that another body left. One that is not whole is removed.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let scratch = ScratchFile::at(path);
        let file = File::open(path).map_err(|error| scratch.error(error))?;
        let len = file.metadata().map_err(|error| scratch.error(error))?.len();
        let mut body = Self {
            file: scratch,
            memory: None,
            is_saved: Mutex::new(true),
            len,
            fences: Vec::new(),
            digest: 0,
        };

        let footer_offset = len.checked_sub(FOOTER_BYTES as u64).ok_or(Error::Damaged)?;
        let footer = body.read_at(Some(&file), footer_offset, FOOTER_BYTES)?;
        let Some((trailer, &MAGIC)) = footer.split_last_chunk() else {
            return Err(Error::Damaged);
        };
        let trailer = Extent::parse(trailer.try_into().or(Err(Error::Damaged))?);
        let trailer = body.read_checked(Some(&file), trailer)?;
        let (fences, digest) = trailer.split_last_chunk().ok_or(Error::Damaged)?;
        body.fences = fences.as_chunks().0.iter().map(Extent::parse).collect();
        body.digest = u64::from_le_bytes(*digest);
        Ok(body)
    }

    /// Identifies its data. Attempts that emit the same pairs have the same digest.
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

    /// Writes a body that is in memory to its file too, for as long as `is_wanted` says so.
    pub fn save(&self, is_wanted: impl Fn() -> bool) -> io::Result<()> {
        let mut is_saved = self.is_saved.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(memory) = self.memory.as_ref().filter(|_| !*is_saved) else {
            return Ok(());
        };
        let mut file = File::create(&self.file.path)?;
        for piece in memory
            .pages
            .iter()
            .flat_map(|page| page.bytes.chunks(WRITE_BYTES))
        {
            if !is_wanted() {
                return Ok(());
            }
            if let Err(error) = file.write_all(piece) {
                // Half a copy would only take the room of a body that needs it.
                file.set_len(0)?;
                return Err(error);
            }
        }
        *is_saved = true;
        Ok(())
    }

    /// Makes its file whole, and lets it outlast this value.
    pub fn keep(&self) -> io::Result<()> {
        self.save(|| true)?;
        self.file.is_kept.store(true, Relaxed);
        Ok(())
    }

    /// Reads a part of the index, which has a checksum of its own.
    fn read_checked(&self, file: Option<&File>, extent: Extent) -> Result<Bytes, Error> {
        let bytes = self.read_at(file, extent.offset, extent.size())?;
        Checker::default().check(extent, &bytes)?;
        Ok(bytes)
    }

    fn read_at(&self, file: Option<&File>, offset: u64, len: usize) -> Result<Bytes, Error> {
        if offset.saturating_add(len as u64) > self.len {
            return Err(Error::Damaged);
        }
        if let Some(file) = file {
            let mut bytes = vec![0; len];
            file.read_exact_at(&mut bytes, offset)
                .map_err(|error| self.file.error(error))?;
            return Ok(bytes.into());
        }
        let pages = &self.memory.as_ref().ok_or(Error::Damaged)?.pages;
        let page = &pages[pages.partition_point(|page| page.offset <= offset) - 1];
        let start = (offset - page.offset) as usize;
        let chunk = page.bytes.get(start..start + len).ok_or(Error::Damaged)?;
        Ok(page.bytes.slice_ref(chunk))
    }
}

/// An open [`Body`].
pub struct BodyReader {
    body: Arc<Body>,
    file: Option<File>,
}

impl BodyReader {
    /// Opens a body, which holds a file open only if it is on disk.
    pub fn open(body: Arc<Body>) -> Result<Self, Error> {
        let mut file = None;
        if !body.is_in_memory() {
            file = Some(File::open(&body.file.path).map_err(|error| body.file.error(error))?);
        }
        Ok(Self { body, file })
    }

    /// The chunks of these partitions, by partition and then in the order of their writing.
    pub fn extents(&self, partitions: Range<u32>) -> Result<Vec<Extent>, Error> {
        let fences = &self.body.fences;
        let first = fences.partition_point(|fence| fence.partition < partitions.start);
        let mut extents = Vec::new();
        for &fence in &fences[first..] {
            let block = self.body.read_checked(self.file.as_ref(), fence)?;
            let listed = block.as_chunks().0.iter().map(Extent::parse);
            extents.extend(listed.filter(|extent| partitions.contains(&extent.partition)));
            if fence.partition >= partitions.end {
                break;
            }
        }
        Ok(extents)
    }

    /// One chunk, which a [`Checker`] has yet to verify. From memory it is not copied.
    pub fn read(&self, extent: Extent) -> Result<Bytes, Error> {
        self.body
            .read_at(self.file.as_ref(), extent.offset, extent.size())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

    const PARTITIONS: u32 = 5;

    /// Chunks with their partitions.
    type Chunks = Vec<(u32, Vec<u8>)>;

    fn write(folder: &Path, pool: usize, chunks: &Chunks) -> Arc<Body> {
        let path = folder.join("body");
        let mut writer = BodyWriter::new(&BodyPlace {
            path,
            pool: Pool::new(pool),
        });
        for (partition, chunk) in chunks {
            writer.append(*partition, chunk).unwrap();
        }
        writer.finish(None).unwrap().into()
    }

    fn read(body: &Arc<Body>, partitions: Range<u32>) -> Result<Vec<u8>, Error> {
        let reader = BodyReader::open(body.clone())?;
        let mut checker = Checker::default();
        let mut bytes = Vec::new();
        for extent in reader.extents(partitions)? {
            let chunk = reader.read(extent)?;
            checker.check(extent, &chunk)?;
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    fn expected(chunks: &Chunks, partitions: Range<u32>) -> Vec<u8> {
        let of_partition = |partition| chunks.iter().filter(move |chunk| chunk.0 == partition);
        partitions
            .flat_map(of_partition)
            .flat_map(|chunk| chunk.1.clone())
            .collect()
    }

    fn chunks(longest: usize, most: usize) -> impl Strategy<Value = Chunks> {
        let chunk = (any::<u8>(), 1..longest).prop_map(|(byte, len)| vec![byte; len]);
        vec((0..PARTITIONS, chunk), 0..most)
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn it_reads_the_same_from_memory_and_disk(
            chunks in prop_oneof![chunks(90_000, 12), chunks(9, 900)],
            pool in 0..600_000usize,
            start in 0..PARTITIONS,
            count in 1..4u32,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let body = write(folder.path(), pool, &chunks);
            body.save(|| true).unwrap();
            let reopened = Arc::new(Body::open(&folder.path().join("body")).unwrap());
            let range = start..start + count;
            prop_assert_eq!(read(&body, range.clone()).unwrap(), expected(&chunks, range.clone()));
            prop_assert_eq!(read(&reopened, range.clone()).unwrap(), expected(&chunks, range));

            // The digest does not depend on where chunks were cut.
            let joined = (0..PARTITIONS).map(|at| (at, expected(&chunks, at..at + 1))).collect();
            let other = tempfile::tempdir().unwrap();
            prop_assert_eq!(write(other.path(), 0, &joined).digest(), reopened.digest());
            drop((body, reopened));
            prop_assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }

    proptest! {
        #[test]
        fn damage_never_passes_for_data(chunks in chunks(20, 12), at: Index, bit in 0..8u8, cut: bool) {
            let folder = tempfile::tempdir().unwrap();
            let whole = write(folder.path(), 0, &chunks);
            let path = folder.path().join("body");
            let mut bytes = fs::read(&path).unwrap();
            let at: usize = at.index(bytes.len());
            if cut { bytes.truncate(at) } else { bytes[at] ^= 1u8 << bit }
            fs::write(&path, bytes).unwrap();
            if let Ok(body) = Body::open(&path).map(Arc::new) {
                prop_assert_eq!(body.digest(), whole.digest());
                for partition in 0..PARTITIONS {
                    if let Ok(bytes) = read(&body, partition..partition + 1) {
                        prop_assert_eq!(bytes, expected(&chunks, partition..partition + 1));
                    }
                }
            }
        }
    }
}
