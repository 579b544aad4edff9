//! Output files whose writes are a sign of life, are counted, and end when the attempt is stopped.

use std::io::{self, Write};
use std::sync::Arc;

use mr_formats::{Compression, Files, Sink, Writing};

use crate::Context;
use crate::context::counter;

pub(super) struct Watched<T> {
    pub(super) inner: T,
    pub(super) context: Arc<Context>,
}

impl Files for Watched<Arc<dyn Files>> {
    fn create(&self, folder: &str) -> io::Result<Box<dyn Sink>> {
        self.context.check().map_err(io::Error::other)?;
        self.context.tick();
        Ok(Box::new(Watched {
            inner: self.inner.create(folder)?,
            context: self.context.clone(),
        }))
    }

    fn writing(&self) -> Writing {
        self.inner.writing()
    }

    fn compression(&self) -> Option<Compression> {
        self.inner.compression()
    }
}

impl Write for Watched<Box<dyn Sink>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.context.check().map_err(io::Error::other)?;
        self.context.tick();
        let len = self.inner.write(bytes)?;
        self.context.count(counter::BYTES_OUT, len as u64);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl Sink for Watched<Box<dyn Sink>> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.inner.finish()
    }
}
