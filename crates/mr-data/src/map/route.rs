//! Sends pairs through the combiner's table while that pays, and around it while it does not.

use mr_job::engine::counter;
use mr_job::{Context, Span};
use serde::Serialize;

use super::digest::EmittedDigest;
use super::pairs::Pairs;
use crate::combine::CombiningTable;
use crate::combiner::Combiner;
use crate::key;

/// The table may take one in this many of the task's bytes.
const MEMORY_SHARE: usize = 2;
const TABLE_SEED: u64 = 0x4528_21e6_38d0_1377;
/// A table of fewer keys than this grows however seldom they repeat, since it costs little.
const SMALL_TABLE: usize = 30_000;
/// A table pays if this share of the pairs finds its key there.
const GOOD_HIT_RATE: f64 = 0.25;
/// While a table is small, few hits can still mean that all keys would fit a larger one. But it does not
/// grow for them if they seem to be more than this.
const MOST_KEYS: usize = 2_000_000;
/// After a table has not paid, at most this many pairs for each of its keys go around it.
const BYPASS_FACTOR: usize = 128;

pub(super) struct Route<'a, C: Combiner, P> {
    pub(super) context: &'a Context,
    combiner: C,
    pairs: P,
    table: Option<CombiningTable<C>>,
    digest: EmittedDigest,
    /// How many pairs are still to go around the table.
    bypass: usize,
    trial: Trial,
    emitted: usize,
}

/// How the table has fared since it last had to make room.
#[derive(Default)]
struct Trial {
    pairs: usize,
    keys_before: usize,
}

impl Trial {
    /// The share of its pairs whose key was in the table, which now has `keys`.
    fn hit_rate(&self, keys: usize) -> f64 {
        1.0 - (keys - self.keys_before) as f64 / self.pairs as f64
    }

    /// About how many different keys there are: the hit rate is the table's length over that number.
    fn likely_keys(&self, keys: usize) -> usize {
        (keys.midpoint(self.keys_before) as f64 / self.hit_rate(keys)) as usize
    }
}

impl<'a, C: Combiner, P: Pairs> Route<'a, C, P> {
    pub(super) const COMBINES: bool = P::COMBINES && C::IS_ACTIVE;

    pub(super) fn new(context: &'a Context, combiner: C, pairs: P) -> Self {
        let memory = context.task().memory / MEMORY_SHARE;
        Self {
            context,
            combiner,
            table: Self::COMBINES.then(|| CombiningTable::new(combiner, memory, TABLE_SEED)),
            digest: pairs.first_digest(),
            pairs,
            bypass: 0,
            trial: Trial::default(),
            emitted: 0,
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: Span<'_, [u8]>, value: C::Value) {
        if !Self::COMBINES {
            self.pass(key, &value);
        } else if key.len() <= key::INLINE {
            // The digest and the table share the work of loading a short key.
            let words = key::inline(key);
            if !self.combiner.is_deterministic() {
                self.digest.add(words, &value);
            }
            self.combine(
                key,
                value,
                #[inline(always)]
                |table, value| table.push_inline(words, value),
            );
        } else {
            if !self.combiner.is_deterministic() {
                self.digest.add_long(key, &value);
            }
            self.combine(
                key,
                value,
                #[inline(always)]
                |table, value| table.push(key, value),
            );
        }
    }

    /// Gives a pair to the table through `push`, unless pairs are going around it.
    #[inline(always)]
    fn combine(
        &mut self,
        key: Span<'_, [u8]>,
        value: C::Value,
        push: impl FnOnce(&mut CombiningTable<C>, C::Value) -> bool,
    ) {
        match &mut self.table {
            Some(table) if self.bypass == 0 => {
                if push(table, value) {
                    self.settle();
                }
            }
            _ => self.pass(key, &value),
        }
    }

    /// Sends a pair around the table.
    #[inline(always)]
    pub(super) fn pass<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, value: &V) {
        self.emitted += 1;
        self.bypass -= usize::from(Self::COMBINES);
        if let Err(error) = self.pairs.push(key, value) {
            self.context.fail(error);
        }
    }

    /// The digest of the pairs so far, if they may have been combined.
    pub(super) fn digest(&self) -> Option<u64> {
        Self::COMBINES.then(|| self.digest.finish())
    }

    pub(super) fn finish(mut self) -> P {
        self.drain();
        self.context.count(counter::PAIRS, self.emitted as u64);
        self.pairs
    }

    #[inline(never)]
    fn settle(&mut self) {
        let Some(table) = &mut self.table else { return };
        let pairs = table.settle();
        self.emitted += pairs;
        self.trial.pairs += pairs;
        if !table.is_crowded() {
            return;
        }
        let keys = table.len();
        let hit_rate = self.trial.hit_rate(keys);
        let likely_keys = self.trial.likely_keys(keys);
        // A table for all keys pays only if many more pairs follow, which is likely once many have come.
        let is_worth_growing = keys < SMALL_TABLE
            || hit_rate >= GOOD_HIT_RATE
            || likely_keys <= self.emitted.min(MOST_KEYS);
        if is_worth_growing && table.make_room() {
            self.trial = Trial {
                pairs: 0,
                keys_before: keys,
            };
            return;
        }
        self.drain();
        self.trial = Trial::default();
        if hit_rate < GOOD_HIT_RATE {
            self.bypass = BYPASS_FACTOR * keys;
            // If only the task's length spoke against a larger table, that is tried again sooner.
            if (self.emitted..=MOST_KEYS).contains(&likely_keys) {
                self.bypass = self.bypass.min(likely_keys);
            }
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

#[cfg(test)]
mod tests {
    use mr_job::TaskInfo;
    use mr_job::engine::AttemptControl;

    use super::*;
    use crate::Error;

    #[derive(Clone, Copy)]
    struct Sum;

    impl Combiner for Sum {
        type Value = u64;

        fn combine(self, total: &mut u64, value: u64) {
            *total += value;
        }

        fn heap_bytes(self, value: &u64) -> usize {
            crate::estimate_heap_bytes(value)
        }

        fn is_deterministic(self) -> bool {
            false
        }
    }

    /// Counts the pairs that leave the combiner.
    struct Count(usize);

    impl Pairs for Count {
        const COMBINES: bool = true;

        fn push<V: Serialize + ?Sized>(&mut self, _: Span<'_, [u8]>, _: &V) -> Result<(), Error> {
            self.0 += 1;
            Ok(())
        }
    }

    /// The digest of the same pairs with `last` after them, and how many were left once combined.
    fn emit(memory: usize, last: (&str, u64)) -> (Option<u64>, usize) {
        let context = Context::new(TaskInfo {
            memory,
            ..TaskInfo::default()
        });
        let mut route = Route::new(&context, Sum, Count(0));
        for number in 0..60_000u64 {
            let key = format!("{:1$}", number % 20_000, number as usize % 20_000 % 30);
            route.push(key.as_bytes().into(), number);
        }
        route.push(last.0.as_bytes().into(), last.1);
        (route.digest(), route.finish().0)
    }

    /// How many are left of some pairs with random keys.
    fn left_of(pairs: usize, keys: u64) -> usize {
        let context = Context::new(TaskInfo {
            memory: 1 << 30,
            ..TaskInfo::default()
        });
        let mut route = Route::new(&context, Sum, Count(0));
        for number in 0..pairs as u64 {
            let key = key::hash([number, 0]) % keys;
            route.push(key.to_le_bytes()[..].into(), 1);
        }
        route.finish().0
    }

    #[test]
    fn a_large_table_is_made_only_for_a_long_task() {
        assert!(left_of(300_000, 300_000) > 280_000);
        assert!(left_of(2_000_000, 300_000) < 800_000);
    }

    #[test]
    fn the_digest_follows_what_is_emitted_and_not_the_memory() {
        let (ample_digest, ample_pairs) = emit(1 << 30, ("a", 1));
        let (scant_digest, scant_pairs) = emit(1 << 16, ("a", 1));
        assert!(ample_pairs < scant_pairs);
        assert_eq!(ample_digest, scant_digest);
        assert_ne!(emit(1 << 30, ("a", 2)).0, ample_digest);
        assert_ne!(emit(1 << 30, ("b", 1)).0, ample_digest);
    }
}
