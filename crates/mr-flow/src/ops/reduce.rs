//! Folds the values of each key into one, on both sides of a shuffle.

use std::marker::PhantomData;
use std::sync::Arc;

use mr_data::{Combiner, CombiningScatter, estimate_heap_bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::group::{Group, GroupKey, for_each_group};
use crate::data::Data;
use crate::flow::Makes;
use crate::item::OwnedItem;
use crate::key::{FlowKey, KeyBuffer};
use crate::steps::Steps;

impl<'a, K: 'a, V: 'a, S: Steps<'a, Out = (K, V)>> Data<'a, (K, V), S> {
    /// Gives each key with one value. `fold` adds a later value to an earlier one. It runs on any
    /// grouping of neighbours, before the shuffle and after it, so it must be associative.
    pub fn reduce_by_key(self, fold: impl Fn(&mut V, V) + Send + Sync + 'static) -> Data<'a, (K, V)>
    where
        K: FlowKey<'a>,
        V: OwnedItem,
    {
        self.reduce_by_key_sized(fold, estimate_heap_bytes)
    }

    /// The same, given the bytes that a value owns on the heap. Otherwise those are estimated,
    /// generously, from its encoded size.
    pub fn reduce_by_key_sized(
        self,
        fold: impl Fn(&mut V, V) + Send + Sync + 'static,
        heap_bytes: impl Fn(&V) -> usize + Send + Sync + 'static,
    ) -> Data<'a, (K, V)>
    where
        K: FlowKey<'a>,
        V: OwnedItem,
    {
        let flow = self.flow.clone();
        let fold = Arc::new(ClosureCombiner {
            fold,
            heap_bytes,
            is_deterministic: flow.graph.borrow().is_deterministic,
            values: PhantomData,
        });
        let same_fold = fold.clone();
        let stages = self.into_stages(Makes::Partitions, move |task, items| {
            let mut scatter = CombiningScatter::new(task, &*same_fold);
            let mut buffer = KeyBuffer::default();
            items.for_each(
                #[inline(always)]
                |(key, value)| {
                    scatter.push(buffer.encode(&key), value);
                    Ok(())
                },
            )?;
            Ok(scatter.finish(|record| GroupKey::Whole.describe::<K>(&record.key))?)
        });
        Data::of_shuffle(&flow, "reduce_by_key", &stages, move |unit, edges, next| {
            let sorted = unit.task.combine_and_sort(unit.chunks(edges)?, &*fold)?;
            for_each_group(
                unit,
                sorted,
                GroupKey::Whole,
                #[inline(always)]
                |key, mut values: Group<'a, V>| {
                    let Some(mut total) = values.next() else {
                        return Ok(());
                    };
                    for value in values {
                        fold.combine(&mut total, value);
                    }
                    next((key, total))
                },
            )
        })
    }
}

impl<'a, T: 'a, S: Steps<'a, Out = T>> Data<'a, T, S> {
    /// Each different item once.
    pub fn distinct(self) -> Data<'a, T>
    where
        T: FlowKey<'a>,
    {
        let pairs = self.map(|item| (item, ())).reduce_by_key(|(), ()| {});
        pairs.map(|(item, ())| item).named("distinct").boxed()
    }
}

struct ClosureCombiner<V, F, H> {
    fold: F,
    heap_bytes: H,
    is_deterministic: bool,
    values: PhantomData<fn(V)>,
}

impl<V, F, H> Combiner for &ClosureCombiner<V, F, H>
where
    V: Serialize + DeserializeOwned,
    F: Fn(&mut V, V),
    H: Fn(&V) -> usize,
{
    type Value = V;

    #[inline(always)]
    fn combine(self, total: &mut V, value: V) {
        (self.fold)(total, value);
    }

    #[inline(always)]
    fn heap_bytes(self, value: &V) -> usize {
        (self.heap_bytes)(value)
    }

    #[inline(always)]
    fn is_deterministic(self) -> bool {
        self.is_deterministic
    }
}
