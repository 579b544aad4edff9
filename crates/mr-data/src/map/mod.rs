//! The emitting side of a task: pairs pass through the combiner, if it pays, to where they are kept.

mod digest;
mod pairs;
mod partition;
mod route;
mod sample;
mod scatter;
mod unshuffled;

use mr_formats::WriteCheck;
use mr_job::engine::decode_value;
use mr_job::{AsKey, Context, Emit, Job};
use serde::Serialize;

pub(crate) use pairs::Pairs;
pub(crate) use sample::Sample;
pub(crate) use scatter::Scatter;
pub(crate) use unshuffled::Unshuffled;

use crate::{Error, Task, TaskOutput};
use route::Route;

/// The [`Emit`] that every task gets.
pub(crate) struct Emitter<'a, J: Job, P> {
    /// Room to encode a key in.
    key: Vec<u8>,
    forms: WriteCheck,
    route: Route<'a, J, P>,
}

impl<'a, J: Job, P: Pairs> Emitter<'a, J, P> {
    pub(crate) fn new(context: &'a Context, pairs: P) -> Self {
        Self {
            key: Vec::new(),
            forms: WriteCheck::default(),
            route: Route::new(context, pairs),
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

impl<J: Job> Emitter<'_, J, Scatter<'_, J>> {
    pub(crate) fn finish(self) -> Result<TaskOutput, Error> {
        let digest = self.route.digest();
        self.into_pairs().finish()?;
        Ok(TaskOutput {
            digest,
            ..TaskOutput::default()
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
        if Route::<J, P>::COMBINES {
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

/// Makes a task's partitions of the pairs that are emitted to it, as `J` combines and partitions them.
pub struct ShuffleWriter<'a, J: Job>(Emitter<'a, J, Scatter<'a, J>>);

impl<'a, J: Job> ShuffleWriter<'a, J> {
    /// Starts the partitions of a task whose stage has some.
    pub fn new(task: &'a Task, job: &'a J) -> Result<Self, Error> {
        Ok(Self(Emitter::new(
            &task.context,
            Scatter::new(task, job, &[])?,
        )))
    }

    /// Where to emit the pairs.
    pub fn emitter(&mut self) -> &mut (impl Emit<J> + use<'a, J>) {
        &mut self.0
    }

    /// Hands over what is left.
    pub fn finish(self) -> Result<TaskOutput, Error> {
        self.0.finish()
    }
}
