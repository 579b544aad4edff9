//! The emitting side of a task: pairs pass through the combiner, if it pays, to where they are kept.

mod digest;
mod hot_key;
mod least;
mod pairs;
mod partition;
mod ranges;
mod route;
mod sample;
mod scatter;
mod unshuffled;

use std::collections::HashMap;

use mr_formats::WriteCheck;
use mr_job::engine::{Record, decode_value, group_of};
use mr_job::{AsKey, Context, Emit, Job, Key, Span};
use serde::Serialize;

pub use least::Least;
pub(crate) use pairs::Pairs;
pub use partition::partition_by_hash;
pub(crate) use partition::{ByJob, Partitioned};
pub use ranges::Ranges;
pub(crate) use sample::JobSample;
pub use sample::{Sample, SampledKey};
pub use scatter::Scatter;
pub(crate) use unshuffled::Unshuffled;

use crate::combiner::{Combiner, JobCombiner};
use crate::{Error, Task, TaskOutput};
use partition::{ByHash, Partitioner};
use route::Route;

/// The [`Emit`] that every task gets.
pub(crate) struct Emitter<'a, J: Job, P> {
    /// Room to encode a key in.
    key: Vec<u8>,
    forms: WriteCheck,
    route: Route<'a, JobCombiner<J>, P>,
}

impl<'a, J: Job, P: Pairs> Emitter<'a, J, P> {
    pub(crate) fn new(context: &'a Context, pairs: P) -> Self {
        Self {
            key: Vec::new(),
            forms: WriteCheck::default(),
            route: Route::new(context, JobCombiner::new(), pairs),
        }
    }

    #[cold]
    fn emit_converted(&mut self, key: impl AsKey<J::Key>, value: J::Value) {
        self.emit(key, value);
    }

    /// Passes on the pairs that wait in the combiner.
    pub(crate) fn into_pairs(self) -> P {
        self.route.finish()
    }
}

impl<J: Job> Emitter<'_, J, Partitioned<'_, ByJob<'_, J>>> {
    pub(crate) fn finish(self, job: &J) -> Result<TaskOutput, Error> {
        // The keys of one group all go by the first of them.
        let mut names = HashMap::<Vec<u8>, String>::new();
        finish_partitions(self.route, |record| {
            let key = record.key.get();
            if let Some(real_key) = job.real_key(key, record.value) {
                return J::Key::describe(real_key);
            }
            let name = names.entry(group_of::<J>(key).into());
            name.or_insert_with(|| J::Key::describe(key)).clone()
        })
    }
}

impl<J: Job, P: Pairs> Emit<J> for Emitter<'_, J, P> {
    #[inline(always)]
    fn emit(&mut self, key: impl AsKey<J::Key>, value: J::Value) {
        self.route.context.tick();
        self.key.clear();
        self.route.push(key.encode(&mut self.key), value);
    }

    #[inline(always)]
    fn emit_ref<V: Serialize + ?Sized>(&mut self, key: impl AsKey<J::Key>, value: &V) {
        match self.forms.convert::<J::Value, V>(value) {
            Ok(None) => self.route.context.tick(),
            Ok(Some(converted)) => return self.emit_converted(key, converted),
            Err(error) => {
                self.context().fail(error);
                return;
            }
        }
        if Route::<JobCombiner<J>, P>::COMBINES {
            // The combiner needs a value of the job's own type, and its encoding is the way to one.
            self.key.clear();
            let encoded = postcard::to_io(value, &mut self.key).map_err(Error::from);
            let owned = encoded.and_then(|bytes| Ok(decode_value(bytes)?));
            return match owned {
                Ok(value) => self.emit(key, value),
                Err(error) => drop(self.context().fail(error)),
            };
        }
        self.key.clear();
        self.route.pass(key.encode(&mut self.key), value);
    }

    fn context(&self) -> &Context {
        self.route.context
    }
}

/// Makes a task's partitions of pairs that are combined on their way, and shared out by their hashes.
pub struct CombiningScatter<'a, C: Combiner>(Route<'a, C, Partitioned<'a, ByHash>>);

impl<'a, C: Combiner> CombiningScatter<'a, C> {
    /// Starts the partitions of a task whose stage has some.
    pub fn new(task: &'a Task, combiner: C) -> Self {
        let partitions = Partitioned::new(task, ByHash, &[]);
        Self(Route::new(&task.context, combiner, partitions))
    }

    /// Takes a pair. If that fails, the attempt is stopped with the cause.
    #[inline(always)]
    pub fn push(&mut self, key: Span<'_, [u8]>, value: C::Value) {
        self.0.push(key, value);
    }

    /// Hands over what is left. `describe` gives a record's key in a few words.
    pub fn finish(self, describe: impl FnMut(Record<'_>) -> String) -> Result<TaskOutput, Error> {
        finish_partitions(self.0, describe)
    }
}

fn finish_partitions<C: Combiner, P: Partitioner>(
    route: Route<'_, C, Partitioned<'_, P>>,
    describe: impl FnMut(Record<'_>) -> String,
) -> Result<TaskOutput, Error> {
    let digest = route.digest();
    let mut scatter = route.finish().scatter;
    scatter.find_hot_key(describe);
    Ok(TaskOutput {
        digest,
        ..scatter.finish()?
    })
}
