//! Counts a reducer's keys as its script sees them. To the engine, each different line is a key.

use mr_job::engine::HeaviestKey;
use mr_job::{Groups, Job};

use crate::format::LineFormat;

#[derive(Default)]
pub(crate) struct KeyCounts {
    keys: u64,
    current: KeyLines,
    heaviest: HeaviestKey,
}

#[derive(Default)]
struct KeyLines {
    key: Vec<u8>,
    lines: u64,
}

impl KeyCounts {
    /// Takes the next line. The lines of one key are adjacent.
    #[inline]
    pub(crate) fn add(&mut self, format: &impl LineFormat, line: &[u8]) {
        if self.current.lines == 0 || !format.has_key(line, &self.current.key) {
            self.end_key();
            self.keys += 1;
            self.current.key.clear();
            self.current.key.extend_from_slice(format.key(line));
        }
        self.current.lines += 1;
    }

    fn end_key(&mut self) {
        self.heaviest.add(&self.current.key, self.current.lines);
        self.current.lines = 0;
    }

    /// Puts these counts in the place of the engine's.
    pub(crate) fn report(mut self, groups: &mut Groups<'_, impl Job>) {
        self.end_key();
        let (key, lines) = self.heaviest.get().unwrap_or_default();
        groups.recount(self.keys, key.into(), lines);
    }
}
