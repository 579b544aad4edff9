//! One file that an attempt writes.

use std::io;

/// One output file of an attempt.
pub trait Sink: io::Write + Send {
    /// Makes the file whole and durable.
    fn finish(self: Box<Self>) -> io::Result<()>;
}
