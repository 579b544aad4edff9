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
            (earlier, later) => earlier.choose(later, fold),
        }
    }

    /// Of two equal values, such as `1` and `1.0`, the earlier stays.
    #[inline(never)]
    fn choose(&mut self, later: Self, fold: Fold) {
        let order = match (&*self, &later) {
            (_, Self::Null) => return,
            (Self::Null, _) => {
                *self = later;
                return;
            }
            (Self::Number(own), Self::Number(other)) => other.compare(own),
            (Self::Other(own), Self::Other(other)) if own.is_text && other.is_text => {
                let own = own.value().ordered_text();
                other.value().ordered_text().get().cmp(own.get())
            }
            _ => later.order().cmp(&self.order()),
        };
        if matches!(
            (fold, order),
            (Fold::Least, Ordering::Less) | (Fold::Greatest, Ordering::Greater)
        ) {
            *self = later;
        }
    }

    /// Bytes that sort as its value does.
    fn order(&self) -> Vec<u8> {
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
        value.write_order(mark, false, &mut order);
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

/// The states of all of a group's aggregates.
pub(super) trait States: Default + Serialize + DeserializeOwned + 'static {
    /// This many states, of which one is a count of 1 and the others are null.
    fn counting_one(index: usize, len: usize) -> Self;

    fn of<T, E>(sources: &[T], make: impl FnMut(&T) -> Result<State, E>) -> Result<Self, E>;

    fn fold(&mut self, later: Self, folds: &[Fold]);

    fn heap_bytes(&self) -> usize;

    fn into_several(self) -> Several;
}

/// One state takes a quarter of the room in the combiner's table that several do.
impl States for State {
    fn counting_one(_: usize, _: usize) -> Self {
        Self::count(1)
    }

    #[inline(always)]
    fn of<T, E>(sources: &[T], mut make: impl FnMut(&T) -> Result<State, E>) -> Result<Self, E> {
        make(&sources[0])
    }

    #[inline(always)]
    fn fold(&mut self, later: Self, folds: &[Fold]) {
        State::fold(self, later, folds[0]);
    }

    #[inline(always)]
    fn heap_bytes(&self) -> usize {
        State::heap_bytes(self)
    }

    #[inline(always)]
    fn into_several(self) -> Several {
        let mut several = Several::new();
        several.push(self);
        several
    }
}

pub(super) type Several = SmallVec<[State; 6]>;

impl States for Several {
    fn counting_one(index: usize, len: usize) -> Self {
        let mut states = Self::from_elem(State::Null, len);
        states[index] = State::count(1);
        states
    }

    #[inline(always)]
    fn of<T, E>(sources: &[T], mut make: impl FnMut(&T) -> Result<State, E>) -> Result<Self, E> {
        let mut states = Self::with_capacity(sources.len());
        for source in sources {
            states.push(make(source)?);
        }
        Ok(states)
    }

    #[inline(always)]
    fn fold(&mut self, mut later: Self, folds: &[Fold]) {
        for ((own, other), &fold) in self.iter_mut().zip(&mut later).zip(folds) {
            State::fold(own, std::mem::take(other), fold);
        }
    }

    #[inline(always)]
    fn heap_bytes(&self) -> usize {
        let spilled = usize::from(self.spilled()) * self.capacity() * size_of::<State>();
        spilled + self.iter().map(State::heap_bytes).sum::<usize>()
    }

    #[inline(always)]
    fn into_several(self) -> Several {
        self
    }
}
