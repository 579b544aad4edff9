//! What is known of an aggregate from some of a group's rows.

use std::cmp::Ordering;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::table::{Decimal, Kind, Value};

/// How two states become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fold {
    Add,
    Least,
    Greatest,
}

impl Fold {
    /// Whether a later value that compares so with an earlier one takes its place.
    #[inline(always)]
    fn prefers(self, order: Ordering) -> bool {
        matches!(
            (self, order),
            (Self::Least, Ordering::Less) | (Self::Greatest, Ordering::Greater)
        )
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) enum State {
    /// No row has had a value.
    #[default]
    Null,
    /// A count, a sum, or an extreme that is a plainly written number.
    Number(Decimal),
    /// Any other extreme.
    Other(Box<Extreme>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Extreme {
    kind: Kind,
    /// A timestamp fits without a second allocation.
    text: SmallVec<[u8; 32]>,
    /// The decimal mark of the text.
    mark: u8,
    /// Whether it compares as text.
    is_text: bool,
}

impl Extreme {
    pub(super) fn value(&self) -> Value<'_> {
        Value::new(self.kind, &self.text)
    }
}

impl State {
    #[inline(always)]
    pub(super) fn count(count: i64) -> Self {
        Self::Number(Decimal::new(count, 0))
    }

    #[inline(always)]
    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// A clone, which for the usual numbers takes no call.
    #[inline(always)]
    pub(super) fn copy(&self) -> Self {
        match *self {
            Self::Number(Decimal::Narrow { scale, units }) => {
                Self::Number(Decimal::Narrow { scale, units })
            }
            Self::Null => Self::Null,
            _ => *self.copy_any(),
        }
    }

    /// A state that a call returned in place would keep the usual ones out of the registers too.
    #[inline(never)]
    fn copy_any(&self) -> Box<Self> {
        Box::new(self.clone())
    }

    /// The least and the greatest of one value, which keeps its spelling. A decimal comma becomes a
    /// point, as in the sums and means beside it.
    #[inline]
    pub(super) fn extreme(value: Value<'_>, mark: u8) -> Self {
        if value.is_null() {
            return Self::Null;
        }
        match value.number(mark) {
            Some(number) if number.is_spelled(&value.text) => Self::Number(number),
            Some(number) if mark != b'.' && value.text.contains(&mark) => Self::Number(number),
            number => Self::Other(Box::new(Extreme {
                kind: value.kind,
                text: SmallVec::from_slice(&value.text),
                mark,
                is_text: number.is_none() && value.kind != Kind::Literal,
            })),
        }
    }

    #[inline(always)]
    pub(super) fn fold(&mut self, later: Self, fold: Fold) {
        match (self, later) {
            (Self::Number(total), Self::Number(more)) if fold == Fold::Add => total.add(more),
            (Self::Number(own), Self::Number(other)) => {
                if fold.prefers(other.compare(own)) {
                    *own = other;
                }
            }
            (_, Self::Null) => {}
            (earlier, later) => earlier.choose(later, fold),
        }
    }

    /// Of two equal values, such as `1` and `1e0`, the earlier stays. The later is not null.
    #[inline(never)]
    fn choose(&mut self, later: Self, fold: Fold) {
        let order = match (&*self, &later) {
            (Self::Null, _) => {
                *self = later;
                return;
            }
            (Self::Other(own), Self::Other(other)) if own.is_text && other.is_text => {
                let own = own.value().ordered_text();
                other.value().ordered_text().get().cmp(own.get())
            }
            _ if fold == Fold::Greatest => self.order(true).cmp(&later.order(true)),
            _ => later.order(false).cmp(&self.order(false)),
        };
        if fold.prefers(order) {
            *self = later;
        }
    }

    /// Bytes that sort as its value does.
    fn order(&self, is_descending: bool) -> Vec<u8> {
        let mut order = Vec::new();
        let mut text = Vec::new();
        let (value, mark) = match self {
            Self::Null => (Value::null(), b'.'),
            Self::Other(extreme) => (extreme.value(), extreme.mark),
            Self::Number(number) => {
                number.write_with_scale(&mut text);
                (Value::new(Kind::Literal, &text), b'.')
            }
        };
        value.write_order(mark, is_descending, &mut order);
        order
    }

    #[inline(always)]
    fn heap_bytes(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Number(number) => number.heap_bytes(),
            Self::Other(extreme) => size_of::<Extreme>() + extreme.text.len(),
        }
    }
}

/// The states of all of a group's aggregates. Those beyond the last aggregate's are null.
pub(super) trait States:
    AsRef<[State]> + Default + Serialize + DeserializeOwned + 'static
{
    /// A state for each source.
    fn of<T>(sources: &[T], make: impl FnMut(&T) -> State) -> Self;

    fn fold(&mut self, later: Self, folds: &[Fold]);

    fn heap_bytes(&self) -> usize;
}

/// Few states lie in the combiner's table itself, and take no more room there than they need.
impl<const N: usize> States for [State; N]
where
    Self: Default + Serialize + DeserializeOwned,
{
    #[inline(always)]
    fn of<T>(sources: &[T], mut make: impl FnMut(&T) -> State) -> Self {
        let mut states = [const { State::Null }; N];
        for (index, state) in states.iter_mut().enumerate() {
            if let Some(source) = sources.get(index) {
                *state = make(source);
            }
        }
        states
    }

    #[inline(always)]
    fn fold(&mut self, later: Self, folds: &[Fold]) {
        fold_each(self, later, folds);
    }

    #[inline(always)]
    fn heap_bytes(&self) -> usize {
        heap_bytes_of(self)
    }
}

impl States for Vec<State> {
    #[inline(always)]
    fn of<T>(sources: &[T], make: impl FnMut(&T) -> State) -> Self {
        sources.iter().map(make).collect()
    }

    /// The default has no states, and stands for all nulls.
    #[inline(always)]
    fn fold(&mut self, later: Self, folds: &[Fold]) {
        if self.is_empty() {
            *self = later;
        } else {
            fold_each(self, later, folds);
        }
    }

    #[inline(always)]
    fn heap_bytes(&self) -> usize {
        self.capacity() * size_of::<State>() + heap_bytes_of(self)
    }
}

#[inline(always)]
fn fold_each(states: &mut [State], mut later: impl AsMut<[State]>, folds: &[Fold]) {
    for (index, (own, other)) in states.iter_mut().zip(later.as_mut()).enumerate() {
        let fold = folds.get(index).copied().unwrap_or(Fold::Add);
        own.fold(std::mem::take(other), fold);
    }
}

#[inline(always)]
fn heap_bytes_of(states: &[State]) -> usize {
    let mut bytes = 0;
    for state in states {
        bytes += state.heap_bytes();
    }
    bytes
}
