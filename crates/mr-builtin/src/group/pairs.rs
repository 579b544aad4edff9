//! The keys and the first states of one piece of input, column by column.

use std::marker::PhantomData;

use mr_job::{ExactNumbers, Span};

use super::state::{State, States};
use crate::table::{ByteStrings, Decimal, KeyValue, TableKey, push_sized, take_sized};

/// A group's key, with the states of its aggregates.
pub(super) type Pair<'a, S> = (TableKey<'a>, S);

/// There is a pair for each row, or for each group if the piece's rows were folded.
pub(super) struct PiecePairs {
    pub(super) keys: ByteStrings,
    pub(super) states: Vec<StateColumn>,
    /// The columns whose different values are counted.
    pub(super) distinct: Vec<DistinctColumn>,
    /// How many rows had no value for the first state.
    pub(super) missing: usize,
}

/// One state of each pair.
pub(super) enum StateColumn {
    Constant(i64),
    Exact(ExactNumbers),
    Any(Vec<State>),
}

pub(super) struct DistinctColumn {
    /// The index of the state that counts its values.
    pub(super) state: u32,
    /// The identity of each row's value.
    pub(super) values: ByteStrings,
}

impl StateColumn {
    #[inline(always)]
    pub(super) fn get(&self, pair: usize) -> State {
        match self {
            Self::Constant(count) => State::count(*count),
            Self::Exact(numbers) => match numbers.units[pair] {
                Some(units) => State::Number(Decimal::new(units, numbers.scale)),
                None => State::Null,
            },
            Self::Any(states) => states[pair].copy(),
        }
    }

    pub(super) fn count_nulls(&self) -> usize {
        match self {
            Self::Constant(_) => 0,
            Self::Exact(numbers) => numbers.units.iter().filter(|units| units.is_none()).count(),
            Self::Any(states) => states.iter().filter(|state| state.is_null()).count(),
        }
    }

    /// A column of this length that has 1 where this one has a value, and otherwise 0.
    pub(super) fn presence(&self, len: usize) -> Self {
        if self.count_nulls() == 0 {
            return Self::Constant(1);
        }
        let count = |pair| Some(i64::from(!self.get(pair).is_null()));
        Self::Exact(ExactNumbers {
            units: (0..len).map(count).collect(),
            scale: 0,
        })
    }
}

impl PiecePairs {
    #[inline(always)]
    pub(super) fn iter<S: States>(&self) -> Iter<'_, S> {
        Iter {
            keys: &self.keys,
            columns: &self.states,
            origins: None,
            next: 0,
            states: PhantomData,
        }
    }
}

/// Adapters of iterators are not always inlined, and a pair that goes through memory stalls the loop.
pub(super) struct Iter<'a, S> {
    keys: &'a ByteStrings,
    columns: &'a [StateColumn],
    /// Where in the columns each key has its states, if not at its own index.
    origins: Option<&'a [Option<usize>]>,
    next: usize,
    states: PhantomData<S>,
}

impl<'a, S: States> Iterator for Iter<'a, S> {
    type Item = Pair<'a, S>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let index = self.next;
        if index == self.keys.len() {
            return None;
        }
        self.next += 1;
        let key = TableKey(self.keys.get(index));
        let origin = match self.origins {
            Some(origins) => origins[index],
            None => Some(index),
        };
        let states = match origin {
            Some(pair) => S::of(
                self.columns,
                #[inline(always)]
                |column| column.get(pair),
            ),
            None => S::default(),
        };
        Some((key, states))
    }
}

/// For each pair, a key for its group alone and one for each of its values that is counted once. The
/// first is left out if it would add nothing to the second.
pub(super) struct Members {
    pairs: PiecePairs,
    keys: ByteStrings,
    /// For each key of a group alone, the index of its pair.
    origins: Vec<Option<usize>>,
}

impl Members {
    pub(super) fn of(pairs: PiecePairs) -> Self {
        let mut keys = ByteStrings::with_capacity(pairs.keys.len());
        let mut origins = Vec::with_capacity(pairs.keys.len());
        for pair in 0..pairs.keys.len() {
            let group = pairs.keys.get(pair);
            let write_group = |out: &mut Vec<u8>| push_sized(out, |out| group.append_to(out));
            let count_before = keys.len();
            for column in &pairs.distinct {
                let value = column.values.get(pair);
                if matches!(KeyValue::of(value), KeyValue::Other(value) if value.is_null()) {
                    continue;
                }
                keys.push(|out| {
                    write_group(out);
                    out.extend_from_slice(&column.state.to_le_bytes());
                    value.append_to(out);
                });
                origins.push(None);
            }
            if pairs.states.len() > 1 || keys.len() == count_before {
                keys.push(write_group);
                origins.push(Some(pair));
            }
        }
        Self {
            pairs,
            keys,
            origins,
        }
    }

    #[inline(always)]
    pub(super) fn iter<S: States>(&self) -> Iter<'_, S> {
        Iter {
            keys: &self.keys,
            origins: Some(&self.origins),
            ..self.pairs.iter()
        }
    }

    /// The group's key within one of its keys, and the index of the state that counts its value.
    #[inline(always)]
    pub(super) fn split(mut key: &[u8]) -> (Span<'_, [u8]>, Option<usize>) {
        let group = take_sized(&mut key);
        let state = key.first_chunk().copied().map(u32::from_le_bytes);
        (group, state.map(|state| state as usize))
    }
}
