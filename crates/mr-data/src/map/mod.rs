//! The map side: pairs pass through the combiner, if it pays, to where the task keeps them.

mod partition;
mod sample;
mod scatter;
mod unshuffled;

use mr_formats::WriteCheck;
use mr_job::engine::{counter, decode_value};
use mr_job::{AsKey, Context, Emit, Job, Span};
use serde::Serialize;

pub(crate) use partition::Partitioner;
pub(crate) use sample::Sample;
pub(crate) use scatter::Scatter;
pub(crate) use unshuffled::Unshuffled;

use crate::Error;
use crate::combine::Table;

/// Where a map task's pairs end up.
pub(crate) trait Pairs {
    /// Whether each key's values may be folded on the way.
    const COMBINES: bool = false;

    fn push<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, value: &V) -> Result<(), Error>;
}

/// The [`Emit`] that every map task gets.
pub(crate) struct Emitter<'a, J: Job, P> {
    key: Vec<u8>,
    forms: WriteCheck,
    route: Route<'a, J, P>,
}

struct Route<'a, J: Job, P> {
    context: &'a Context,
    pairs: P,
    table: Option<Table<J>>,
    /// How many pairs are still to go around the table.
    bypass: usize,
    /// The pairs that the table has seen since it last had to make room, and its length then.
    trial: (usize, usize),
    emitted: usize,
}

impl<'a, J: Job, P: Pairs> Emitter<'a, J, P> {
    pub(crate) fn new(context: &'a Context, pairs: P) -> Self {
        let table = Route::<J, P>::COMBINES
            .then(|| Table::new(context.task().memory / 2, 0x4528_21e6_38d0_1377));
        Self {
            key: Vec::new(),
            forms: WriteCheck::default(),
            route: Route {
                context,
                pairs,
                table,
                bypass: 0,
                trial: (0, 0),
                emitted: 0,
            },
        }
    }

    #[cold]
    fn emit_converted(&mut self, key: impl AsKey<J::Key>, value: J::Value) {
        self.emit(key, value);
    }

    pub(crate) fn finish(mut self) -> P {
        self.route.drain();
        self.route
            .context
            .count(counter::PAIRS, self.route.emitted as u64);
        self.route.pairs
    }
}

impl<J: Job, P: Pairs> Emit<J> for Emitter<'_, J, P> {
    #[inline(always)]
    fn emit(&mut self, key: impl AsKey<J::Key>, value: J::Value) {
        self.route.context.tick();
        self.key.clear();
        let (key, route) = (key.encode(&mut self.key), &mut self.route);
        match &mut route.table {
            Some(table) if Route::<J, P>::COMBINES && route.bypass == 0 => {
                if table.push(key, value) {
                    route.settle();
                }
            }
            _ => route.pass(key, &value),
        }
    }

    #[inline(always)]
    fn emit_ref<V: Serialize + ?Sized>(&mut self, key: impl AsKey<J::Key>, value: &V) {
        match self.forms.convert::<J::Value, V>(value) {
            Ok(None) => self.route.context.tick(),
            Ok(Some(converted)) => return self.emit_converted(key, converted),
            Err(error) => return drop(self.route.context.fail(error)),
        }
        if Route::<J, P>::COMBINES {
            self.key.clear();
            let encoded = postcard::to_io(value, &mut self.key).map_err(Error::from);
            let owned = encoded.and_then(|bytes| Ok(decode_value(bytes)?));
            return match owned {
                Ok(value) => self.emit(key, value),
                Err(error) => drop(self.route.context.fail(error)),
            };
        }
        self.key.clear();
        self.route.pass(key.encode(&mut self.key), value);
    }

    fn context(&self) -> &Context {
        self.route.context
    }
}

impl<J: Job, P: Pairs> Route<'_, J, P> {
    const COMBINES: bool = P::COMBINES && J::COMBINE.is_some();

    #[inline(always)]
    fn pass<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, value: &V) {
        self.emitted += 1;
        self.bypass -= usize::from(Self::COMBINES);
        if let Err(error) = self.pairs.push(key, value) {
            self.context.fail(error);
        }
    }

    #[inline(never)]
    fn settle(&mut self) {
        let Some(table) = &mut self.table else { return };
        let pairs = table.settle();
        self.emitted += pairs;
        self.trial.0 += pairs;
        if !table.is_crowded() {
            return;
        }
        // A table pays if keys repeat. While it is small, few repeats can still mean that all keys
        // would fit a larger one: the hit rate is about its length over the number of keys.
        let (len, (pairs, len_before)) = (table.len(), self.trial);
        let hit_rate = 1.0 - (len - len_before) as f64 / pairs as f64;
        let worth_growing = len < 30_000 || hit_rate >= (len as f64 / 2e6).min(0.25);
        if worth_growing && table.make_room() {
            self.trial = (0, len);
        } else {
            self.drain();
            self.trial = (0, 0);
            self.bypass = if hit_rate < 0.25 { 128 * len } else { 0 };
        }
    }

    fn drain(&mut self) {
        let Some(table) = &mut self.table else { return };
        self.emitted += table.drain(|key, value| {
            if let Err(error) = self.pairs.push(key, &value) {
                self.context.fail(error);
            }
        });
    }
}
