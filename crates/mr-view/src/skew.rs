//! The sizes of a stage's partitions, and whether one is far larger than the others.

use indicatif::HumanBytes;
use mr_core::{Edge, EdgeKind, StageStatus};
use serde::Serialize;

use crate::text;

/// A partition is skewed only if it is this many times the mean of the others.
const SKEW_FACTOR: u64 = 3;
/// A partition smaller than this is too small for its skew to matter.
const MIN_SKEW_BYTES: u64 = 256 << 10;
/// A sampled key is named only if its partition is at most this many times as large as it is.
const HOT_KEY_FACTOR: u64 = 4;

/// The size of one partition.
#[derive(Clone, Copy)]
pub(crate) struct PartitionBytes {
    pub(crate) bytes: u64,
    /// Whether it comes from the earlier stages' reports, because no task has read all of it.
    pub(crate) is_estimate: bool,
}

/// The bytes of each partition that a stage reads, where its tasks have counted all of them.
pub(crate) fn exact_bytes(stage: &StageStatus) -> Vec<Option<u64>> {
    // The tasks of a join, whose partitions may be spread, count only one of its sides.
    let may_spread = |edge: &Edge| {
        matches!(
            edge.kind,
            EdgeKind::Shuffle {
                spread_above: Some(_)
            }
        )
    };
    let counts_all = !stage.inputs.iter().any(may_spread);
    let mut exact = Vec::new();
    for (read, &expected) in stage.partitions.iter().zip(&stage.expected_bytes) {
        let bytes = read.as_ref().map(|read| read.bytes);
        // A task that needs only the start of a partition reports no bytes for it.
        exact.push(bytes.filter(|&bytes| counts_all && (bytes > 0 || expected == 0)));
    }
    exact
}

/// The size of each partition that a stage reads. There are none while nothing is known.
pub(crate) fn sizes(stage: &StageStatus) -> Vec<PartitionBytes> {
    let mut sizes = Vec::new();
    for (exact, &expected) in exact_bytes(stage).into_iter().zip(&stage.expected_bytes) {
        sizes.push(PartitionBytes {
            bytes: exact.unwrap_or(expected),
            is_estimate: exact.is_none(),
        });
    }
    if sizes.iter().all(|size| size.bytes == 0) {
        sizes.clear();
    }
    sizes
}

/// A number of bytes, marked if it is an estimate.
pub(crate) fn bytes_in_words(bytes: u64, is_estimate: bool) -> String {
    let about = if is_estimate { "about " } else { "" };
    format!("{about}{}", HumanBytes(bytes))
}

/// A partition that is far larger than the others of its stage.
#[derive(Clone, Serialize)]
pub(crate) struct Skew {
    pub(crate) stage: String,
    pub(crate) partition: usize,
    pub(crate) bytes: u64,
    others_mean_bytes: u64,
    /// Whether some of the sizes are estimates.
    estimated: bool,
    /// The key with the most values, as its reducer counted them.
    heaviest_key: Option<String>,
    /// The key that fills much of it, by the samples of the tasks that made it.
    sampled_key: Option<String>,
    /// Whether more data is still to come.
    #[serde(skip)]
    is_growing: bool,
}

impl Skew {
    pub(crate) fn of(
        stage: &StageStatus,
        sizes: &[PartitionBytes],
        is_growing: bool,
    ) -> Option<Self> {
        let (partition, largest) = sizes
            .iter()
            .enumerate()
            .max_by_key(|(_, size)| size.bytes)?;
        let total_bytes: u128 = sizes.iter().map(|size| u128::from(size.bytes)).sum();
        let others_bytes = total_bytes - u128::from(largest.bytes);
        let others_mean_bytes = others_bytes.checked_div(sizes.len() as u128 - 1)? as u64;
        if largest.bytes < MIN_SKEW_BYTES || largest.bytes / SKEW_FACTOR < others_mean_bytes {
            return None;
        }
        let least_hot_bytes = stage.expected_bytes[partition] / HOT_KEY_FACTOR;
        let hot_keys = stage.hot_keys.iter();
        let hot_key = hot_keys
            .filter(|hot| hot.partition as usize == partition && hot.bytes >= least_hot_bytes)
            .max_by_key(|hot| hot.bytes);
        // Sorted input fills one partition after another, which is no skew.
        if is_growing && hot_key.is_none() {
            return None;
        }
        let read = stage.partitions[partition].as_ref();
        Some(Self {
            stage: stage.name.clone(),
            partition,
            bytes: largest.bytes,
            others_mean_bytes,
            estimated: sizes.iter().any(|size| size.is_estimate),
            heaviest_key: read.and_then(|read| read.heaviest_key.clone()),
            sampled_key: hot_key.map(|hot| hot.key.clone()),
            is_growing,
        })
    }

    /// What is said of it beside its stage.
    pub(crate) fn in_words(&self) -> String {
        format!("skew: {}", self.clauses(false).join("; "))
    }

    /// A clause on the sizes, and one on the key if that is known. Both are escaped.
    pub(crate) fn clauses(&self, names_stage: bool) -> Vec<String> {
        let mut partition = format!("partition {}", self.partition);
        if names_stage {
            partition += &format!(" of {}", self.stage);
        }
        let bytes = bytes_in_words(self.bytes, self.estimated);
        let so_far = if self.is_growing { " so far" } else { "" };
        let others = bytes_in_words(self.others_mean_bytes, self.estimated);
        let mut clauses = vec![format!(
            "{partition} holds {bytes}{so_far}, and the others {others} on average"
        )];
        if let Some(key) = &self.heaviest_key {
            clauses.push(format!("its heaviest key is {key}"));
        } else if let Some(key) = &self.sampled_key {
            clauses.push(format!("by a sample, its heaviest key is {key}"));
        }
        clauses.iter().map(|clause| text::line(clause)).collect()
    }
}

#[cfg(test)]
mod tests {
    use mr_core::HotKey;

    use super::*;
    use crate::fixtures::{MIB, shuffling};

    fn skew_of(stage: &StageStatus, is_growing: bool) -> Option<Skew> {
        Skew::of(stage, &sizes(stage), is_growing)
    }

    #[test]
    fn only_a_large_outlier_is_skewed() {
        let skewed = |partitions: &[_]| {
            let skew = skew_of(&shuffling("reduce", 0, 1, partitions), false)?;
            Some((skew.partition, skew.others_mean_bytes))
        };
        assert_eq!(
            skewed(&[Some(MIB), Some(9 * MIB), Some(3 * MIB)]),
            Some((1, 2 * MIB))
        );
        assert_eq!(skewed(&[Some(MIB), Some(0)]), Some((0, 0)));
        assert_eq!(skewed(&[]), None);
        assert_eq!(skewed(&[Some(MIB)]), None);
        assert_eq!(skewed(&[Some(MIB), Some(2 * MIB)]), None);
        assert_eq!(skewed(&[Some(900), Some(1)]), None);
    }

    #[test]
    fn one_side_of_a_join_does_not_pass_for_its_partition() {
        let mut join = shuffling("join", 1, 1, &[Some(1), Some(2)]);
        join.inputs = vec![Edge::spread(0, 1), Edge::spread(1, 1)];
        join.expected_bytes = vec![10, 20];
        let sizes = sizes(&join).into_iter();
        let words = sizes.map(|size| bytes_in_words(size.bytes, size.is_estimate));
        assert_eq!(words.collect::<Vec<_>>(), ["about 10 B", "about 20 B"]);
    }

    #[test]
    fn a_partition_that_is_not_read_yet_has_the_maps_estimate() {
        let mut stage = shuffling("reduce", 1, 2, &[Some(1), None]);
        stage.expected_bytes = vec![1, MIB];
        assert_eq!(
            skew_of(&stage, false).unwrap().clauses(false),
            ["partition 1 holds about 1.00 MiB, and the others about 1 B on average"]
        );
        assert!(skew_of(&stage, true).is_none());
        stage.hot_keys.push(HotKey {
            partition: 1,
            key: "hot".into(),
            bytes: MIB / 2,
        });
        let clauses = skew_of(&stage, true).unwrap().clauses(false);
        assert!(clauses[0].contains("1.00 MiB so far"), "{clauses:?}");
        assert_eq!(clauses[1], "by a sample, its heaviest key is hot");
    }
}
