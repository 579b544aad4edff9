//! The sizes of a stage's partitions, added up from its tasks' reports.

use alloc::vec::Vec;

use crate::Sizes;

/// Adding a report takes time for the partitions that it names, and not for the others. The sum
/// does not depend on the order of the reports.
#[derive(Debug, Default)]
pub struct SizeEstimate {
    /// The bytes that every partition is taken to have.
    shared: u64,
    /// The bytes of each partition beyond those. It is empty until a report names one.
    extra: Vec<u64>,
}

impl SizeEstimate {
    /// An estimate that gives these bytes for the partitions.
    pub fn of(bytes: Vec<u64>) -> Self {
        Self {
            shared: 0,
            extra: bytes,
        }
    }

    pub fn add(&mut self, sizes: &Sizes, partitions: u32) {
        let named_bytes = sizes
            .largest
            .iter()
            .fold(0, |sum, size| size.bytes.saturating_add(sum));
        let unnamed = u64::from(partitions).saturating_sub(sizes.largest.len() as u64);
        let share = sizes
            .total
            .saturating_sub(named_bytes)
            .checked_div(unnamed)
            .unwrap_or(0);
        self.shared = self.shared.saturating_add(share);
        for size in &sizes.largest {
            self.extra.resize(partitions as usize, 0);
            if let Some(extra) = self.extra.get_mut(size.partition as usize) {
                *extra = extra.saturating_add(size.bytes.saturating_sub(share));
            }
        }
    }

    pub fn bytes(&self, partition: u32) -> u64 {
        let extra = self.extra.get(partition as usize).copied().unwrap_or(0);
        self.shared.saturating_add(extra)
    }

    pub fn is_empty(&self) -> bool {
        self.shared == 0 && self.extra.is_empty()
    }
}
