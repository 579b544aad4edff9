//! The flow that groups, for one size of states.

use mr_flow::{Data, Ending, Steps};
use mr_job::{Input, Output, Result};

use super::GroupPlan;
use super::grouper::{Grouper, StateSource};
use super::pairs::{Members, Pair};
use super::results::{Computed, results};
use super::state::{Fold, State, States};
use crate::table::{KeyValue, Kind, TableKey};

impl GroupPlan {
    pub(super) fn group<'a, S: States>(
        self,
        pieces: Data<'a, Input<'a>>,
        grouper: Grouper,
    ) -> Ending<'a> {
        let folds = Vec::from_iter(grouper.sources.iter().map(StateSource::fold));
        let is_distinct = |source| matches!(source, &StateSource::Distinct(_));
        let groups = if grouper.sources.iter().any(is_distinct) {
            reduce(count_members::<S>(pieces, grouper, &folds), &folds)
        } else {
            let pairs = pieces
                .prepared(move |input| grouper.read(&input))
                .flat_map(|pairs| pairs.iter::<S>());
            reduce(pairs, &folds)
        };
        let step = format!("group by {}", self.options.by.join(", "));
        let groups = groups.named("group").described_as(&step);
        if let Some(count) = self.options.top {
            let groups = groups.map(|(key, states)| (key.0.get(), states.as_ref().to_vec()));
            return self.write_top(groups.boxed(), count);
        }
        let output = self.output.clone();
        output.write(groups, move |(key, states), out| {
            self.write_group(key.0.get(), states.as_ref(), out)
        })
    }

    fn write_top<'a>(self, groups: Data<'a, (&'a [u8], Vec<State>)>, count: usize) -> Ending<'a> {
        let plan = self.clone();
        let top = groups.bottom(count, move |(key, states)| plan.rank(key, states));
        let top = top.described_as(&format!("top {count}"));
        let output = self.output.clone();
        output.write(top, move |(key, states), out| {
            self.write_group(key, &states, out)
        })
    }

    /// Bytes that put the group with the greatest first aggregate first, and one with null last.
    fn rank(&self, key: &[u8], states: &[State]) -> Vec<u8> {
        let mut rank = Vec::new();
        for value in results(&self.options.aggregates.0[..1], states) {
            value.write_order(self.decimal_mark, true, &mut rank);
        }
        // Ties go by the keys, so that they do not depend on the number of reducers.
        for (mut value, &is_bare) in KeyValue::all(key, self.are_bare.len()).zip(&self.are_bare) {
            if let KeyValue::Other(value) = &mut value
                && is_bare
                && value.kind == Kind::Text
            {
                value.kind = Kind::Untyped;
            }
            Computed::from(value).write_order(self.decimal_mark, false, &mut rank);
        }
        rank
    }

    #[inline(never)]
    fn write_group(&self, key: &[u8], states: &[State], out: &mut Output) -> Result<()> {
        out.build_row(|row| {
            for value in KeyValue::all(key, self.options.by.len()) {
                Computed::from(value).add_to(row);
            }
            for value in results(&self.options.aggregates.0, states) {
                value.add_to(row);
            }
        })
    }
}

/// A first shuffle leaves each value of a group once, for a second to count. So no task holds a
/// group's values in memory.
fn count_members<'a, S: States>(
    pieces: Data<'a, Input<'a>>,
    grouper: Grouper,
    folds: &[Fold],
) -> Data<'a, Pair<'a, S>, impl Steps<'a, Out = Pair<'a, S>> + use<'a, S>> {
    let members = pieces
        .prepared(move |input| Ok(Members::of(grouper.read(&input)?)))
        .flat_map(|members| members.iter::<S>());
    let indexes = Vec::from_iter(0..folds.len());
    let once = reduce(members, folds).named("distinct");
    once.map(move |(key, states)| {
        let (group, counter) = Members::split(key.0.get());
        let states = match counter {
            Some(counter) => S::of(&indexes, |&index| {
                if index == counter {
                    State::count(1)
                } else {
                    State::Null
                }
            }),
            None => states,
        };
        (TableKey(group), states)
    })
    .described_as("distinct")
}

fn reduce<'a, S: States>(
    pairs: Data<'a, Pair<'a, S>, impl Steps<'a, Out = Pair<'a, S>>>,
    folds: &[Fold],
) -> Data<'a, Pair<'a, S>> {
    pairs.reduce_by_key_sized(folder(folds.to_vec()), S::heap_bytes)
}

/// It has one type for all stages, so that they share the code of their tables.
fn folder<S: States>(folds: Vec<Fold>) -> impl Fn(&mut S, S) {
    #[inline(always)]
    move |total, later| total.fold(later, &folds)
}
