//! How a key's values are folded into one, whether a [`Job`] or a closure says so.

use std::marker::PhantomData;

use mr_job::Job;
use postcard::ser_flavors::Size;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Folds the values of a shuffle, on both of its sides.
pub trait Combiner: Copy {
    /// What it folds.
    type Value: Serialize + DeserializeOwned;

    /// Whether it folds at all.
    const IS_ACTIVE: bool = true;

    /// Folds a later value into an earlier one.
    fn combine(self, total: &mut Self::Value, value: Self::Value);

    /// The bytes that a value owns on the heap.
    fn heap_bytes(self, value: &Self::Value) -> usize;

    /// Whether a rerun of a task is sure to emit the same pairs, so that they need no digest.
    fn is_deterministic(self) -> bool;
}

/// A generous estimate of the bytes that a value owns on the heap.
#[inline(always)]
pub fn estimate_heap_bytes<V: Serialize>(value: &V) -> usize {
    if !std::mem::needs_drop::<V>() {
        return 0;
    }
    // A number that takes one byte in postcard may take eight in a `Vec` with room to grow.
    16 * postcard::serialize_with_flavor(value, Size::default()).unwrap_or(0)
}

/// The combiner that a [`Job`] declares, if any.
pub(crate) struct JobCombiner<J>(PhantomData<J>);

impl<J> JobCombiner<J> {
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }
}

impl<J> Copy for JobCombiner<J> {}

impl<J> Clone for JobCombiner<J> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<J: Job> Combiner for JobCombiner<J> {
    type Value = J::Value;

    const IS_ACTIVE: bool = J::COMBINE.is_some();

    #[inline(always)]
    fn combine(self, total: &mut J::Value, value: J::Value) {
        if let Some(combine) = J::COMBINE {
            combine(total, value);
        }
    }

    #[inline(always)]
    fn heap_bytes(self, value: &J::Value) -> usize {
        match J::HEAP_BYTES {
            Some(heap_bytes) => heap_bytes(value),
            None => estimate_heap_bytes(value),
        }
    }

    #[inline(always)]
    fn is_deterministic(self) -> bool {
        J::IS_DETERMINISTIC
    }
}
