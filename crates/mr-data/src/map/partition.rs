//! Which partition a key goes to.

use mr_job::{Fatal, Job, Key, Partition, Span};

use crate::{Error, key};

pub(crate) struct Partitioner<'a, J: Job> {
    job: &'a J,
    partitions: u32,
    ranges: Ranges,
    decoded: <J::Key as Key>::Buffer,
}

impl<'a, J: Job> Partitioner<'a, J> {
    /// `sample` is the result of the job's sample task, if it has one.
    pub(crate) fn new(job: &'a J, partitions: u32, sample: &[u8]) -> Result<Self, Error> {
        let bounds = if sample.is_empty() {
            Vec::new()
        } else {
            postcard::from_bytes(sample).or(Err(Error::Damaged))?
        };
        Ok(Self {
            job,
            partitions,
            ranges: Ranges::new(bounds),
            decoded: Default::default(),
        })
    }

    #[inline(always)]
    pub(crate) fn partition(&mut self, key: Span<'_, [u8]>) -> Result<usize, Error> {
        Ok(match J::PARTITION {
            Partition::Hash => {
                (((key::stable_hash(group::<J>(key)) >> 32) * u64::from(self.partitions)) >> 32)
                    as usize
            }
            Partition::Range => self.ranges.find(group::<J>(key)),
            Partition::By(partition) => {
                let Some(key) = J::Key::decode(key.get(), &mut self.decoded) else {
                    return Err(Error::Damaged);
                };
                match partition(self.job, key, self.partitions) {
                    chosen if chosen < self.partitions => chosen as usize,
                    chosen => Err(Fatal(format!(
                        "the job chose partition {chosen} of {}",
                        self.partitions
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

/// Sorted bounds, each the first key of a partition after the first.
struct Ranges {
    bounds: Vec<Vec<u8>>,
    /// What all bounds start with.
    shared: Vec<u8>,
    /// Each bound's prefix from there on.
    prefixes: Vec<u64>,
}

impl Ranges {
    fn new(bounds: Vec<Vec<u8>>) -> Self {
        let shared = bounds
            .first()
            .zip(bounds.last())
            .map_or(&[][..], |(a, z)| &a[..key::shared_len(a, z)]);
        let prefixes = bounds
            .iter()
            .map(|bound| key::prefix(bound[..].into(), shared.len()))
            .collect();
        Self {
            shared: shared.to_vec(),
            prefixes,
            bounds,
        }
    }

    /// How many bounds are at most `key`.
    #[inline(always)]
    fn find(&self, key: Span<'_, [u8]>) -> usize {
        if !self.shared.is_empty() && !key.starts_with(&self.shared) {
            return if *key < *self.shared {
                0
            } else {
                self.bounds.len()
            };
        }
        let prefix = key::prefix(key, self.shared.len());
        let below = self.prefixes.partition_point(|&bound| bound < prefix);
        if self.prefixes.get(below) != Some(&prefix) {
            return below;
        }
        below + self.bounds[below..].partition_point(|bound| **bound <= *key)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::key::tests::keys;

    proptest! {
        #[test]
        fn ranges_agree_with_counting(mut bounds in vec(keys(), 0..6), key in keys()) {
            bounds.sort();
            let expected = bounds.iter().filter(|bound| **bound <= key).count();
            prop_assert_eq!(Ranges::new(bounds).find(key[..].into()), expected);
        }
    }
}
