//! Large buffers, and the limit on how many of them may stay in memory.

mod pages;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) use pages::{Pages, prefetch};

/// The memory that a worker's map outputs share. One that finds no room goes to disk.
#[derive(Clone, Debug)]
pub struct Pool(Arc<AtomicUsize>);

impl Pool {
    /// A pool of this many bytes.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(bytes)))
    }

    /// Sets half of what is free aside, for another process.
    pub fn lend_half(&self) -> Share {
        let mut share = self.share();
        while !share.grow(self.0.load(Relaxed) / 2) {}
        share
    }

    pub(crate) fn share(&self) -> Share {
        Share {
            pool: self.clone(),
            bytes: 0,
        }
    }
}

/// A part of a pool, which goes back when it is dropped.
#[derive(Debug)]
pub struct Share {
    pool: Pool,
    bytes: usize,
}

impl Share {
    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.bytes
    }

    /// Takes `bytes` more, if the pool has them.
    pub(crate) fn grow(&mut self, bytes: usize) -> bool {
        let granted = self
            .pool
            .0
            .try_update(Relaxed, Relaxed, |free| free.checked_sub(bytes))
            .is_ok();
        self.bytes += if granted { bytes } else { 0 };
        granted
    }

    pub(crate) fn shrink(&mut self, bytes: usize) {
        self.bytes -= bytes;
        self.pool.0.fetch_add(bytes, Relaxed);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}
