//! Which partition a key goes to.

use mr_job::{Fatal, Job, Key, Partition, Span};
use serde::Serialize;

use super::digest::EmittedDigest;
use super::pairs::Pairs;
use super::ranges::Ranges;
use super::scatter::Scatter;
use crate::{Error, Task, key};

/// The partition that a key's hash picks, which is the same on every machine.
#[inline(always)]
pub fn partition_by_hash(key: Span<'_, [u8]>, partitions: u32) -> usize {
    (((key::stable_hash(key) >> 32) * u64::from(partitions)) >> 32) as usize
}

pub(crate) trait Partitioner {
    fn partition(&mut self, key: Span<'_, [u8]>, partitions: u32) -> Result<usize, Error>;
}

pub(crate) struct ByHash;

impl Partitioner for ByHash {
    #[inline(always)]
    fn partition(&mut self, key: Span<'_, [u8]>, partitions: u32) -> Result<usize, Error> {
        Ok(partition_by_hash(key, partitions))
    }
}

/// Partitions as [`Job::PARTITION`] says.
pub(crate) struct ByJob<'a, J: Job> {
    job: &'a J,
    ranges: Ranges,
    decoded: <J::Key as Key>::Buffer,
}

impl<'a, J: Job> ByJob<'a, J> {
    /// `ranges` is the result of the job's sample task, if it has one.
    pub(crate) fn new(job: &'a J, ranges: &[u8]) -> Result<Self, Error> {
        Ok(Self {
            job,
            ranges: Ranges::decode(ranges)?,
            decoded: Default::default(),
        })
    }
}

impl<J: Job> Partitioner for ByJob<'_, J> {
    #[inline(always)]
    fn partition(&mut self, key: Span<'_, [u8]>, partitions: u32) -> Result<usize, Error> {
        Ok(match J::PARTITION {
            Partition::Hash => partition_by_hash(group::<J>(key), partitions),
            Partition::Range => self.ranges.find(group::<J>(key)),
            Partition::By(partition) => {
                let Some(key) = J::Key::decode(key.get(), &mut self.decoded) else {
                    return Err(Error::Damaged);
                };
                match partition(self.job, key, partitions) {
                    chosen if chosen < partitions => chosen as usize,
                    chosen => Err(Fatal(format!(
                        "the job chose partition {chosen} of {partitions}"
                    )))?,
                }
            }
        })
    }
}

#[inline(always)]
pub(super) fn group<J: Job>(key: Span<'_, [u8]>) -> Span<'_, [u8]> {
    if J::GROUP_BY.is_some() {
        key.take(mr_job::engine::group_of::<J>(&key).len())
    } else {
        key
    }
}

/// Puts each pair into the partition that its key picks.
pub(crate) struct Partitioned<'a, P> {
    pub(super) scatter: Scatter<'a>,
    partitioner: P,
    partitions: u32,
    first_digest: EmittedDigest,
}

impl<'a, P: Partitioner> Partitioned<'a, P> {
    /// `ranges` is what the partitioner was made from, if anything.
    pub(crate) fn new(task: &'a Task, partitioner: P, ranges: &[u8]) -> Self {
        let partitions = task.assignment.partitions;
        Self {
            scatter: Scatter::new(task),
            partitioner,
            partitions,
            first_digest: EmittedDigest::new(partitions, ranges),
        }
    }
}

impl<P: Partitioner> Pairs for Partitioned<'_, P> {
    const COMBINES: bool = true;

    fn first_digest(&self) -> EmittedDigest {
        self.first_digest
    }

    #[inline(always)]
    fn push<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, value: &V) -> Result<(), Error> {
        let partition = self.partitioner.partition(key, self.partitions)?;
        self.scatter.push(partition, key, value)
    }
}
