//! Computes a set once, and keeps it on the workers in its order.

use crate::data::Data;
use crate::flow::Makes;
use crate::item::{Item, with_item};
use crate::key::{Arena, FlowKey, KeyBuffer};
use crate::steps::Steps;
use crate::work::Work;

impl<'a, T: 'a, S: Steps<'a, Out = T>> Data<'a, T, S> {
    /// The same items, computed once however many clones of the result are used. They stay on the
    /// workers, in memory while they fit, until this run no longer needs them.
    pub fn cache(self) -> Data<'a, T>
    where
        T: Item<'a>,
    {
        let pairs = self.map(|item| ((), item)).cache_pairs();
        pairs.map(|((), item)| item).boxed()
    }
}

impl<'a, K: FlowKey<'a>, V: Item<'a>, S: Steps<'a, Out = (K, V)>> Data<'a, (K, V), S> {
    /// The same for pairs, whose keys need not be serde types.
    pub(super) fn cache_pairs(self) -> Data<'a, (K, V)> {
        let flow = self.flow.clone();
        let lanes = self.lanes();
        let stages = self.scatter(Makes::Partitions, move |items, scatter| {
            let mut buffer = KeyBuffer::default();
            for unit in items.work.units() {
                let partition = partition_in_order(items.work, lanes, unit);
                items.for_each_in(unit, |(key, value)| {
                    Ok(scatter.push(partition, buffer.encode(&key), &value)?)
                })?;
            }
            Ok(())
        });
        Data::of_shuffle(&flow, "cache", &stages, move |unit, edges, next| {
            let mut arena = Arena::default();
            unit.for_each_record(edges, |record| {
                arena.with_key(&record.key, |key| {
                    with_item(record.value, |value| next((key, value)))
                })
            })
        })
    }
}

/// The partition for all items of a unit. Later units, and later lanes, never get an earlier one.
pub(super) fn partition_in_order(work: &Work<'_>, lanes: u32, unit: u32) -> usize {
    let units = u64::from(work.unit_count);
    let position = u64::from(work.plan.lane) * units + u64::from(unit);
    let partitions = u64::from(work.task.context.task().reducers);
    (position * partitions / (u64::from(lanes) * units)) as usize
}
