//! The journal's storage: numbered segments, of which each can be written once. Whoever writes the
//! next one is the leader.

use mr_core::Entry;

#[derive(Default)]
pub struct Storage {
    entries: Vec<Entry>,
    next_segment: u64,
}

impl Storage {
    /// The journal, and the number of the next segment.
    pub fn read(&self) -> (Vec<Entry>, u64) {
        (self.entries.clone(), self.next_segment)
    }

    pub fn is_next(&self, segment: u64) -> bool {
        segment == self.next_segment
    }

    pub fn append(&mut self, entries: Vec<Entry>) {
        self.entries.extend(entries);
        self.next_segment += 1;
    }

    /// Writes a snapshot, which stands for all segments before it.
    pub fn replace(&mut self, snapshot: Vec<Entry>) {
        self.entries.clear();
        self.append(snapshot);
    }
}
