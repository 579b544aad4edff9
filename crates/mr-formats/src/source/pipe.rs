//! Passes a stream from one thread to another.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use super::stored::Stream;

const CHUNK_BYTES: usize = 128 << 10;
const QUEUED_CHUNKS: usize = 4;
/// The most that a pipe holds, with the chunk at either end.
pub(crate) const PIPE_BYTES: usize = (QUEUED_CHUNKS + 2) * CHUNK_BYTES;

/// A stream, and a function that another thread calls to fill it from a reader. That returns at the
/// reader's end or first error, which the stream then gives, or once the stream is dropped.
pub fn pipe() -> (Stream, impl FnOnce(&mut dyn Read) + Send) {
    let (sender, receiver) = sync_channel(QUEUED_CHUNKS);
    let reader = PipeReader {
        receiver: Some(receiver),
        chunk: Cursor::default(),
    };
    (Box::new(reader), move |source: &mut dyn Read| {
        fill(&sender, source)
    })
}

/// Reads a stream on a thread of its own, so that decoding it overlaps the work on its contents.
pub(crate) fn read_ahead(mut source: Stream) -> io::Result<Stream> {
    let (stream, fill) = pipe();
    std::thread::Builder::new()
        .name("decode".into())
        .spawn(move || fill(&mut source))?;
    Ok(stream)
}

/// An empty chunk marks the end, so that a thread's death is not taken for it.
fn fill(sender: &SyncSender<io::Result<Vec<u8>>>, source: &mut dyn Read) {
    loop {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let read = source.take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
        let is_last = !matches!(read, Ok(1..));
        if sender.send(read.map(|_| chunk)).is_err() || is_last {
            return;
        }
    }
}

struct PipeReader {
    /// Until the stream has ended.
    receiver: Option<Receiver<io::Result<Vec<u8>>>>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.fill_buf()?.is_empty()
            && let Some(receiver) = &self.receiver
        {
            let chunk = receiver
                .recv()
                .map_err(|_| io::Error::other("the thread that decodes it has died"))??;
            if chunk.is_empty() {
                self.receiver = None;
            }
            self.chunk = Cursor::new(chunk);
        }
        self.chunk.read(buffer)
    }
}
