//! Mappings that one task has finished with, kept for the next.
//!
//! The kernel clears each page that it hands out, which can cost more than the work that is then done
//! in it. The tasks of a stage want tables of the same few sizes, so they pass those on.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

static SPARE: Mutex<Spare> = Mutex::new(Spare::new(0));

/// Lets this process keep this many bytes of tables that no task uses. At first it keeps none.
pub fn allow_spare_bytes(limit: usize) {
    *spare() = Spare::new(limit);
}

pub(super) fn spare() -> MutexGuard<'static, Spare> {
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Spare {
    /// The oldest first.
    maps: VecDeque<MmapMut>,
    limit: usize,
}

impl Spare {
    const fn new(limit: usize) -> Self {
        Self {
            maps: VecDeque::new(),
            limit,
        }
    }

    /// A mapping of exactly this size, with any contents.
    pub(super) fn take(&mut self, size: usize) -> Option<MmapMut> {
        let index = self.maps.iter().rposition(|map| map.len() == size)?;
        self.maps.remove(index)
    }

    /// Keeps a mapping if the limit allows, in place of the oldest if need be.
    pub(super) fn keep(&mut self, map: MmapMut) {
        if map.len() > self.limit {
            return;
        }
        self.maps.push_back(map);
        while self.maps.iter().map(|map| map.len()).sum::<usize>() > self.limit {
            self.maps.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_newest_that_fit() {
        let mut spare = Spare::new(5 << 12);
        for pages in [1, 2, 6, 3] {
            spare.keep(MmapMut::map_anon(pages << 12).unwrap());
        }
        let kept = [1, 2, 3, 3, 6].map(|pages| spare.take(pages << 12).is_some());
        assert_eq!(kept, [false, true, true, false, false]);
    }
}
