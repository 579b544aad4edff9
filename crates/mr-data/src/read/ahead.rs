//! A sample reads a little at thousands of places. This fetches many of them at once, since on object
//! storage, through a relay or from a cold disk each is a wait.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use rayon::{ThreadPoolBuilder, prelude::*};

use super::decode::Stream;
use super::{Open, Piece};

/// Enough for a piece of a sample, and the end of its last line.
const SIP: u64 = 16 << 10;
/// How many pieces are fetched at a time, and by how many threads.
const WINDOW: usize = 128;
const THREADS: usize = 16;

/// A file and an offset in it.
type Place = (usize, u64);

pub(crate) struct Ahead {
    inputs: Arc<dyn Open>,
    /// The pieces that are still to be fetched, and what was fetched for the last ones.
    state: Mutex<(VecDeque<Piece>, HashMap<Place, Bytes>)>,
}

impl Ahead {
    /// `pieces` are in the order in which they will be read.
    pub(crate) fn new(inputs: Arc<dyn Open>, pieces: impl IntoIterator<Item = Piece>) -> Self {
        Self { inputs, state: Mutex::new((pieces.into_iter().collect(), HashMap::new())) }
    }

    /// What cannot be read is left out, for the reader to fail on.
    fn fetch(&self, places: &[Place]) -> HashMap<Place, Bytes> {
        let sip = |&(file, start): &Place| {
            let mut bytes = Vec::with_capacity(SIP as usize);
            self.inputs.open(file, start, start + SIP).ok()?.take(SIP).read_to_end(&mut bytes).ok()?;
            Some(((file, start), bytes.into()))
        };
        let threads = ThreadPoolBuilder::new().num_threads(places.len().div_ceil(4).min(THREADS)).build();
        threads
            .map(|threads| threads.install(|| places.par_iter().filter_map(sip).collect()))
            .unwrap_or_default()
    }
}

/// A piece is read from its file's start, and then from the byte before it.
fn places(piece: &Piece) -> [Place; 2] {
    [0, piece.start.saturating_sub(1)].map(|start| (piece.file as usize, start))
}

impl Open for Ahead {
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Stream> {
        let (pieces, fetched) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if !fetched.contains_key(&(file, start))
            && let Some(first) = pieces.iter().position(|piece| places(piece).contains(&(file, start)))
        {
            let window = pieces.drain(..pieces.len().min(first + WINDOW)).skip(first);
            let mut wanted: Vec<_> = window.flat_map(|piece| places(&piece)).collect();
            wanted.sort_unstable();
            wanted.dedup();
            *fetched = self.fetch(&wanted);
        }
        let bytes = fetched.get(&(file, start)).cloned().unwrap_or_default();
        let rest = Rest {
            inputs: self.inputs.clone(),
            file,
            start: start + bytes.len() as u64,
            until,
            stream: None,
        };
        Ok(Box::new(Cursor::new(bytes).chain(rest)))
    }
}

/// What follows the fetched bytes. It is opened only if it is read.
struct Rest {
    inputs: Arc<dyn Open>,
    file: usize,
    start: u64,
    until: u64,
    stream: Option<Stream>,
}

impl Read for Rest {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stream =
            self.stream.take().map_or_else(|| self.inputs.open(self.file, self.start, self.until), Ok)?;
        self.stream.insert(stream).read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    struct Counted(Bytes, AtomicUsize);

    impl Open for Counted {
        fn open(&self, _: usize, start: u64, _: u64) -> io::Result<Stream> {
            self.1.fetch_add(1, Relaxed);
            Ok(Box::new(Cursor::new(self.0.slice(start as usize..))))
        }
    }

    #[test]
    fn it_gives_the_files_bytes_with_one_request_for_each_piece() {
        let file = Arc::new(Counted((0..400_000u32).map(|at| (at % 251) as u8).collect(), 0.into()));
        let pieces =
            Vec::from_iter((1..=300).map(|at| Piece { file: 0, start: 1000 * at, end: 1000 * at + 9 }));
        let ahead = Ahead::new(file.clone(), pieces.clone());
        let read = |start: u64, len: usize| {
            let mut bytes = vec![0; len];
            ahead.open(0, start, start).unwrap().read_exact(&mut bytes).unwrap();
            assert!(bytes == file.0[start as usize..][..len]);
        };
        pieces.iter().flat_map(places).for_each(|(_, start)| read(start, 9000));
        assert_eq!(file.1.load(Relaxed), 300 + 300usize.div_ceil(WINDOW));
        [0, 7, 299_999].into_iter().for_each(|start| read(start, 50_000));
    }
}
