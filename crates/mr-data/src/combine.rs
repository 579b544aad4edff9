//! The table that folds each key's values into one.
//!
//! Short keys sit in the slots, so a probe touches one cache line. Pairs wait in a batch while
//! their slots are prefetched, so those lines load side by side.

use std::num::NonZeroU64;

use mr_job::Span;

use crate::combiner::Combiner;
use crate::key::{self, INLINE};
use crate::memory::{Pages, prefetch};

const BATCH: usize = 768;
const LONG_BATCH: usize = 128;
/// How many pairs ahead a slot is prefetched.
const AHEAD: usize = 128;
/// When the table grows, the new places of this many slots' keys are prefetched side by side.
const MOVED_SLOTS: usize = 256;
const FIRST_SLOTS: usize = 2048;
const _: () = assert!(
    BATCH + LONG_BATCH < FIRST_SLOTS / 2,
    "a probe must always find an empty slot"
);
/// The top byte of a long key's tag, which no inline length has.
const LONG: u64 = 0xff << 56;

/// An inline key; or a long key's offset and length in a byte store, and its hash.
#[derive(Clone, Copy, PartialEq)]
struct Tag(u64, NonZeroU64);

impl Tag {
    #[inline(always)]
    fn new([low, high]: [u64; 2]) -> Self {
        Self(low, NonZeroU64::new(high).unwrap_or(NonZeroU64::MAX))
    }

    #[inline(always)]
    fn store(key: Span<'_, [u8]>, hash: u64, store: &mut Vec<u8>) -> Self {
        let tag = Self::new([(store.len() as u64) << 32 | key.len() as u64, hash | LONG]);
        key.append_to(store);
        tag
    }

    #[inline(always)]
    fn is_long(self) -> bool {
        self.1.get() >= LONG
    }

    #[inline(always)]
    fn offset(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline(always)]
    fn long_key(self, store: &[u8]) -> Span<'_, [u8]> {
        Span::new(&store[self.offset()..], self.0 as u32 as usize)
    }

    #[inline(always)]
    fn hash(self, seed: u64) -> u64 {
        Self(if self.is_long() { 0 } else { self.0 }, self.1).short_hash(seed)
    }

    /// The same for a tag that is known to be short.
    #[inline(always)]
    fn short_hash(self, seed: u64) -> u64 {
        key::hash([self.0 ^ seed, self.1.get()])
    }
}

type Slot<V> = Option<(Tag, V)>;

pub(crate) struct CombiningTable<C: Combiner> {
    combiner: C,
    slots: Pages<Slot<C::Value>>,
    /// A hash shifted by this is a slot's index.
    shift: u32,
    seed: u64,
    len: usize,
    long_keys: Vec<u8>,
    /// An estimate of the memory that the values own.
    owned: usize,
    memory: usize,
    /// The waiting pairs with short keys, and those with long ones.
    batch: Vec<(Tag, C::Value)>,
    long_batch: Vec<(Tag, C::Value)>,
    batch_keys: Vec<u8>,
}

impl<C: Combiner> CombiningTable<C> {
    /// Tables that feed each other need different seeds: in one table's order, keys would pile up
    /// at the start of the next.
    pub(crate) fn new(combiner: C, memory: usize, seed: u64) -> Self {
        Self {
            combiner,
            slots: Pages::filled(FIRST_SLOTS, || None),
            shift: 64 - FIRST_SLOTS.ilog2(),
            seed,
            len: 0,
            long_keys: Vec::new(),
            owned: 0,
            memory,
            batch: Vec::with_capacity(BATCH),
            long_batch: Vec::new(),
            batch_keys: Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Queues a pair. If it returns true, [`settle`](Self::settle) must come before the next.
    #[inline(always)]
    pub(crate) fn push(&mut self, key: Span<'_, [u8]>, value: C::Value) -> bool {
        if key.len() <= INLINE {
            return self.push_inline(key::inline(key), value);
        }
        self.count_heap(&value);
        self.push_long(key, value) || self.owns_too_much()
    }

    /// The same, given the two words of a short key.
    #[inline(always)]
    pub(crate) fn push_inline(&mut self, words: [u64; 2], value: C::Value) -> bool {
        self.count_heap(&value);
        self.batch.push((Tag::new(words), value));
        self.batch.len() == BATCH || self.owns_too_much()
    }

    #[inline(always)]
    fn count_heap(&mut self, value: &C::Value) {
        self.owned += self.combiner.heap_bytes(value);
    }

    #[inline(always)]
    fn owns_too_much(&self) -> bool {
        std::mem::needs_drop::<C::Value>() && self.owned > self.memory
    }

    #[inline(never)]
    fn push_long(&mut self, key: Span<'_, [u8]>, value: C::Value) -> bool {
        let tag = Tag::store(key, xxhash_rust::xxh3::xxh3_64(&key), &mut self.batch_keys);
        self.long_batch.push((tag, value));
        self.is_long_batch_full()
    }

    fn is_long_batch_full(&self) -> bool {
        self.long_batch.len() == LONG_BATCH || self.batch_keys.len() > 64 << 10
    }

    /// Folds queued pairs into the table, and tells how many they were.
    pub(crate) fn settle(&mut self) -> usize {
        self.settle_short()
            + if self.is_long_batch_full() {
                self.settle_long()
            } else {
                0
            }
    }

    #[inline(never)]
    fn settle_short(&mut self) -> usize {
        let Self {
            combiner,
            shift,
            seed,
            ..
        } = *self;
        let slots = &mut *self.slots;
        let pairs = self.batch.len();
        let mut homes = [0; AHEAD];
        for (home, (tag, _)) in homes.iter_mut().zip(&self.batch) {
            *home = fetch(slots, tag.short_hash(seed) >> shift);
        }
        let mut rest = self.batch.drain(..);
        let mut turn = 0;
        let mut added = 0;
        while let Some((tag, value)) = rest.next() {
            let home = homes[turn % AHEAD];
            if let Some((later, _)) = rest.as_slice().get(AHEAD - 1) {
                homes[turn % AHEAD] = fetch(slots, later.short_hash(seed) >> shift);
            }
            turn += 1;
            match probe(slots, home, |held| {
                (held.0 ^ tag.0) | (held.1.get() ^ tag.1.get()) == 0
            }) {
                Some((_, total)) => combiner.combine(total, value),
                empty => {
                    *empty = Some((tag, value));
                    added += 1;
                }
            }
        }
        self.len += added;
        pairs
    }

    #[inline(never)]
    fn settle_long(&mut self) -> usize {
        let slots = &mut *self.slots;
        let pairs = self.long_batch.len();
        let mut homes = [0; LONG_BATCH];
        for (home, (tag, _)) in homes.iter_mut().zip(&self.long_batch) {
            *home = fetch(slots, tag.hash(self.seed) >> self.shift);
        }
        for (&home, (tag, _)) in homes.iter().zip(&self.long_batch) {
            if let Some((held, _)) = probe(slots, home, |held| held.1 == tag.1) {
                prefetch(&self.long_keys, held.offset(), 2);
            }
        }
        for (home, (tag, value)) in homes.into_iter().zip(self.long_batch.drain(..)) {
            let key = tag.long_key(&self.batch_keys);
            match probe(slots, home, |held| {
                held.1 == tag.1 && *held.long_key(&self.long_keys) == *key
            }) {
                Some((_, total)) => self.combiner.combine(total, value),
                empty => {
                    *empty = Some((Tag::store(key, tag.1.get(), &mut self.long_keys), value));
                    self.len += 1;
                }
            }
        }
        self.batch_keys.clear();
        pairs
    }

    /// Whether [`make_room`](Self::make_room) must come before the next pair.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        self.len >= self.slots.len() / 2 || !self.fits(0)
    }

    fn fits(&self, more_slots: usize) -> bool {
        let slots = (self.slots.len() + more_slots) * size_of::<Slot<C::Value>>();
        slots + 2 * self.long_keys.len() + self.owned <= self.memory
            && self.long_keys.len() < 1 << 30
    }

    /// Grows the table. If its memory does not allow that, it must be drained.
    pub(crate) fn make_room(&mut self) -> bool {
        // Small tables grow fast, since moving keys costs more there than the room does.
        let lens = [4, 2].map(|factor| factor * self.slots.len());
        let Some(len) = lens
            .into_iter()
            .find(|&len| len <= (2 * self.slots.len()).max(1 << 19) && self.fits(len))
        else {
            return false;
        };
        let mut old = std::mem::replace(&mut self.slots, Pages::filled(len, || None));
        self.shift = 64 - len.ilog2();
        let mut moving = Vec::with_capacity(MOVED_SLOTS);
        for slots in old.chunks_mut(MOVED_SLOTS) {
            take_all(slots, &[], |(tag, value)| {
                let home = fetch(&self.slots, tag.hash(self.seed) >> self.shift);
                moving.push((home, tag, value));
            });
            for (home, tag, value) in moving.drain(..) {
                *probe(&mut self.slots, home, |_| false) = Some((tag, value));
            }
        }
        old.forget_items();
        true
    }

    /// Hands over every pair, in no useful order, and leaves the table empty. It tells how many
    /// were still queued.
    pub(crate) fn drain(&mut self, mut take: impl FnMut(Span<'_, [u8]>, C::Value)) -> usize {
        let pairs = self.settle_short() + self.settle_long();
        take_all(&mut self.slots, &self.long_keys, |(tag, value)| {
            let inline = [tag.0, tag.1.get()].map(u64::to_le_bytes);
            let key = match tag.is_long() {
                true => tag.long_key(&self.long_keys),
                false => Span::new(inline.as_flattened(), usize::from(inline[1][7]) - 1),
            };
            take(key, value);
        });
        self.long_keys.clear();
        self.len = 0;
        self.owned = 0;
        pairs
    }
}

impl<C: Combiner> Drop for CombiningTable<C> {
    fn drop(&mut self) {
        if self.len == 0 {
            self.slots.forget_items();
        }
    }
}

/// Starts to load the slots where a probe from `home` will look, and gives that index back.
#[inline(always)]
fn fetch<T>(slots: &[T], home: u64) -> usize {
    prefetch(slots, home as usize, 2);
    home as usize
}

/// The first slot from `index` on that is empty or whose tag matches.
#[inline(always)]
fn probe<V>(
    slots: &mut [Slot<V>],
    mut index: usize,
    matches: impl Fn(Tag) -> bool,
) -> &mut Slot<V> {
    while slots[index]
        .as_ref()
        .is_some_and(|(held, _)| !matches(*held))
    {
        index = (index + 1) & (slots.len() - 1);
    }
    &mut slots[index]
}

/// Empties the slots. Half are empty at random, so a branch on each would often be mispredicted.
#[inline(always)]
fn take_all<V>(slots: &mut [Slot<V>], long_keys: &[u8], mut take: impl FnMut((Tag, V))) {
    let mut full = [0; 256];
    for slots in slots.chunks_mut(256) {
        let mut count = 0;
        for (index, slot) in slots.iter().enumerate() {
            full[count % 256] = index as u8;
            count += usize::from(slot.is_some());
        }
        if !long_keys.is_empty() {
            let tags = full[..count]
                .iter()
                .filter_map(|&index| slots[usize::from(index)].as_ref());
            tags.filter(|(tag, _)| tag.is_long())
                .for_each(|(tag, _)| prefetch(long_keys, tag.offset(), 2));
        }
        full[..count]
            .iter()
            .filter_map(|&index| slots[usize::from(index)].take())
            .for_each(&mut take);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::{collection::vec, prelude::*};

    use super::*;

    /// Its combiner is not commutative, so it shows the order of the values too.
    #[derive(Clone, Copy)]
    struct Concatenate;

    impl Combiner for Concatenate {
        type Value = Vec<usize>;

        fn combine(self, total: &mut Vec<usize>, value: Vec<usize>) {
            total.extend(value);
        }

        fn heap_bytes(self, value: &Vec<usize>) -> usize {
            crate::estimate_heap_bytes(value)
        }

        fn is_deterministic(self) -> bool {
            false
        }
    }

    #[test]
    fn consecutive_numbers_spread_as_well_as_any_keys() {
        for width in [4, 8] {
            let mut table = CombiningTable::new(Concatenate, 1 << 30, 1);
            for number in 0..100_000u64 {
                if table.push(number.to_be_bytes()[8 - width..].into(), Vec::new()) {
                    table.settle();
                    assert!(!table.is_crowded() || table.make_room());
                }
            }
            let longest_cluster = table.slots.split(Option::is_none).map(<[_]>::len).max();
            assert!(longest_cluster < Some(25), "{longest_cluster:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]
        #[test]
        fn it_agrees_with_a_btree(
            keys in vec(prop_oneof![crate::key::tests::keys(), vec(any::<u8>(), 0..20)], 0..3000),
            memory in 0..600_000usize,
        ) {
            let mut table = CombiningTable::new(Concatenate, memory, 1);
            let (mut found, mut expected) = <(BTreeMap<_, Vec<_>>, BTreeMap<_, Vec<_>>)>::default();
            let mut take = |key: Span<'_, [u8]>, values| found.entry(key.to_vec()).or_default().extend(values);
            for (value, key) in keys.iter().enumerate() {
                expected.entry(key.clone()).or_default().push(value);
                if table.push(key[..].into(), vec![value]) {
                    table.settle();
                    if table.is_crowded() && !table.make_room() {
                        table.drain(&mut take);
                    }
                }
            }
            table.drain(take);
            prop_assert_eq!(found, expected);
        }
    }
}
