//! A task's input files, whose reading is a sign of life and stops with the attempt.

use std::io::{self, Read};
use std::sync::Arc;

use mr_formats::{InputSet, Needs, Open, Stream};
use mr_job::Context;

use crate::Task;

pub(super) fn input_set(task: &Task, needs: &Needs) -> InputSet {
    InputSet {
        store: Arc::new(Watched {
            inner: task.inputs.clone(),
            context: task.context.clone(),
        }),
        files: task.context.task().files.clone(),
        reading: task.reading.clone(),
        needs: needs.clone(),
    }
}

struct Watched<T> {
    inner: T,
    context: Arc<Context>,
}

impl Open for Watched<Arc<dyn Open>> {
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Stream> {
        Ok(Box::new(Watched {
            inner: self.inner.open(file, start, until)?,
            context: self.context.clone(),
        }))
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn memory(&self) -> usize {
        self.context.task().memory
    }
}

impl Read for Watched<Stream> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.context.check().map_err(io::Error::other)?;
        self.context.tick();
        self.inner.read(buffer)
    }
}
