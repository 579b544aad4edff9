//! The files that an attempt writes.

use std::io;

/// One output file of an attempt.
pub trait Sink: io::Write + Send {
    /// Makes the file whole and durable.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// Where an attempt's output files are made.
pub trait Files: Send + Sync {
    /// Starts the attempt's file in `folder`, which is empty for the output folder itself.
    fn create(&self, folder: &str) -> io::Result<Box<dyn Sink>>;
}
