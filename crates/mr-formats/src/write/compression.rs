//! Compressed output.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::sink::Sink;

/// How output files are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    /// gzip, at its default level.
    Gzip,
    /// Zstandard, at its default level, with a checksum.
    Zstd,
}

impl Compression {
    /// What the names of such files end with.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }

    /// About how many bytes each file holds while it is being written.
    pub fn memory(self) -> usize {
        match self {
            Self::Gzip => 512 << 10,
            Self::Zstd => 4 << 20,
        }
    }

    /// Compresses what is written into `file`.
    pub fn wrap(self, file: Box<dyn Sink>) -> io::Result<Box<dyn Sink>> {
        let file = io::BufWriter::with_capacity(128 << 10, file);
        Ok(match self {
            Self::Gzip => {
                let encoder = flate2::write::GzEncoder::new(file, flate2::Compression::default());
                Box::new(Compressor(encoder, |encoder| encoder.finish()))
            }
            #[cfg(not(feature = "codecs"))]
            Self::Zstd => return Err(io::ErrorKind::Unsupported.into()),
            #[cfg(feature = "codecs")]
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(file, 0)?;
                encoder.include_checksum(true)?;
                Box::new(Compressor(encoder, |encoder| encoder.finish()))
            }
        })
    }
}

type File = io::BufWriter<Box<dyn Sink>>;

/// An encoder, and how to end it.
struct Compressor<E>(E, fn(E) -> io::Result<File>);

impl<E: Write> Write for Compressor<E> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<E: Write + Send> Sink for Compressor<E> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        (self.1)(self.0)?.into_inner()?.finish()
    }
}
