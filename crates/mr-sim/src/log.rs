//! The journal's storage: numbered segments that can be created only if absent. Whoever creates the
//! next one is the leader.

use std::collections::BTreeMap;

use mr_core::Entry;

#[derive(Default)]
pub struct Log {
    segments: BTreeMap<u64, Vec<Entry>>,
    /// The number of the latest snapshot. Readers start here.
    base: u64,
}

impl Log {
    /// The journal, and the number of the next segment.
    pub fn read(&self) -> (Vec<Entry>, u64) {
        let entries = self
            .segments
            .range(self.base..)
            .flat_map(|(_, entries)| entries)
            .cloned();
        (
            entries.collect(),
            self.segments
                .last_key_value()
                .map_or(0, |(number, _)| number + 1),
        )
    }

    /// Returns whether the writer still leads. A snapshot deletes the segments before it.
    pub fn create(&mut self, number: u64, entries: Vec<Entry>, snapshot: bool) -> bool {
        if self.segments.contains_key(&number) {
            return false;
        }
        self.segments.insert(number, entries);
        // Compaction frees numbers, so a deposed leader's write can succeed. A writer must look for a
        // later snapshot before it takes its write for durable.
        if number < self.base {
            return false;
        }
        if snapshot {
            self.base = number;
            self.segments = self.segments.split_off(&number);
        }
        true
    }
}
