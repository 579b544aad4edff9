//! Brings the values of each key together.

use std::marker::PhantomData;

use mr_core::PartitionSummary;
use mr_data::{SortedPartition, partition_by_hash};
use mr_job::engine::{
    Blocks, Cursor, HeaviestKey, Record, Stopped, counter, decode_value, undecodable,
};
use mr_job::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::data::Data;
use crate::flow::{Flow, Makes};
use crate::item::Item;
use crate::key::{Arena, FlowKey, KeyBuffer, KeyReader, describe};
use crate::lend::Lend;
use crate::steps::Steps;
use crate::work::{Unit, is_enough};

/// A group is not slow for being large: this many of its values may take as long as one item.
const VALUES_PER_ITEM: u64 = 100;
/// The records of most groups fit in this many bytes.
const USUAL_GROUP_BYTES: usize = 1000;

impl<'a, K: 'a, V: 'a, S: Steps<'a, Out = (K, V)>> Data<'a, (K, V), S> {
    /// Gives each key with its values, which are in the order of this set and may exceed memory.
    /// Where a fold will do, [`reduce_by_key`](Self::reduce_by_key) is much quicker.
    pub fn group_by_key(self) -> Data<'a, (K, Group<'a, V>)>
    where
        K: FlowKey<'a>,
        V: Item<'a>,
    {
        let flow = self.flow.clone();
        let stages = self.share_out_by_hash();
        read_groups(&flow, &stages, GroupKey::Whole)
    }

    /// Like [`group_by_key`](Self::group_by_key), with each key's values sorted by what `order_by` gives.
    pub fn group_by_key_ordered<O: FlowKey<'a>>(
        self,
        order_by: impl Fn(&V) -> O + Send + Sync + 'static,
    ) -> Data<'a, (K, Group<'a, V>)>
    where
        K: FlowKey<'a>,
        V: Item<'a>,
    {
        let flow = self.flow.clone();
        let stages = self.scatter(Makes::Partitions, move |items, scatter| {
            let task = items.work.task;
            let mut bytes = Vec::new();
            items.for_each(|(key, value)| {
                bytes.clear();
                key.write(&mut bytes);
                let partition = partition_by_hash(bytes[..].into(), task.assignment.partitions);
                order_by(&value).write(&mut bytes);
                Ok(scatter.push(partition, bytes[..].into(), &value)?)
            })?;
            scatter.find_hot_key(|record| GroupKey::Leading.describe::<K>(&record.key));
            Ok(())
        });
        read_groups(&flow, &stages, GroupKey::Leading)
    }

    /// Makes the stages that put each pair into the partition which its key's hash picks.
    pub(super) fn share_out_by_hash(self) -> Vec<u32>
    where
        K: FlowKey<'a>,
        V: Item<'a>,
    {
        self.scatter(Makes::Partitions, |items, scatter| {
            let task = items.work.task;
            let mut buffer = KeyBuffer::default();
            let partitions = task.assignment.partitions;
            items.for_each(
                #[inline(always)]
                |(key, value)| {
                    let key = buffer.encode(&key);
                    Ok(scatter.push(partition_by_hash(key, partitions), key, &value)?)
                },
            )?;
            scatter.find_hot_key(|record| GroupKey::Whole.describe::<K>(&record.key));
            Ok(())
        })
    }
}

/// The groups that some stages have shared out.
fn read_groups<'a, K: FlowKey<'a>, V: 'a>(
    flow: &Flow<'a>,
    stages: &[u32],
    group_key: GroupKey,
) -> Data<'a, (K, Group<'a, V>)> {
    Data::of_shuffle(flow, "group_by_key", stages, move |unit, edges, next| {
        let sorted = unit.task.sort(unit.chunks(edges)?)?;
        for_each_group(
            unit,
            sorted,
            group_key,
            #[inline(always)]
            |key, group| next((key, group)),
        )
    })
}

/// The values of one key, which are read as they are needed.
///
/// It is an iterator if the values own their data, as `String` does. Values that borrow, as `&str`
/// does, must all be in memory at once, so for those call [`into_vec`](Self::into_vec).
pub struct Group<'a, V> {
    cursor: &'a mut Cursor,
    blocks: &'a mut dyn Blocks,
    context: &'a Context,
    arena: &'a Arena,
    /// The part of a key that the group shares, and how many bytes of a key are compared with it.
    key: &'a [u8],
    compared_len: usize,
    values: PhantomData<fn() -> V>,
}

impl<'a, V> Group<'a, V> {
    /// All of the values that are left.
    pub fn into_vec(mut self) -> Vec<V>
    where
        V: Deserialize<'a>,
    {
        // Each value follows its length. The key is left out, since it may be far the longer.
        let mut packed = Vec::with_capacity(USUAL_GROUP_BYTES);
        let mut count = 0;
        while let Some(record) = self.next_record() {
            packed.extend_from_slice(&(record.value.len() as u32).to_le_bytes());
            packed.extend_from_slice(record.value);
            count += 1;
        }
        let mut rest = self.arena.keep(packed);
        let mut values = Vec::with_capacity(count);
        while let Some((len, after)) = rest.split_first_chunk() {
            let encoded;
            (encoded, rest) = after.split_at(u32::from_le_bytes(*len) as usize);
            let Some(value) = decode_or_fail(encoded, self.context) else {
                break;
            };
            values.push(value);
        }
        values
    }

    /// Each value is a sign of life. They end early once the attempt is stopped, since whatever it
    /// makes is then thrown away.
    #[inline(always)]
    fn next_record(&mut self) -> Option<Record<'_>> {
        self.context.tick();
        self.context.check().ok()?;
        let len = self.compared_len;
        self.cursor
            .take(self.blocks, self.key, |key| &key[..len.min(key.len())])
    }
}

impl<V: DeserializeOwned> Iterator for Group<'_, V> {
    type Item = V;

    #[inline(always)]
    fn next(&mut self) -> Option<V> {
        let context = self.context;
        decode_or_fail(self.next_record()?.value, context)
    }
}

#[inline(always)]
fn decode_or_fail<'v, V: Deserialize<'v>>(bytes: &'v [u8], context: &Context) -> Option<V> {
    decode_value(bytes)
        .map_err(|error| context.fail(error))
        .ok()
}

/// Which part of a record's key is that of its group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GroupKey {
    Whole,
    /// The rest only orders the group's values.
    Leading,
}

impl GroupKey {
    #[inline(always)]
    fn read<'a, K: FlowKey<'a>>(self, reader: &mut KeyReader<'a>) -> Option<K> {
        match self {
            Self::Whole => K::decode(reader),
            Self::Leading => K::read(reader),
        }
    }

    /// That part of an encoded key in a few words.
    pub(super) fn describe<'a, K: FlowKey<'a>>(self, bytes: &[u8]) -> String {
        describe(bytes, |reader| self.read::<K>(reader))
    }
}

/// Lends each key of a partition to `visit`, with its values. An error names its key.
#[inline(always)]
pub(super) fn for_each_group<'a, K: FlowKey<'a>, V>(
    unit: &Unit<'_>,
    mut sorted: SortedPartition<'_>,
    group_key: GroupKey,
    mut visit: impl FnMut(K, Group<'a, V>) -> Result<()>,
) -> Result<()> {
    let context = &*unit.task.context;
    let describe = |bytes: &[u8]| group_key.describe::<K>(bytes);
    let blocks = &mut *sorted.blocks;
    let mut cursor = Cursor::default();
    let mut arena = Arena::default();
    let mut bytes = Vec::new();
    let mut keys = 0;
    let mut heaviest = HeaviestKey::default();
    while let Some(first) = cursor.peek(blocks) {
        bytes.clear();
        first.key.append_to(&mut bytes);
        arena.clear();
        cursor.start_group();
        let visited = arena.with_reader(
            &bytes,
            #[inline(always)]
            |mut reader| {
                let key = group_key.read(&mut reader).ok_or_else(undecodable::<K>)?;
                let (shared, compared_len) = match group_key {
                    GroupKey::Whole => (&bytes[..], usize::MAX),
                    GroupKey::Leading => {
                        let len = bytes.len() - reader.rest().len();
                        (&bytes[..len], len)
                    }
                };
                let mut group = Group {
                    cursor: &mut cursor,
                    blocks: &mut *blocks,
                    context,
                    arena: &arena,
                    key: shared,
                    compared_len,
                    values: PhantomData,
                };
                let lent = Group {
                    cursor: &mut *group.cursor,
                    blocks: &mut *group.blocks,
                    ..group
                };
                lent.lend(
                    #[inline(always)]
                    |lent| visit(key, lent),
                )?;
                while group.next_record().is_some() {}
                Ok(())
            },
        );
        match visited {
            Ok(()) => context.check()?,
            Err(error) if is_enough(&error) || error.is::<Stopped>() => return Err(error),
            Err(error) => return Err(error.context(format!("key {}", describe(&bytes)))),
        }
        keys += 1;
        if cursor.taken() > VALUES_PER_ITEM {
            context
                .gate()
                .allow((cursor.taken() / VALUES_PER_ITEM) as f64);
        }
        heaviest.add(&bytes, cursor.taken());
    }
    context.count(counter::KEYS, keys);
    let heaviest = heaviest.get().map(|(key, values)| (describe(key), values));
    *unit.summary.borrow_mut() = PartitionSummary::new(sorted.bytes, heaviest);
    Ok(context.check()?)
}
