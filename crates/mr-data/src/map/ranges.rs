//! Partitions that are ranges of keys, so that their order is that of the keys.

use mr_job::Span;

use crate::{Error, key};

/// Sorted bounds, each the first key of a partition after the first.
pub struct Ranges {
    bounds: Vec<Vec<u8>>,
    /// What all bounds start with.
    shared: Vec<u8>,
    /// Each bound's prefix from there on.
    prefixes: Vec<u64>,
}

impl Ranges {
    /// The ranges that a [`Sample`](super::Sample) has found. No bytes stand for one range.
    pub fn decode(bytes: &[u8]) -> Result<Self, Error> {
        if bytes.is_empty() {
            return Ok(Self::new(Vec::new()));
        }
        postcard::from_bytes(bytes)
            .map(Self::new)
            .or(Err(Error::Damaged))
    }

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
    pub fn find(&self, key: Span<'_, [u8]>) -> usize {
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
