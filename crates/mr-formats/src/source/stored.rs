//! A file's bytes as they are stored.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;

use crate::error::mark_as_underlying;

/// Bytes that are read in order.
pub type Stream = Box<dyn Read + Send>;

/// Opens input files by their index.
pub trait Open: Send + Sync {
    /// The stored bytes of a file from `start` to its end. Reading will likely stop near `until`.
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Stream>;

    /// Whether opening a file takes a round trip over a network.
    fn is_remote(&self) -> bool {
        false
    }

    /// The bytes of memory that the task which reads these files may use.
    fn memory(&self) -> usize {
        usize::MAX
    }
}

/// Files that are held in memory.
pub struct InMemory(pub Vec<Bytes>);

impl Open for InMemory {
    fn open(&self, file: usize, start: u64, _: u64) -> io::Result<Stream> {
        let mut contents = Cursor::new(self.0[file].clone());
        contents.set_position(start);
        Ok(Box::new(contents))
    }
}

/// One input file, which can be opened at any byte.
#[derive(Clone)]
pub(crate) struct StoredFile {
    store: Arc<dyn Open>,
    index: usize,
    pub(crate) name: String,
    pub(crate) len: u64,
    /// Counts the bytes that are read for their records, as opposed to those that are looked at.
    pub(crate) meter: Meter,
}

impl StoredFile {
    pub(crate) fn new(store: Arc<dyn Open>, index: usize, name: String, len: u64) -> Self {
        Self {
            store,
            index,
            name,
            len,
            meter: Meter::default(),
        }
    }

    /// The bytes from `start` to the file's end. Reading will likely stop near `until`.
    pub(crate) fn open(&self, start: u64, until: u64) -> io::Result<Stream> {
        let opened = self.store.open(self.index, start, until.min(self.len));
        let stream = opened.map_err(mark_as_underlying)?;
        Ok(Box::new(StoredBytes(
            stream.take(self.len.saturating_sub(start)),
        )))
    }
}

/// A stream whose errors no decoder takes for damage. It fills each buffer, so that how much a decoder
/// has consumed at some point does not depend on where the file is stored.
struct StoredBytes(io::Take<Stream>);

impl Read for StoredBytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut len = 0;
        while len < buffer.len() {
            match self.0.read(&mut buffer[len..]) {
                Ok(0) => break,
                Ok(more) => len += more,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(mark_as_underlying(error)),
            }
        }
        Ok(len)
    }
}

/// A count of the bytes that some streams have given.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<AtomicU64>);

impl Meter {
    pub(crate) fn watch<R>(&self, inner: R) -> Metered<R> {
        Metered {
            inner,
            meter: self.clone(),
        }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes as u64, Relaxed);
    }
}

pub(crate) struct Metered<R> {
    inner: R,
    meter: Meter,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.inner.read(buffer)?;
        self.meter.add(len);
        Ok(len)
    }
}

impl<R: BufRead> BufRead for Metered<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.inner.fill_buf()
    }

    fn consume(&mut self, len: usize) {
        self.meter.add(len);
        self.inner.consume(len);
    }
}

/// A stream that is opened only if it is read.
pub(crate) fn lazily(open: impl FnMut() -> io::Result<Stream> + Send + 'static) -> Stream {
    Box::new(Lazy { open, stream: None })
}

struct Lazy<F> {
    open: F,
    stream: Option<Stream>,
}

impl<F: FnMut() -> io::Result<Stream>> Read for Lazy<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => self.stream.insert((self.open)()?),
        };
        stream.read(buffer)
    }
}
