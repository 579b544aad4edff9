//! Plans the tasks of a stage that shuffles, from the sizes that its inputs reported.
//!
//! Small neighbouring partitions share a task, so that the work of fetching follows the data and not
//! the number of partitions. A partition that is far larger than the others is spread over several
//! tasks, if an edge allows that.

use alloc::vec::Vec;

use super::{locality::Vote, stage::Stage};
use crate::{
    StagePlan, Tasks, WorkerId,
    journal::{Portion, SpreadPiece},
};

/// What a partition weighs beyond its bytes, since even an empty one takes time.
const PARTITION_OVERHEAD: u64 = 64;

/// The portions for a stage whose inputs have `partitions` each. Merging leaves it `least_tasks`.
///
/// How a partition is spread depends on the sizes alone, so every run spreads it alike.
pub fn portions(
    plan: &StagePlan,
    stages: &[Stage],
    partitions: u32,
    least_tasks: u64,
) -> Vec<Portion> {
    let weights: Vec<u64> = (0..partitions)
        .map(|partition| {
            let inputs = plan.shuffles().map(|edge| &stages[edge.stage as usize]);
            let bytes = inputs.map(|input| input.sizes.bytes(partition));
            let extra = match &plan.tasks {
                Tasks::ByPartitionPlus(weights) => weights[partition as usize],
                _ => 0,
            };
            bytes.fold(
                extra.saturating_add(PARTITION_OVERHEAD),
                u64::saturating_add,
            )
        })
        .collect();
    let total = weights.iter().copied().fold(0, u64::saturating_add);
    let merge_below = match plan.tasks {
        Tasks::ByPartition { merge_below } => merge_below.min(total / least_tasks.max(1)),
        Tasks::Listed(_) | Tasks::ByPartitionPlus(_) => 0,
    };
    let mean = total / u64::from(partitions);

    let mut portions: Vec<Portion> = Vec::new();
    for (partition, weight) in (0..).zip(weights) {
        if let Some(pieces) = spread(plan, stages, partition, weight, mean) {
            portions.extend(pieces);
        } else if let Some(last) = portions.last_mut()
            && last.spread_over.is_none()
            && last.weight.saturating_add(weight) <= merge_below
        {
            last.partitions.end += 1;
            last.weight += weight;
        } else {
            portions.push(Portion {
                partitions: partition..partition + 1,
                spread_over: None,
                weight,
            });
        }
    }
    portions
}

/// The pieces of one partition, if it may be spread and is large enough for that.
fn spread(
    plan: &StagePlan,
    stages: &[Stage],
    partition: u32,
    weight: u64,
    mean: u64,
) -> Option<Vec<Portion>> {
    let (position, edge) = plan
        .inputs
        .iter()
        .enumerate()
        .filter(|(_, edge)| edge.spread_above().is_some())
        .max_by_key(|(_, edge)| stages[edge.stage as usize].sizes.bytes(partition))?;
    let input = &stages[edge.stage as usize];
    let bytes = input.sizes.bytes(partition);
    // Each piece reads the other inputs whole, so it should have at least as much of this one.
    let copied = weight - bytes;
    let least_piece = edge.spread_above()?.max(mean).max(copied).max(1);
    let outputs = u64::from(input.planned_len());
    let pieces = (bytes / least_piece).min(outputs);
    if pieces < 2 {
        return None;
    }
    let boundary = |piece: u64| (outputs * piece / pieces) as u32;
    let portions = (0..pieces).map(|piece| Portion {
        partitions: partition..partition + 1,
        spread_over: Some(SpreadPiece {
            edge: position,
            tasks: boundary(piece)..boundary(piece + 1),
        }),
        weight: copied + bytes / pieces,
    });
    Some(portions.collect())
}

/// The worker that holds most of a portion, if one clearly does.
pub fn home(plan: &StagePlan, stages: &[Stage], portion: &Portion) -> Option<WorkerId> {
    if portion.spread_over.is_some() {
        return None;
    }
    let mut vote = Vote::default();
    for edge in plan.shuffles() {
        for partition in portion.partitions.clone() {
            vote.merge(stages[edge.stage as usize].locality.vote(partition));
        }
    }
    vote.clear_winner(portion.weight)
}
