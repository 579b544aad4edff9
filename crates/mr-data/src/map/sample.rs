//! Finds the bounds of even key ranges from a sample of the keys.

use std::marker::PhantomData;

use mr_job::{Job, Span};
use serde::Serialize;

use super::pairs::Pairs;
use crate::{Error, Task, TaskOutput};

/// Keys that share more than this fall into one range.
const LONGEST: usize = 1024;
/// What keeping a key costs beside its bytes.
const KEY_OVERHEAD: usize = 32;

/// Keys from all over a stream of them, in bounded memory.
pub struct Sample {
    keys: Vec<SampledKey>,
    bytes: usize,
    memory: usize,
    /// One key in this many is kept.
    stride: u64,
    /// How many keys have come since the last that was kept.
    passed: u64,
}

/// A key that stands for some of its neighbours in a stream.
pub struct SampledKey {
    /// Its start.
    pub key: Box<[u8]>,
    /// How many keys it stands for.
    pub weight: u64,
}

impl Sample {
    /// The memory for all of the samples that one set of ranges is found from.
    pub const MEMORY: usize = 8 << 20;

    /// A sample that holds about `memory` bytes at most.
    pub fn new(memory: usize) -> Self {
        Self {
            keys: Vec::new(),
            bytes: 0,
            memory: memory.max(2 * (LONGEST + KEY_OVERHEAD)),
            stride: 1,
            passed: 0,
        }
    }

    /// Shows it the next key.
    #[inline]
    pub fn add(&mut self, key: Span<'_, [u8]>) {
        self.passed += 1;
        if self.passed >= self.stride {
            self.keep(key.take(LONGEST).get());
        }
    }

    fn keep(&mut self, key: &[u8]) {
        self.keys.push(SampledKey {
            key: key.into(),
            weight: std::mem::take(&mut self.passed),
        });
        self.bytes += key.len() + KEY_OVERHEAD;
        if self.bytes > self.memory {
            self.keys = self.keys.drain(..).step_by(2).collect();
            self.bytes /= 2;
            self.stride *= 2;
            for kept in &mut self.keys {
                kept.weight = self.stride;
            }
        }
    }

    /// The keys that it has kept.
    pub fn into_keys(self) -> Vec<SampledKey> {
        self.keys
    }
}

impl Task {
    /// What a sampling task reports: a range of these keys for each of the run's reducers.
    pub fn report_ranges(&self, keys: Vec<SampledKey>) -> Result<TaskOutput, Error> {
        Ok(TaskOutput {
            result: find_ranges(keys, self.context.task().reducers)?,
            ..TaskOutput::default()
        })
    }
}

/// The bounds that cut the keys of some samples into even [`Ranges`](super::Ranges), encoded.
fn find_ranges(mut keys: Vec<SampledKey>, partitions: u32) -> Result<Vec<u8>, Error> {
    keys.sort_by(|a, b| a.key.cmp(&b.key));
    let total: u64 = keys.iter().map(|sampled| sampled.weight).sum();
    let mut bounds: Vec<&[u8]> = Vec::new();
    let mut weight_so_far = 0;
    for sampled in &keys {
        weight_so_far += sampled.weight;
        for next in bounds.len() as u64 + 1..partitions.into() {
            if next * total / u64::from(partitions) >= weight_so_far {
                break;
            }
            bounds.push(&sampled.key);
        }
    }
    Ok(postcard::to_stdvec(&bounds)?)
}

/// The sample of a job's keys.
pub(crate) struct JobSample<J> {
    pub(crate) sample: Sample,
    job: PhantomData<J>,
}

impl<J> JobSample<J> {
    pub(crate) fn new() -> Self {
        Self {
            sample: Sample::new(Sample::MEMORY),
            job: PhantomData,
        }
    }
}

impl<J: Job> Pairs for JobSample<J> {
    fn push<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, _: &V) -> Result<(), Error> {
        self.sample.add(super::partition::group::<J>(key));
        Ok(())
    }
}
