//! Fetches many small ranges at once, since on object storage, through a relay or from a cold disk
//! each is a wait.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use rayon::{ThreadPoolBuilder, prelude::*};

use super::stored::{Open, Stream, lazily};

const BATCH_RANGES: usize = 256;
const BATCH_BYTES: u64 = 4 << 20;
const THREADS: usize = 16;

/// A range of a file that will be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WantedRange {
    pub(crate) file: usize,
    pub(crate) start: u64,
    pub(crate) len: u64,
}

impl WantedRange {
    fn holds(&self, file: usize, offset: u64) -> bool {
        self.file == file && (self.start..self.start + self.len).contains(&offset)
    }
}

/// A store that knows which ranges will be asked for, and in what order.
pub(crate) struct Prefetch {
    store: Arc<dyn Open>,
    state: Mutex<PrefetchQueue>,
}

struct PrefetchQueue {
    unfetched: VecDeque<WantedRange>,
    batch: Vec<(WantedRange, Bytes)>,
}

impl Prefetch {
    pub(crate) fn new(store: Arc<dyn Open>, wanted: VecDeque<WantedRange>) -> Self {
        let state = PrefetchQueue {
            unfetched: wanted,
            batch: Vec::new(),
        };
        Self {
            store,
            state: Mutex::new(state),
        }
    }

    /// What cannot be read is left out, for the reader to fail on.
    fn fetch(&self, mut ranges: Vec<WantedRange>) -> Vec<(WantedRange, Bytes)> {
        ranges.sort_unstable();
        ranges.dedup();
        let Ok(threads) = ThreadPoolBuilder::new()
            .num_threads(ranges.len().min(THREADS))
            .build()
        else {
            return Vec::new();
        };
        let read = |(range, mut bytes): (WantedRange, Vec<u8>)| {
            let stream = self
                .store
                .open(range.file, range.start, range.start + range.len)
                .ok()?;
            stream.take(range.len).read_to_end(&mut bytes).ok()?;
            Some((range, bytes.into()))
        };
        // The buffers are allocated here, or each thread's arena would keep the most that it ever held.
        let buffers: Vec<_> = ranges
            .into_iter()
            .map(|range| (range, Vec::with_capacity(range.len as usize)))
            .collect();
        threads.install(|| {
            buffers
                .into_par_iter()
                .with_max_len(1)
                .filter_map(read)
                .collect()
        })
    }
}

impl PrefetchQueue {
    /// The fetched bytes from this offset on.
    fn find(&self, file: usize, offset: u64) -> Option<Bytes> {
        let (range, bytes) = self
            .batch
            .iter()
            .rfind(|(range, _)| range.holds(file, offset))?;
        Some(bytes.slice(bytes.len().min((offset - range.start) as usize)..))
    }

    /// The batch that starts with the range of this offset. Those before it were not needed after all.
    fn take_batch(&mut self, file: usize, offset: u64) -> Option<Vec<WantedRange>> {
        let first = self
            .unfetched
            .iter()
            .position(|range| range.holds(file, offset))?;
        self.unfetched.drain(..first);
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < BATCH_RANGES
            && bytes < BATCH_BYTES
            && let Some(range) = self.unfetched.pop_front()
        {
            bytes += range.len;
            batch.push(range);
        }
        Some(batch)
    }
}

impl Open for Prefetch {
    fn memory(&self) -> usize {
        self.store.memory()
    }

    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Stream> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.find(file, start).is_none()
            && let Some(ranges) = state.take_batch(file, start)
        {
            state.batch.clear();
            state.batch = self.fetch(ranges);
        }
        let fetched = state.find(file, start).unwrap_or_default();
        let rest_start = start + fetched.len() as u64;
        let store = self.store.clone();
        let rest = lazily(move || store.open(file, rest_start, until));
        Ok(Box::new(Cursor::new(fetched).chain(rest)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    struct Counted {
        bytes: Bytes,
        requests: AtomicUsize,
    }

    impl Open for Counted {
        fn open(&self, _: usize, start: u64, _: u64) -> io::Result<Stream> {
            self.requests.fetch_add(1, Relaxed);
            Ok(Box::new(Cursor::new(self.bytes.slice(start as usize..))))
        }
    }

    #[test]
    fn it_gives_the_files_bytes_with_one_request_for_each_range() {
        let file = Arc::new(Counted {
            bytes: (0..400_000u32).map(|at| (at % 251) as u8).collect(),
            requests: 0.into(),
        });
        let starts = (0..300).map(|index| 1000 * index);
        let wanted = starts.clone().map(|start| WantedRange {
            file: 0,
            start,
            len: 900,
        });
        let prefetch = Prefetch::new(file.clone(), wanted.collect());
        let read = |start: u64, len: usize| {
            let mut bytes = vec![0; len];
            prefetch
                .open(0, start, start)
                .unwrap()
                .read_exact(&mut bytes)
                .unwrap();
            assert!(bytes == file.bytes[start as usize..][..len]);
        };
        for start in starts {
            read(start, 900);
            read(start + 500, 400);
        }
        assert_eq!(file.requests.load(Relaxed), 300);
        for start in [0, 7, 299_100] {
            read(start, 50_000);
        }
    }
}
