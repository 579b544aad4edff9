//! Writes a body into memory while the pool has room, and to its file from then on.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use bytes::Bytes;

use super::{Body, Checker, Doomed, Extent, MAGIC, Scratch};
use crate::Error;
use crate::memory::{Pages, Share};

const FIRST_PAGE: usize = 256 << 10;
const HUGE_PAGE: usize = 2 << 20;

pub(crate) struct BodyWriter {
    path: Doomed,
    store: Store,
    len: u64,
    /// For each partition, its checksum so far and the extents of its chunks.
    partitions: Vec<(Checker, Vec<Extent>)>,
}

enum Store {
    Memory(Memory),
    Disk(BufWriter<File>),
}

struct Memory {
    /// Each page with how much of it is used.
    pages: Vec<(Pages<u8>, usize)>,
    share: Share,
}

impl Memory {
    /// Copies `bytes` into one page, if the pool allows.
    fn append(&mut self, bytes: &[u8]) -> bool {
        if self
            .pages
            .last()
            .is_none_or(|(page, used)| page.len() - used < bytes.len())
        {
            let small = self.pages.is_empty() && bytes.len() <= FIRST_PAGE;
            let pages = if self.pages.len() < 8 { 1 } else { 4 };
            let size = if small {
                FIRST_PAGE
            } else {
                bytes.len().next_multiple_of(pages * HUGE_PAGE)
            };
            if !self.share.grow(size) {
                return false;
            }
            self.pages.push((Pages::zeroed(size), 0));
        }
        let (page, used) = self.pages.last_mut().expect("there is a page with room");
        page[*used..][..bytes.len()].copy_from_slice(bytes);
        *used += bytes.len();
        true
    }

    fn freeze(mut self) -> (Vec<(u64, Bytes)>, Share) {
        let mut offset = 0;
        let freeze = |(page, used): (Pages<u8>, usize)| {
            let bytes = if used < FIRST_PAGE / 2 {
                self.share.shrink(page.len() - used);
                Bytes::copy_from_slice(&page[..used])
            } else {
                Bytes::from_owner(page).slice(..used)
            };
            offset += used as u64;
            (offset - used as u64, bytes)
        };
        (self.pages.into_iter().map(freeze).collect(), self.share)
    }
}

impl BodyWriter {
    pub(crate) fn new(scratch: &Scratch, partitions: u32) -> Self {
        Self {
            path: Doomed(scratch.path.clone()),
            store: Store::Memory(Memory {
                pages: Vec::new(),
                share: scratch.pool.share(),
            }),
            len: 0,
            partitions: (0..partitions)
                .map(|partition| (Checker::new(partition), Vec::new()))
                .collect(),
        }
    }

    /// Adds whole records to a partition.
    pub(crate) fn append(&mut self, partition: u32, chunk: &[u8]) -> Result<(), Error> {
        if !chunk.is_empty() {
            let (checker, extents) = &mut self.partitions[partition as usize];
            extents.push(Extent {
                offset: self.len,
                len: chunk.len() as u32,
                crc: checker.add(chunk),
            });
            self.write(chunk).map_err(|error| self.path.error(error))?;
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len() as u64;
        match &mut self.store {
            Store::Disk(file) => file.write_all(bytes),
            Store::Memory(memory) => {
                if !memory.append(bytes) {
                    let mut file = BufWriter::with_capacity(256 << 10, File::create(&self.path.0)?);
                    memory
                        .pages
                        .iter()
                        .try_for_each(|(page, used)| file.write_all(&page[..*used]))?;
                    file.write_all(bytes)?;
                    self.store = Store::Disk(file);
                }
                Ok(())
            }
        }
    }

    pub(crate) fn finish(mut self) -> Result<Body, Error> {
        let (mut table, mut digest) = (Vec::new(), xxhash_rust::xxh3::Xxh3::new());
        let partitions = self.partitions.len() as u32;
        for (partition, (checker, extents)) in (0..).zip(std::mem::take(&mut self.partitions)) {
            let list: Vec<u8> = extents
                .iter()
                .flat_map(|extent| extent.to_bytes())
                .collect();
            let crc = Checker::new(partition).add(&list);
            table.extend(
                Extent {
                    offset: self.len,
                    len: list.len() as u32,
                    crc,
                }
                .to_bytes(),
            );
            self.write(&list).map_err(|error| self.path.error(error))?;
            digest.update(&checker.0.to_le_bytes());
            digest.update(
                &extents
                    .iter()
                    .map(|extent| u64::from(extent.len))
                    .sum::<u64>()
                    .to_le_bytes(),
            );
        }
        let digest = digest.digest();
        table.extend(
            digest
                .to_le_bytes()
                .into_iter()
                .chain(partitions.to_le_bytes())
                .chain(MAGIC),
        );
        self.write(&table).map_err(|error| self.path.error(error))?;
        let memory = match self.store {
            Store::Memory(memory) => Some(memory.freeze()),
            Store::Disk(mut file) => file
                .flush()
                .map(|()| None)
                .map_err(|error| self.path.error(error))?,
        };
        Ok(Body {
            path: self.path,
            memory,
            len: self.len,
            partitions,
            digest,
        })
    }
}
