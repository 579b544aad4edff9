//! Fetches many small pieces at once, since on object storage, through a relay or from a cold disk
//! each is a wait.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use rayon::{ThreadPoolBuilder, prelude::*};

use super::decode::Stream;
use super::{Open, Piece};

/// Enough for a piece of a sample, and the end of its last line.
const SIP: u64 = 16 << 10;
/// The largest file that is fetched whole.
const SMALL: u64 = 1 << 20;
/// How many places are fetched at a time, how many bytes, and by how many threads.
const WINDOW: (usize, u64) = (256, 4 << 20);
const THREADS: usize = 16;

/// A file and an offset in it.
type Place = (usize, u64);

pub(crate) struct Ahead {
    inputs: Arc<dyn Open>,
    state: Mutex<State>,
}

struct State {
    /// The places still to be fetched, in the order of reading, and how many bytes at each.
    wanted: VecDeque<(Place, u64)>,
    fetched: HashMap<Place, Bytes>,
}

impl Ahead {
    /// For a sample's pieces. Each is read from its file's start, and then from the byte before it.
    pub(crate) fn of_sample(inputs: Arc<dyn Open>, pieces: &[Piece]) -> Self {
        let places = |piece: &Piece| {
            [0, piece.start.saturating_sub(1)].map(|start| ((piece.file as usize, start), SIP))
        };
        Self::new(inputs, pieces.iter().flat_map(places).collect())
    }

    /// For the small files among a split's pieces.
    pub(crate) fn of_small_files(inputs: Arc<dyn Open>, pieces: &[Piece]) -> Self {
        let small = pieces
            .iter()
            .filter(|piece| piece.start == 0 && piece.end <= SMALL);
        Self::new(
            inputs,
            small
                .map(|piece| ((piece.file as usize, 0), piece.end))
                .collect(),
        )
    }

    fn new(inputs: Arc<dyn Open>, wanted: VecDeque<(Place, u64)>) -> Self {
        Self {
            inputs,
            state: Mutex::new(State {
                wanted,
                fetched: HashMap::new(),
            }),
        }
    }

    /// What cannot be read is left out, for the reader to fail on.
    fn fetch(&self, places: HashMap<Place, u64>) -> HashMap<Place, Bytes> {
        let read = |((file, start), len, mut bytes): (Place, u64, Vec<u8>)| {
            self.inputs
                .open(file, start, start + len)
                .ok()?
                .take(len)
                .read_to_end(&mut bytes)
                .ok()?;
            Some(((file, start), bytes.into()))
        };
        let threads = ThreadPoolBuilder::new()
            .num_threads(places.len().min(THREADS))
            .build();
        // Allocated here, or each thread's arena would keep the most that it ever held.
        let places = places
            .into_iter()
            .map(|(place, len)| (place, len, Vec::with_capacity(len as usize)));
        let places = Vec::from_iter(places).into_par_iter().with_max_len(1);
        threads
            .map(|threads| threads.install(|| places.filter_map(read).collect()))
            .unwrap_or_default()
    }
}

impl Open for Ahead {
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Stream> {
        let State { wanted, fetched } =
            &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if !fetched.contains_key(&(file, start))
            && let Some(first) = wanted.iter().position(|(place, _)| *place == (file, start))
        {
            wanted.drain(..first);
            fetched.clear();
            let mut bytes = 0;
            let count = wanted.iter().take(WINDOW.0).take_while(|(_, len)| {
                bytes += len;
                bytes <= WINDOW.1
            });
            *fetched = self.fetch(wanted.drain(..count.count()).collect());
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
        let stream = self
            .stream
            .take()
            .map_or_else(|| self.inputs.open(self.file, self.start, self.until), Ok)?;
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
        let file = Arc::new(Counted(
            (0..400_000u32).map(|at| (at % 251) as u8).collect(),
            0.into(),
        ));
        let pieces = Vec::from_iter((1..=300).map(|at| Piece {
            file: 0,
            start: 1000 * at,
            end: 1000 * at + 9,
        }));
        let ahead = Ahead::of_sample(file.clone(), &pieces);
        let read = |start: u64, len: usize| {
            let mut bytes = vec![0; len];
            ahead
                .open(0, start, start)
                .unwrap()
                .read_exact(&mut bytes)
                .unwrap();
            assert!(bytes == file.0[start as usize..][..len]);
        };
        pieces
            .iter()
            .flat_map(|piece| [0, piece.start - 1])
            .for_each(|start| read(start, 9000));
        assert_eq!(file.1.load(Relaxed), 300 + 600usize.div_ceil(WINDOW.0));
        [0, 7, 299_999]
            .into_iter()
            .for_each(|start| read(start, 50_000));
    }
}
