//! Finds the bounds of even key ranges from a sample of the keys.

use std::marker::PhantomData;

use mr_job::{Job, Span};
use serde::Serialize;

use super::pairs::Pairs;
use crate::Error;

/// Keys that share more than this fall into one range.
const LONGEST: usize = 1024;
const MEMORY: usize = 8 << 20;

pub(crate) struct Sample<J> {
    keys: Vec<Box<[u8]>>,
    bytes: usize,
    /// One key in this many is kept.
    stride: u64,
    seen: u64,
    job: PhantomData<J>,
}

impl<J: Job> Sample<J> {
    pub(crate) fn new() -> Self {
        Self {
            keys: Vec::new(),
            bytes: 0,
            stride: 1,
            seen: 0,
            job: PhantomData,
        }
    }

    /// The encoded bounds, for [`Partitioner`](super::Partitioner).
    pub(crate) fn finish(mut self, reducers: u32) -> Result<Vec<u8>, Error> {
        self.keys.sort_unstable();
        let bound = |partition: usize| {
            self.keys
                .get(partition * self.keys.len() / reducers as usize)
        };
        Ok(postcard::to_stdvec(
            &(1..reducers as usize).filter_map(bound).collect::<Vec<_>>(),
        )?)
    }
}

impl<J: Job> Pairs for Sample<J> {
    fn push<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, _: &V) -> Result<(), Error> {
        self.seen += 1;
        if self.seen.is_multiple_of(self.stride) {
            let key = super::partition::group::<J>(key).take(LONGEST);
            self.keys.push(key.get().into());
            self.bytes += key.len() + 32;
        }
        if self.bytes > MEMORY {
            self.keys = self.keys.drain(..).step_by(2).collect();
            (self.bytes, self.stride) = (self.bytes / 2, self.stride * 2);
        }
        Ok(())
    }
}
