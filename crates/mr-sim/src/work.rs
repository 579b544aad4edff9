//! What the model's tasks compute: just enough that a wrong read shows in every later result.
//!
//! Each task makes one number, its *total*, which stands for every partition of its output. A task
//! is linear in each input that may be spread, as a join is in its sides, and in no other. So the sum
//! of a stage's totals does not depend on how its partitions were merged or spread. Its items each
//! make a share of that total, so neither does the sum depend on where tasks were cut.

use std::num::Wrapping;

use mr_core::{Assignment, Edge, EdgeKind, JobPlan, Output, PartitionSize, Rest, Sizes, Task};

/// How a job's tasks behave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// A task always gives the same output.
    Steady,
    /// A task's output depends on the attempt.
    Varying,
    /// Attempts often stop early, and leave the rest of their items to new tasks.
    Slow {
        /// Whether a task's output also depends on the attempt.
        varies: bool,
    },
    /// This task kills every process that runs it, so the job must fail.
    Deadly(Task),
    /// The crash test of MIT's 6.5840 lab. Every task of the first stage, and the first four of each
    /// other, kills its worker one time in three and sleeps up to ten seconds one time in three.
    Crashing,
}

pub type ModelValue = Wrapping<u64>;

/// The counter that each task adds one to.
pub const TASKS: &str = "tasks";
/// The counter that each task adds its [`checksum`] to.
pub const CHECKSUM: &str = "checksum";

/// How many different outputs a task that varies can give. They are few, so that some reruns agree.
const VARIANTS: u64 = 3;
/// How many items each planned task has.
const ITEMS: u64 = 6;
const HOT_PARTITION_BYTES: u64 = 5_000;
const MAX_PARTITION_BYTES: u64 = 100;

/// A task's result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelResult {
    pub total: ModelValue,
    /// The part of the total that came from the attempt, and not from the input.
    pub whim: ModelValue,
}

impl ModelResult {
    pub fn decode(result: &[u8]) -> Self {
        let (numbers, _) = result.as_chunks();
        Self {
            total: Wrapping(u64::from_le_bytes(numbers[0])),
            whim: Wrapping(u64::from_le_bytes(numbers[1])),
        }
    }

    pub fn encode(self) -> Vec<u8> {
        [self.total.0.to_le_bytes(), self.whim.0.to_le_bytes()].concat()
    }
}

/// What an attempt makes. For each of its inputs, `sums` adds up the totals that it has fetched.
pub fn run(
    plan: &JobPlan,
    behaviour: Behaviour,
    assignment: &Assignment,
    sums: &[ModelValue],
) -> Output {
    let Assignment { task, attempt, .. } = *assignment;
    let edges = &plan.stages[task.stage as usize].inputs;
    let mut total = Wrapping(0);
    match edges.iter().position(is_shuffle) {
        Some(shuffle) => {
            for partition in assignment.inputs[shuffle].partitions.clone() {
                total += unit(plan, task.stage, partition, sums);
            }
        }
        None => total = unit(plan, task.stage, assignment.stretch.planned, sums),
    }
    let items = &assignment.stretch.items;
    let mut rest = None;
    if matches!(behaviour, Behaviour::Slow { .. }) && assignment.may_stop {
        rest = stop_early(assignment);
    }
    let end = rest.as_ref().map_or(items.end, |rest| rest.items.start);
    total *= share_before(end) - share_before(items.start);

    let mut whim = Wrapping(0);
    if matches!(
        behaviour,
        Behaviour::Varying | Behaviour::Slow { varies: true }
    ) {
        whim += hash([task.stage.into(), task.index.into(), attempt.0 % VARIANTS]);
    }
    total += whim;
    Output {
        digest: total.0,
        sizes: sizes(task, assignment.partitions),
        result: ModelResult { total, whim }.encode(),
        counters: [(TASKS.into(), 1), (CHECKSUM.into(), checksum(total.0))].into(),
        read: Vec::new(),
        hot_key: None,
        rest,
    }
}

/// What an attempt leaves. It depends on the attempt, so a backup stops elsewhere.
fn stop_early(assignment: &Assignment) -> Option<Rest> {
    let mut rng = fastrand::Rng::with_seed(hash([assignment.attempt.0]));
    let items = &assignment.stretch.items;
    let end = items.end.min(ITEMS);
    let stop = items.start + rng.u64(1..2 * ITEMS);
    if stop >= end {
        return None;
    }
    let counted_end = rng.u64(stop + 1..=end);
    Some(Rest {
        done: stop - items.start,
        items: stop..counted_end,
        tasks: rng.u32(1..=2),
        grain: rng.u64(1..=3),
        item_size: 1,
        uncounted: (counted_end..end).filter(|_| rng.bool()).collect(),
    })
}

/// The share of a planned task's total that the items before a position make.
fn share_before(position: u64) -> ModelValue {
    match position {
        0 => Wrapping(0),
        ITEMS.. => Wrapping(1),
        _ => Wrapping(hash([position])),
    }
}

/// What a stage makes of one partition or, if it does not shuffle, in one of its listed tasks.
pub fn unit(plan: &JobPlan, stage: u32, index: u32, sums: &[ModelValue]) -> ModelValue {
    let mut mixed = hash([plan.id.0, stage.into(), index.into()]);
    let mut factor = Wrapping(1);
    for (edge, &sum) in plan.stages[stage as usize].inputs.iter().zip(sums) {
        if may_spread(edge) {
            factor *= sum;
        } else {
            mixed = hash([mixed, sum.0]);
        }
    }
    // An odd number can be divided out again, so no difference in the factor is lost.
    factor * Wrapping(mixed | 1)
}

pub fn is_shuffle(edge: &Edge) -> bool {
    edge.kind != EdgeKind::Broadcast
}

pub fn may_spread(edge: &Edge) -> bool {
    matches!(
        edge.kind,
        EdgeKind::Shuffle {
            spread_above: Some(_)
        }
    )
}

pub fn checksum(digest: u64) -> u64 {
    digest >> 32
}

/// One partition of each stage is hot, so that its readers both spread and merge.
fn sizes(task: Task, partitions: u32) -> Sizes {
    Sizes::of((0..partitions).map(|partition| PartitionSize {
        partition,
        bytes: if partition == task.stage % partitions {
            HOT_PARTITION_BYTES
        } else {
            hash([task.index.into(), partition.into()]) % MAX_PARTITION_BYTES
        },
    }))
}

fn hash<const N: usize>(values: [u64; N]) -> u64 {
    const ODD_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let step = |hash: u64, value: u64| (hash ^ value).wrapping_mul(ODD_MULTIPLIER).rotate_left(29);
    values.into_iter().fold(ODD_MULTIPLIER, step)
}
