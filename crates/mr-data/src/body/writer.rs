//! Writes a body into memory while the pool has room, and to its file from then on.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::sync::Mutex;

use bytes::Bytes;
use mr_core::{PartitionSize, Sizes};

use super::index::{self, BLOCK_EXTENTS, Extent};
use super::{Body, BodyPlace, InMemory, MAGIC, Page, ScratchFile, WRITE_BYTES};
use crate::Error;
use crate::memory::{HUGE_PAGE, Pages, Reservation};

/// Most bodies are small, so each starts in a page of this size.
const FIRST_PAGE: usize = 256 << 10;
/// After this many pages, a body grows by several huge pages at a time.
const SINGLE_PAGES: usize = 8;
const HUGE_PAGES_AT_ONCE: usize = 4;

/// Makes a [`Body`].
pub struct BodyWriter {
    file: ScratchFile,
    store: BodyStore,
    len: u64,
    extents: Vec<Extent>,
    /// For each partition up to the highest so far, what it has come to.
    totals: Vec<Total>,
}

#[derive(Clone, Copy, Default)]
struct Total {
    bytes: u64,
    crc: u32,
}

enum BodyStore {
    Memory(Memory),
    Disk(BufWriter<File>),
}

struct Memory {
    pages: Vec<OpenPage>,
    reservation: Reservation,
}

struct OpenPage {
    bytes: Pages<u8>,
    used: usize,
}

impl Memory {
    /// Copies `bytes` into one page, and returns whether the pool allowed that.
    fn append(&mut self, bytes: &[u8]) -> bool {
        let room = self
            .pages
            .last()
            .map_or(0, |page| page.bytes.len() - page.used);
        if room < bytes.len() {
            let size = match self.pages.len() {
                0 if bytes.len() <= FIRST_PAGE => FIRST_PAGE,
                ..SINGLE_PAGES => bytes.len().next_multiple_of(HUGE_PAGE),
                _ => bytes.len().next_multiple_of(HUGE_PAGES_AT_ONCE * HUGE_PAGE),
            };
            if !self.reservation.grow(size) {
                return false;
            }
            self.pages.push(OpenPage {
                bytes: Pages::of_numbers(size),
                used: 0,
            });
        }
        let page = self.pages.last_mut().expect("there is a page with room");
        page.bytes[page.used..][..bytes.len()].copy_from_slice(bytes);
        page.used += bytes.len();
        true
    }

    fn freeze(mut self) -> InMemory {
        let mut pages = Vec::new();
        let mut offset = 0;
        for OpenPage { bytes, used } in self.pages {
            // A page that is mostly empty gives its room back.
            let bytes = if used < FIRST_PAGE / 2 {
                self.reservation.shrink(bytes.len() - used);
                Bytes::copy_from_slice(&bytes[..used])
            } else {
                Bytes::from_owner(bytes).slice(..used)
            };
            pages.push(Page { offset, bytes });
            offset += used as u64;
        }
        InMemory {
            pages,
            _reservation: self.reservation,
        }
    }
}

impl BodyWriter {
    /// An empty body, which touches neither memory nor the disk until it is given data.
    pub fn new(scratch: &BodyPlace) -> Self {
        Self {
            file: ScratchFile::at(&scratch.path),
            store: BodyStore::Memory(Memory {
                pages: Vec::new(),
                reservation: scratch.pool.reserve(),
            }),
            len: 0,
            extents: Vec::new(),
            totals: Vec::new(),
        }
    }

    /// Adds whole records to a partition.
    pub fn append(&mut self, partition: u32, chunk: &[u8]) -> Result<(), Error> {
        if chunk.is_empty() {
            return Ok(());
        }
        if self.totals.len() <= partition as usize {
            self.totals.resize(partition as usize + 1, Total::default());
        }
        let mut total = self.totals[partition as usize];
        if total.bytes == 0 {
            total.crc = index::first_crc(partition);
        }
        let extent = self.write_chunk(partition, total.crc, chunk)?;
        self.totals[partition as usize] = Total {
            bytes: total.bytes + chunk.len() as u64,
            crc: extent.crc,
        };
        self.extents.push(extent);
        Ok(())
    }

    /// The sizes of the partitions so far.
    pub fn sizes(&self) -> Sizes {
        Sizes::of(self.filled().map(|(partition, total)| PartitionSize {
            partition,
            bytes: total.bytes,
        }))
    }

    /// Completes the body. Unless it is given a digest, it takes one of its records.
    pub fn finish(mut self, digest: Option<u64>) -> Result<Body, Error> {
        let digest = digest.unwrap_or_else(|| self.digest_of_records());
        let mut extents = std::mem::take(&mut self.extents);
        extents.sort_by_key(|extent| extent.partition);

        let mut fences = Vec::new();
        for block in extents.chunks(BLOCK_EXTENTS) {
            let last_partition = block[block.len() - 1].partition;
            fences.push(self.write_list(last_partition, block, &[])?);
        }
        let mut footer = Vec::new();
        self.write_list(0, &fences, &digest.to_le_bytes())?
            .write_to(&mut footer);
        footer.extend(MAGIC);
        self.write(&footer)
            .map_err(|error| self.file.error(error))?;

        let memory = match self.store {
            BodyStore::Memory(memory) => Some(memory.freeze()),
            BodyStore::Disk(mut file) => {
                file.flush().map_err(|error| self.file.error(error))?;
                None
            }
        };
        Ok(Body {
            file: self.file,
            is_saved: Mutex::new(memory.is_none()),
            memory,
            len: self.len,
            fences,
            digest,
        })
    }

    fn filled(&self) -> impl Iterator<Item = (u32, &Total)> {
        (0..).zip(&self.totals).filter(|(_, total)| total.bytes > 0)
    }

    /// Where chunks were cut depends on memory, so it plays no part in this.
    fn digest_of_records(&self) -> u64 {
        let mut digest = xxhash_rust::xxh3::Xxh3::new();
        for (partition, total) in self.filled() {
            digest.update(&partition.to_le_bytes());
            digest.update(&total.crc.to_le_bytes());
            digest.update(&total.bytes.to_le_bytes());
        }
        digest.digest()
    }

    /// Writes a part of the index: some extents, and then `rest`.
    fn write_list(
        &mut self,
        partition: u32,
        extents: &[Extent],
        rest: &[u8],
    ) -> Result<Extent, Error> {
        let mut bytes = Vec::with_capacity(extents.len() * Extent::SIZE + rest.len());
        for extent in extents {
            extent.write_to(&mut bytes);
        }
        bytes.extend(rest);
        self.write_chunk(partition, index::first_crc(partition), &bytes)
    }

    fn write_chunk(
        &mut self,
        partition: u32,
        crc_before: u32,
        chunk: &[u8],
    ) -> Result<Extent, Error> {
        let extent = Extent {
            partition,
            offset: self.len,
            len: chunk.len() as u32,
            crc: index::extend_crc(crc_before, chunk),
        };
        self.write(chunk).map_err(|error| self.file.error(error))?;
        Ok(extent)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len() as u64;
        let memory = match &mut self.store {
            BodyStore::Disk(file) => return file.write_all(bytes),
            BodyStore::Memory(memory) => memory,
        };
        if memory.append(bytes) {
            return Ok(());
        }
        let mut file = BufWriter::with_capacity(WRITE_BYTES, File::create(&self.file.path)?);
        for page in &memory.pages {
            file.write_all(&page.bytes[..page.used])?;
        }
        file.write_all(bytes)?;
        self.store = BodyStore::Disk(file);
        Ok(())
    }
}
