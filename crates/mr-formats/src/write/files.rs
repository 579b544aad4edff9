//! The files that an attempt writes.

use std::io;

use super::compression::Compression;
use super::options::Writing;
use super::sink::Sink;

/// Where an attempt's output files are made.
pub trait Files: Send + Sync {
    /// Starts the attempt's file in `folder`, which is empty for the output folder itself.
    fn create(&self, folder: &str) -> io::Result<Box<dyn Sink>>;

    /// What the files are to hold.
    fn writing(&self) -> Writing {
        Writing::default()
    }

    /// The compression that the user asked for, for a format that applies it by itself.
    fn compression(&self) -> Option<Compression> {
        None
    }
}
