//! How partitions enter and leave a task.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;

use crate::Error;

/// Whole records of one partition, verified against their checksum.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// The partition.
    pub partition: u32,
    /// The records.
    pub records: Bytes,
}

/// The chunks of some partitions of an earlier stage.
pub trait Chunks: Send {
    /// The next chunk: those of the stage's first task, then those of its second, and so on. Within
    /// a task they come by partition, and in the order in which they were written.
    fn next_chunk(&mut self) -> Result<Option<Chunk>, Error>;
}

/// The earlier stages that a task reads. An edge is a position in its stage's inputs.
pub trait Upstream: Send + Sync {
    /// Starts to fetch these partitions along an edge.
    fn fetch(&self, edge: usize, partitions: Range<u32>) -> Box<dyn Chunks + '_>;

    /// What each task gave as its result, along an edge from a stage without partitions.
    fn results(&self, edge: usize) -> Result<Vec<Vec<u8>>, Error>;
}

/// Takes the partitions that a task makes.
pub trait Downstream: Send + Sync {
    /// Adds whole records to a partition.
    fn append(&self, partition: u32, records: &[u8]) -> Result<(), Error>;
}

/// Hands out the partitions of one edge, one after another.
///
/// Partitions share a task because they are small, and asking every holder for each would cost far
/// more than their data does. So they are fetched in one pass, and wait here.
pub struct PartitionReader<'a> {
    upstream: &'a dyn Upstream,
    edge: usize,
    /// The chunks of each partition, if all were fetched at once.
    fetched: Option<BTreeMap<u32, VecDeque<Chunk>>>,
}

impl<'a> PartitionReader<'a> {
    /// Sizes are only estimates, so if the partitions turn out to exceed `memory`, each is fetched
    /// when it is asked for.
    pub(crate) fn new(
        upstream: &'a dyn Upstream,
        edge: usize,
        partitions: Range<u32>,
        memory: usize,
    ) -> Result<Self, Error> {
        let mut reader = Self {
            upstream,
            edge,
            fetched: None,
        };
        if partitions.len() < 2 {
            return Ok(reader);
        }
        let mut fetched: BTreeMap<u32, VecDeque<Chunk>> = BTreeMap::new();
        let mut bytes = 0;
        let mut chunks = upstream.fetch(edge, partitions);
        while let Some(chunk) = chunks.next_chunk()? {
            bytes += chunk.records.len() + size_of::<Chunk>();
            if bytes > memory {
                return Ok(reader);
            }
            fetched.entry(chunk.partition).or_default().push_back(chunk);
        }
        reader.fetched = Some(fetched);
        Ok(reader)
    }

    /// The chunks of one partition. Each partition can be taken once.
    pub fn take(&mut self, partition: u32) -> Box<dyn Chunks + 'a> {
        match &mut self.fetched {
            Some(fetched) => Box::new(fetched.remove(&partition).unwrap_or_default()),
            None => self.upstream.fetch(self.edge, partition..partition + 1),
        }
    }
}

impl Chunks for VecDeque<Chunk> {
    fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(self.pop_front())
    }
}
