//! One stage of a job: its role, how far it is, and whether its partitions are skewed.

use mr_core::{EdgeKind, JobStatus, StageStatus};
use serde::Serialize;

/// A partition is skewed only if it is this many times the mean of the others.
const SKEW_FACTOR: u64 = 3;
/// A partition smaller than this is too small for its skew to matter.
const MIN_SKEW_BYTES: u64 = 256 << 10;
/// A task that has read all of its input is not done yet, so its stage must not show 100%.
const MAX_UNFINISHED_PROGRESS: f64 = 0.99;

/// What a stage counts as, wherever a job is summed up as maps and reducers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It looks at the input before the real work, and counts as neither.
    Sample,
    /// It reads no shuffle.
    Map,
    /// It reads a shuffle.
    Reduce,
}

impl Role {
    pub(crate) fn of(stage: &StageStatus) -> Self {
        let mut inputs = stage.inputs.iter();
        if stage.name == "sample" {
            Self::Sample
        } else if inputs.any(|edge| edge.kind != EdgeKind::Broadcast) {
            Self::Reduce
        } else {
            Self::Map
        }
    }

    /// The job's stages that have this role.
    pub(crate) fn stages(self, job: &JobStatus) -> impl Iterator<Item = &StageStatus> {
        let stages = job.stages.iter();
        stages.filter(move |stage| Self::of(stage) == self)
    }
}

/// A stage as the document holds it.
#[derive(Serialize)]
pub(crate) struct StageView {
    pub(crate) name: String,
    inputs: Vec<InputView>,
    finished: bool,
    #[serde(flatten)]
    pub(crate) tasks: TaskProgress,
    /// The bytes of each partition that it reads, once they are known.
    pub(crate) partitions: Vec<Option<u64>>,
    pub(crate) skew: Option<Skew>,
}

#[derive(Serialize)]
struct InputView {
    stage: u32,
    kind: &'static str,
}

impl StageView {
    pub(crate) fn new(stage: &StageStatus) -> Self {
        let inputs = stage.inputs.iter().map(|edge| InputView {
            stage: edge.stage,
            kind: match edge.kind {
                EdgeKind::Shuffle { .. } => "shuffle",
                EdgeKind::Broadcast => "broadcast",
            },
        });
        let partitions = stage.partitions.iter();
        Self {
            name: stage.name.clone(),
            inputs: inputs.collect(),
            finished: stage.is_finished,
            tasks: TaskProgress::of(stage),
            partitions: partitions.map(|read| Some(read.as_ref()?.bytes)).collect(),
            skew: Skew::of(stage),
        }
    }
}

/// How far the tasks of one stage, or of several, have come.
#[derive(Default, Serialize)]
pub(crate) struct TaskProgress {
    pub(crate) total: u64,
    pub(crate) idle: u64,
    pub(crate) running: u64,
    pub(crate) completed: u64,
    /// From 0 to 1.
    pub(crate) progress: f64,
}

impl TaskProgress {
    pub(crate) fn of(stage: &StageStatus) -> Self {
        Self::sum([stage])
    }

    /// Each stage counts alike towards `progress`, because one that is not planned has no weight.
    pub(crate) fn sum<'a>(stages: impl IntoIterator<Item = &'a StageStatus>) -> Self {
        let mut sum = Self::default();
        let mut stage_count = 0;
        for stage in stages {
            sum.total += u64::from(stage.tasks.total());
            sum.idle += u64::from(stage.tasks.idle);
            sum.running += u64::from(stage.tasks.running);
            sum.completed += u64::from(stage.tasks.completed);
            sum.progress += fraction_done(stage);
            stage_count += 1;
        }
        if stage_count == 0 {
            sum.progress = 1.0;
        } else {
            sum.progress /= f64::from(stage_count);
        }
        sum
    }

    /// Rounded down, so that 100 means done.
    pub(crate) fn percent(&self) -> u64 {
        (self.progress * 100.0) as u64
    }
}

/// Goes by weight where the stage has any, and else by tasks.
fn fraction_done(stage: &StageStatus) -> f64 {
    let tasks = stage.tasks;
    if tasks.completed == tasks.total() {
        1.0
    } else if stage.weight_total == 0 {
        f64::from(tasks.completed) / f64::from(tasks.total())
    } else {
        (stage.weight_done as f64 / stage.weight_total as f64).min(MAX_UNFINISHED_PROGRESS)
    }
}

/// A partition that is far larger than the others of its stage.
#[derive(Clone, Serialize)]
pub(crate) struct Skew {
    pub(crate) stage: String,
    pub(crate) partition: usize,
    pub(crate) bytes: u64,
    pub(crate) others_mean_bytes: u64,
    pub(crate) heaviest_key: Option<String>,
}

impl Skew {
    fn of(stage: &StageStatus) -> Option<Self> {
        let partitions = stage.partitions.iter().enumerate();
        let known: Vec<_> = partitions
            .filter_map(|(index, read)| Some((index, read.as_ref()?)))
            .collect();
        let &(partition, largest) = known.iter().max_by_key(|(_, read)| read.bytes)?;
        let total_bytes: u64 = known.iter().map(|(_, read)| read.bytes).sum();
        let others = known.len() as u64 - 1;
        let others_mean_bytes = (total_bytes - largest.bytes).checked_div(others)?;
        if largest.bytes < MIN_SKEW_BYTES || largest.bytes / SKEW_FACTOR < others_mean_bytes {
            return None;
        }
        Some(Self {
            stage: stage.name.clone(),
            partition,
            bytes: largest.bytes,
            others_mean_bytes,
            heaviest_key: largest.heaviest_key.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{MIB, shuffling};

    #[test]
    fn only_a_large_outlier_is_skewed() {
        let skewed = |partitions: &[_]| {
            let skew = Skew::of(&shuffling("reduce", 0, 1, partitions))?;
            Some((skew.partition, skew.others_mean_bytes))
        };
        assert_eq!(
            skewed(&[Some(MIB), None, Some(9 * MIB), Some(3 * MIB)]),
            Some((2, 2 * MIB))
        );
        assert_eq!(skewed(&[Some(MIB), Some(0)]), Some((0, 0)));
        assert_eq!(skewed(&[]), None);
        assert_eq!(skewed(&[Some(MIB), None]), None);
        assert_eq!(skewed(&[Some(MIB), Some(2 * MIB)]), None);
        assert_eq!(skewed(&[Some(900), Some(1)]), None);
    }
}
