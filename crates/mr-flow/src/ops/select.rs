//! Operators that leave few items. Each task passes on few of its own, and one task finishes.

use std::cell::Cell;
use std::cmp::Reverse;

use mr_data::{Least, TaskOutput};
use mr_job::Result;
use mr_job::engine::decode_value;

use super::sort::for_each_sorted;
use crate::data::Data;
use crate::flow::Makes;
use crate::item::{Item, with_item};
use crate::key::{FlowKey, KeyBuffer, NO_KEY};
use crate::steps::Steps;
use crate::work::{Enough, unless_enough};

impl<'a, T: 'a, S: Steps<'a, Out = T>> Data<'a, T, S> {
    /// The `count` items with the greatest keys, the greatest first. Of equals, the earlier wins.
    pub fn top<K: FlowKey<'a>>(
        self,
        count: usize,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> Data<'a, T>
    where
        T: Item<'a>,
    {
        self.least("top", count, move |item| Reverse(key(item)))
    }

    /// The `count` items with the least keys, the least first. Of equals, the earlier wins.
    pub fn bottom<K: FlowKey<'a>>(
        self,
        count: usize,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> Data<'a, T>
    where
        T: Item<'a>,
    {
        self.least("bottom", count, key)
    }

    fn least<K: FlowKey<'a>>(
        self,
        operator: &'static str,
        count: usize,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> Data<'a, T>
    where
        T: Item<'a>,
    {
        let flow = self.flow.clone();
        let stages = self.into_stages(Makes::OnePartition, move |task, items| {
            let mut least = Least::new(task, count);
            let mut buffer = KeyBuffer::default();
            items.for_each(|item| Ok(least.push(buffer.encode(&key(&item)), &item)?))?;
            least.finish()?;
            Ok(TaskOutput::default())
        });
        Data::of_shuffle(&flow, operator, &stages, move |unit, edges, next| {
            let mut next = at_most(count, next);
            unless_enough(for_each_sorted(unit, edges, |record| {
                with_item(record.value, &mut next)
            }))
        })
    }

    /// The first `count` items. Each task stops when it has that many.
    pub fn take(self, count: usize) -> Data<'a, T>
    where
        T: Item<'a>,
    {
        let flow = self.flow.clone();
        let stages = self.scatter(Makes::OnePartition, move |items, scatter| {
            // Each task that shared the rest would take `count` items of its own.
            items.work.never_stop();
            let taken = Cell::new(0);
            let mut next = at_most(count, |item| {
                taken.set(taken.get() + 1);
                Ok(scatter.push(0, NO_KEY.into(), &item)?)
            });
            for unit in items.work.units().take_while(|_| taken.get() < count) {
                items.for_each_in(unit, &mut next)?;
            }
            Ok(())
        });
        Data::of_shuffle(&flow, "take", &stages, move |unit, edges, next| {
            let mut next = at_most(count, next);
            unless_enough(unit.for_each_record(edges, |record| with_item(record.value, &mut next)))
        })
    }

    /// One item: the number of items in this set.
    pub fn count(self) -> Data<'a, u64> {
        let flow = self.flow.clone();
        let stages = self.scatter(Makes::OnePartition, |items, scatter| {
            let mut count: u64 = 0;
            items.for_each(|_| {
                count += 1;
                Ok(())
            })?;
            scatter.push(0, NO_KEY.into(), &count)?;
            Ok(())
        });
        Data::of_shuffle(&flow, "count", &stages, move |unit, edges, next| {
            let mut total = 0;
            unit.for_each_record(edges, |record| {
                total += decode_value::<u64>(record.value)?;
                Ok(())
            })?;
            next(total)
        })
    }
}

/// Passes `count` items on, and returns [`Enough`] with the last. A later step may still hold some of
/// them, so that error must not reach it.
fn at_most<T>(count: usize, mut next: impl FnMut(T) -> Result<()>) -> impl FnMut(T) -> Result<()> {
    let mut left = count;
    move |item| {
        if left > 0 {
            next(item)?;
            left -= 1;
        }
        if left == 0 {
            Err(Enough.into())
        } else {
            Ok(())
        }
    }
}
