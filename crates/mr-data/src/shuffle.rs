//! How partitions enter and leave a task.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use mr_core::Input;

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
    /// Starts to fetch these partitions of these tasks' outputs along an edge.
    fn fetch(&self, edge: usize, tasks: Range<u32>, partitions: Range<u32>)
    -> Box<dyn Chunks + '_>;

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
    tasks: Range<u32>,
    /// The chunks of each partition, if all were fetched at once.
    fetched: Option<BTreeMap<u32, VecDeque<Chunk>>>,
}

impl<'a> PartitionReader<'a> {
    /// Sizes are only estimates, so if the partitions turn out to exceed `memory`, each is fetched
    /// when it is asked for.
    pub(crate) fn new(
        upstream: &'a dyn Upstream,
        edge: usize,
        input: &Input,
        memory: usize,
    ) -> Result<Self, Error> {
        let mut reader = Self {
            upstream,
            edge,
            tasks: input.tasks.clone(),
            fetched: None,
        };
        if input.partitions.len() < 2 {
            return Ok(reader);
        }
        let mut fetched: BTreeMap<u32, VecDeque<Chunk>> = BTreeMap::new();
        let mut bytes = 0;
        let mut chunks = upstream.fetch(edge, input.tasks.clone(), input.partitions.clone());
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

    /// The chunks of one partition.
    pub fn open(&self, partition: u32) -> Box<dyn Chunks + 'a> {
        match &self.fetched {
            Some(fetched) => Box::new(fetched.get(&partition).cloned().unwrap_or_default()),
            None => self
                .upstream
                .fetch(self.edge, self.tasks.clone(), partition..partition + 1),
        }
    }
}

impl Chunks for VecDeque<Chunk> {
    fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(self.pop_front())
    }
}

/// The chunks of one stream after those of another. Each starts when it is first read.
impl Chunks for VecDeque<Box<dyn Chunks + '_>> {
    fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        while let Some(first) = self.front_mut() {
            if let Some(chunk) = first.next_chunk()? {
                return Ok(Some(chunk));
            }
            self.pop_front();
        }
        Ok(None)
    }
}
