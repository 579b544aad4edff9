//! What `reduce` reads: keys in order, each with a stream of values.

use std::marker::PhantomData;

use mr_formats::ReadCheck;
use serde::Deserialize;

use crate::context::counter;
use crate::cursor::{Blocks, Cursor, Grouping};
use crate::decoder::{decode_value, undecodable};
use crate::heaviest::HeaviestKey;
use crate::{Context, Job, Key, Result};

/// The keys of one reduce task.
pub struct Groups<'a, J: Job> {
    blocks: Box<dyn Blocks + 'a>,
    context: &'a Context,
    cursor: Cursor,
    forms: ReadCheck,
    key: Vec<u8>,
    decoded: <J::Key as Key>::Buffer,
    /// How many keys were added to the job's counter.
    counted_keys: u64,
    is_in_key: bool,
    heaviest: HeaviestKey,
}

/// The values of one key, read as they are needed: there may be more than fit in memory.
pub struct Values<'a, J: Job> {
    blocks: &'a mut dyn Blocks,
    context: &'a Context,
    cursor: &'a mut Cursor,
    forms: &'a mut ReadCheck,
    group: &'a [u8],
    job: PhantomData<J>,
}

impl<'a, J: Job> Groups<'a, J> {
    /// Groups the records of `blocks`.
    #[doc(hidden)]
    pub fn new(blocks: Box<dyn Blocks + 'a>, grouping: Grouping, context: &'a Context) -> Self {
        Self {
            blocks,
            context,
            cursor: Cursor::new(grouping),
            forms: ReadCheck::default(),
            key: Vec::new(),
            decoded: Default::default(),
            counted_keys: 0,
            is_in_key: false,
            heaviest: HeaviestKey::default(),
        }
    }

    /// Calls `reduce` for each key. Values that it leaves unread are skipped.
    #[inline]
    pub fn for_each(
        &mut self,
        mut reduce: impl FnMut(&J::Key, Values<'_, J>) -> Result<()>,
    ) -> Result<()> {
        let Self {
            blocks,
            context,
            cursor,
            forms,
            key: bytes,
            decoded,
            ..
        } = self;
        let mut keys = 0;
        while let Some(first) = cursor.peek(&mut **blocks) {
            bytes.clear();
            first.key.append_to(bytes);
            let key = J::Key::decode(bytes, decoded).ok_or_else(undecodable::<J::Key>)?;
            let group = group_of::<J>(bytes);
            cursor.start_group();
            self.is_in_key = true;
            context.tick();
            context.check()?;
            reduce(
                key,
                Values {
                    blocks: &mut **blocks,
                    context,
                    cursor,
                    forms,
                    group,
                    job: PhantomData,
                },
            )?;
            while cursor.take(&mut **blocks, group, group_of::<J>).is_some() {}
            keys += 1;
            self.heaviest.add(bytes, cursor.taken());
        }
        self.is_in_key = false;
        self.counted_keys += keys;
        context.count(counter::KEYS, keys);
        Ok(context.check()?)
    }

    /// Replaces the engine's count of keys, and the key that had the most values, for a job whose
    /// real keys are parts of the engine's. Call it after [`for_each`](Self::for_each).
    pub fn recount(&mut self, keys: u64, heaviest: Vec<u8>, values: u64) {
        self.context.uncount(counter::KEYS, self.counted_keys);
        self.context.count(counter::KEYS, keys);
        self.counted_keys = keys;
        self.heaviest = HeaviestKey::default();
        self.heaviest.add(&heaviest, values);
    }

    /// The key with the most values so far, and how many it had, if that is more than one.
    pub fn heaviest(&self) -> Option<(String, u64)> {
        let (key, values) = self.heaviest.get()?;
        Some((J::Key::describe(key), values))
    }

    /// The key that `reduce` is working on, for a message.
    pub fn current(&self) -> Option<String> {
        self.is_in_key.then(|| J::Key::describe(&self.key))
    }
}

/// The part of an encoded key that its group shares.
#[inline(always)]
pub fn group_of<J: Job>(key: &[u8]) -> &[u8] {
    J::GROUP_BY.map_or(key, |fields| J::Key::leading(key, fields))
}

impl<J: Job> Values<'_, J> {
    /// The next value in a form that borrows from the engine, such as a `&str` for a `String`.
    /// A `V` of another shape is converted, slowly, or else fails the job.
    #[inline]
    pub fn next_ref<'v, V: Deserialize<'v>>(&'v mut self) -> Option<V> {
        keep_alive(self.context)?;
        let record = self.cursor.take(self.blocks, self.group, group_of::<J>)?;
        let value = if self.forms.is_proven::<V>() {
            decode_value(record.value)
        } else {
            self.forms.decode::<J::Value, V>(record.value)
        };
        value.map_err(|error| self.context.fail(error)).ok()
    }

    /// The next value with its own key, which under [`Job::GROUP_BY`] differs within a group.
    #[inline]
    pub fn next_with_key<'v>(
        &'v mut self,
        buffer: &'v mut <J::Key as Key>::Buffer,
    ) -> Option<(&'v J::Key, J::Value)> {
        keep_alive(self.context)?;
        let record = self.cursor.take(self.blocks, self.group, group_of::<J>)?;
        let key = J::Key::decode(record.key.get(), buffer).ok_or_else(undecodable::<J::Key>);
        let pair = key.and_then(|key| Ok((key, decode_value(record.value)?)));
        pair.map_err(|error| self.context.fail(error)).ok()
    }
}

impl<J: Job> Iterator for Values<'_, J> {
    type Item = J::Value;

    #[inline(always)]
    fn next(&mut self) -> Option<J::Value> {
        keep_alive(self.context)?;
        let record = self.cursor.take(self.blocks, self.group, group_of::<J>)?;
        decode_value(record.value)
            .map_err(|error| self.context.fail(error))
            .ok()
    }
}

/// Each value is a sign of life. Values end early once the attempt is stopped, since whatever it
/// writes is then thrown away.
#[inline(always)]
fn keep_alive(context: &Context) -> Option<()> {
    context.tick();
    context.check().ok()
}
