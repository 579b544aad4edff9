//! Joins two sets of pairs by their keys.
//!
//! The right side is shared out by hash, and then measured. If it is small, every task of the left
//! side gets all of it, and the left side is not shuffled. If not, the left side is shared out too, and
//! each partition is joined on its own. The plan has stages for both ways, and the tasks of the way
//! that is not taken end at once.

mod partition;

use std::rc::Rc;
use std::sync::Arc;

use mr_core::Edge;
use mr_data::{LookupTable, Task, TaskOutput, Wanted};
use mr_job::Result;
use mr_job::engine::decode_value;

use super::broadcast::SharedByTasks;
use crate::branch::{Branch, BranchPlan, Head, Way};
use crate::data::{Data, not_of_a_line};
use crate::flow::Makes;
use crate::item::{Item, with_item};
use crate::key::{Arena, FlowKey, KeyBuffer};
use crate::lend::Lend;
use crate::steps::Steps;
use crate::work::chain;
use partition::{Sides, join_partition};

/// A right side of up to this many bytes is given to every task. It is fixed, so that the order of a
/// join's items does not depend on any worker's memory.
const SMALL_BYTES: usize = 4 << 20;
/// Each join that may be a broadcast adds a way in which its pairs may come, and each way is a stage of
/// every later join. So that a long row of joins has few stages, it starts afresh at this many.
const MAX_WAYS: usize = 8;
/// A partition with a hot key is spread over tasks of at least this many bytes.
const SPREAD_ABOVE: u64 = 128 << 10;

/// Which items a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
}

impl JoinKind {
    fn gives_lone_left(self) -> bool {
        matches!(self, Self::Left | Self::Full | Self::Anti)
    }
}

/// The pairs of a join come in an order of its choosing. Either side may exceed memory.
/// Put the smaller on the right, since only that one can be broadcast.
impl<'a, K: 'a, L: 'a, S: Steps<'a, Out = (K, L)>> Data<'a, (K, L), S> {
    /// Each value of this set with each value of `right` that has its key.
    pub fn join<R: Item<'a>>(
        self,
        right: Data<'a, (K, R), impl Steps<'a, Out = (K, R)>>,
    ) -> Data<'a, (K, (L, R))>
    where
        K: FlowKey<'a> + Clone,
        L: Item<'a> + Clone,
    {
        self.join_as(JoinKind::Inner, right, |key, left, right| {
            Some((key, (left?, right?)))
        })
    }

    /// Like [`join`](Self::join), and also each value of this set whose key `right` lacks.
    pub fn left_join<R: Item<'a>>(
        self,
        right: Data<'a, (K, R), impl Steps<'a, Out = (K, R)>>,
    ) -> Data<'a, (K, (L, Option<R>))>
    where
        K: FlowKey<'a> + Clone,
        L: Item<'a> + Clone,
    {
        self.join_as(JoinKind::Left, right, |key, left, right| {
            Some((key, (left?, right)))
        })
    }

    /// Like [`join`](Self::join), and also each value of either set whose key the other lacks.
    pub fn full_join<R: Item<'a>>(
        self,
        right: Data<'a, (K, R), impl Steps<'a, Out = (K, R)>>,
    ) -> Data<'a, (K, EitherOrBoth<L, R>)>
    where
        K: FlowKey<'a> + Clone,
        L: Item<'a> + Clone,
    {
        self.join_as(JoinKind::Full, right, |key, left, right| {
            Some((key, (left, right)))
        })
    }

    /// The pairs of this set whose key is among `keys`.
    pub fn semi_join(self, keys: Data<'a, K, impl Steps<'a, Out = K>>) -> Data<'a, (K, L)>
    where
        K: FlowKey<'a> + Clone,
        L: Item<'a> + Clone,
    {
        let right = keys.distinct().map(|key| (key, ()));
        self.join_as(JoinKind::Semi, right, |key, left, _| Some((key, left?)))
    }

    /// The pairs of this set whose key is not among `keys`.
    pub fn anti_join(self, keys: Data<'a, K, impl Steps<'a, Out = K>>) -> Data<'a, (K, L)>
    where
        K: FlowKey<'a> + Clone,
        L: Item<'a> + Clone,
    {
        let right = keys.distinct().map(|key| (key, ()));
        self.join_as(JoinKind::Anti, right, |key, left, right| {
            right.is_none().then_some((key, left?))
        })
    }

    /// `make` gets each match and each value without one that `how` asks for, and may drop it.
    fn join_as<R: Item<'a>, T: 'a>(
        self,
        how: JoinKind,
        right: Data<'a, (K, R), impl Steps<'a, Out = (K, R)>>,
        make: impl Fn(K, Option<L>, Option<R>) -> Option<T> + Copy + Send + Sync + 'a,
    ) -> Data<'a, T>
    where
        K: FlowKey<'a> + Clone,
        L: Item<'a> + Clone,
    {
        let flow = self.flow.clone();
        // A left side that several joins use is best shared out once, for all of them. And no task of
        // a broadcast could tell which values of the right side have no match anywhere.
        let is_reused = Rc::strong_count(&self.join_stages) > 1 || self.join_stages.get().is_some();
        let right_stages = right.share_out_once();
        let has_many_ways = self.branches.len() >= MAX_WAYS * self.lanes() as usize;
        if is_reused || has_many_ways || how == JoinKind::Full {
            let shuffled = join_shuffled(how, &self.share_out_once(), &right_stages, make);
            return Data::of_branches(&flow, vec![shuffled]);
        }

        let edges = right_stages.iter().copied().map(Edge::broadcast);
        let plan = BranchPlan::new("measure", Head::Alone, edges);
        let measuring_stage = flow.add_stage(plan, Makes::Result, |work| measure(work.task));

        let mut if_large = self.clone();
        for branch in &mut if_large.branches {
            branch.plan.add_condition(measuring_stage, Way::Usual);
        }
        let mut shuffled = join_shuffled(how, &if_large.share_out_side(), &right_stages, make);
        shuffled.plan.add_condition(measuring_stage, Way::Usual);

        let mut branches = vec![shuffled];
        let table = Arc::new(SharedByTasks::default());
        for mut left in self.boxed().branches {
            left.plan.add_condition(measuring_stage, Way::Alternative);
            branches.push(join_broadcast(
                how,
                left,
                &right_stages,
                table.clone(),
                make,
            ));
        }
        Data::of_branches(&flow, branches)
    }

    fn share_out_once(self) -> Vec<u32>
    where
        K: FlowKey<'a>,
        L: Item<'a>,
    {
        let stages = self.join_stages.clone();
        stages.get_or_init(|| self.share_out_side()).clone()
    }

    /// Of the stages that this makes, only one will have pairs. That lets a hot key be spread, which
    /// the scheduler does along one edge.
    fn share_out_side(self) -> Vec<u32>
    where
        K: FlowKey<'a>,
        L: Item<'a>,
    {
        if self.lanes() == 1 {
            return self.share_out_by_hash();
        }
        self.cache_pairs().named("union").share_out_by_hash()
    }
}

/// The two values of a full join, of which at least one is there.
type EitherOrBoth<L, R> = (Option<L>, Option<R>);

/// Finds out whether all that a task is given by broadcast is small.
fn measure(task: &Task) -> Result<TaskOutput> {
    let mut chunks = chain((0..task.assignment.inputs.len()).map(|edge| task.fetch(edge)));
    let mut bytes = 0;
    while bytes <= SMALL_BYTES
        && let Some(chunk) = chunks.next_chunk()?
    {
        task.context.tick();
        bytes += chunk.records.len();
    }
    if bytes <= SMALL_BYTES {
        return Ok(Way::report_alternative());
    }
    Ok(TaskOutput::default())
}

/// The branch that joins the partitions of two sides.
fn join_shuffled<'a, K: FlowKey<'a>, L: Item<'a>, R: Item<'a>, T>(
    how: JoinKind,
    left_stages: &[u32],
    right_stages: &[u32],
    make: impl Fn(K, Option<L>, Option<R>) -> Option<T> + Copy + Send + Sync + 'a,
) -> Branch<'a, T> {
    let spread = |&stage: &u32| Edge::spread(stage, SPREAD_ABOVE);
    let mut edges: Vec<_> = left_stages.iter().map(spread).collect();
    match how {
        // Their right sides have each key once.
        JoinKind::Semi | JoinKind::Anti => {
            edges.extend(right_stages.iter().copied().map(Edge::shuffle))
        }
        _ => edges.extend(right_stages.iter().map(spread)),
    }
    let sides = Sides {
        left: 0..left_stages.len(),
        right: left_stages.len()..edges.len(),
    };
    Branch::new(
        BranchPlan::new("join", Head::Partitions, edges),
        move |unit, next| {
            let mut arena = Arena::default();
            join_partition(
                unit,
                &sides,
                how,
                #[inline(always)]
                |key, left, right| {
                    arena.with_key(
                        key,
                        #[inline(always)]
                        |key| give_pair(key, [left, right], make, next),
                    )
                },
            )
        },
    )
}

/// Decodes the two values of a key, and passes on what `make` makes of them.
#[inline(always)]
fn give_pair<'a, K, L: Item<'a>, R: Item<'a>, T>(
    key: K,
    encoded: [Option<&[u8]>; 2],
    make: impl Fn(K, Option<L>, Option<R>) -> Option<T>,
    next: &mut dyn FnMut(T) -> Result<()>,
) -> Result<()> {
    encoded.lend(
        #[inline(always)]
        |[left, right]| {
            let left = match left {
                Some(bytes) => Some(decode_value(bytes)?),
                None => None,
            };
            let right = match right {
                Some(bytes) => Some(decode_value(bytes)?),
                None => None,
            };
            match make(key, left, right) {
                Some(item) => next(item),
                None => Ok(()),
            }
        },
    )
}

/// A branch of the left side, whose pairs are looked up in all of the right side as they pass.
fn join_broadcast<'a, K: FlowKey<'a> + Clone, L: Clone + 'a, R: Item<'a>, T>(
    how: JoinKind,
    left: Branch<'a, (K, L)>,
    right_stages: &[u32],
    table: Arc<SharedByTasks<LookupTable>>,
    make: impl Fn(K, Option<L>, Option<R>) -> Option<T> + Send + Sync + 'a,
) -> Branch<'a, T> {
    let Branch { mut plan, produce } = left;
    plan.name += " and join";
    plan.labels.add("join");
    let edges = plan.add_broadcasts(right_stages);
    Branch::new(plan, move |unit, next| {
        let table = table.get(unit, edges.clone(), |mut chunks| {
            let table = unit
                .task
                .load_table(&mut *chunks, Wanted::All, usize::MAX)?;
            Ok(table.expect("it was measured to be small"))
        })?;
        let mut give = |key, left, right| {
            let Some(item) = make(key, Some(left), right) else {
                return Ok(());
            };
            next(item).map_err(|error| not_of_a_line(error, "after the join of this line"))
        };
        let mut buffer = KeyBuffer::default();
        produce(unit, &mut |(key, left)| {
            let mut matches = table.get(buffer.encode(&key));
            let Some(mut right) = matches.next() else {
                return if how.gives_lone_left() {
                    give(key, left, None)
                } else {
                    Ok(())
                };
            };
            // The last match needs no clone.
            for later in matches {
                with_item(right, |right| give(key.clone(), left.clone(), Some(right)))?;
                right = later;
            }
            with_item(right, |right| give(key, left, Some(right)))
        })
    })
}
