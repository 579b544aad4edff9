//! Where Hadoop cuts its input into map tasks.

use crate::error::Error;
use crate::input_format::InputFormat;
use crate::properties::{BLOCK_SIZE, LINES_PER_MAP, MAPS, MIN_SPLIT, Properties};

/// The size of a block of HDFS.
const DEFAULT_BLOCK_BYTES: u64 = 128 << 20;

/// How the input is cut into map tasks. No task gets more than one file.
#[derive(Clone, Copy, Debug)]
pub enum Splits {
    /// By `FileInputFormat`'s rule.
    BySize(SizeRule),
    /// Each task gets this many lines.
    ByLines(u64),
}

/// `FileInputFormat`'s rule: share the input evenly among the maps that were asked for, within limits.
#[derive(Clone, Copy, Debug)]
pub struct SizeRule {
    maps: u64,
    min_bytes: u64,
    block_bytes: u64,
}

impl Splits {
    pub(crate) fn new(properties: &Properties, format: InputFormat) -> Result<Self, Error> {
        if format == InputFormat::NLine {
            let lines = properties.get(LINES_PER_MAP)?.unwrap_or(1u64);
            return Ok(Self::ByLines(lines.max(1)));
        }
        Ok(Self::BySize(SizeRule {
            // Hadoop asks for one map when it runs on one machine.
            maps: properties.get(MAPS)?.unwrap_or(1),
            min_bytes: properties.get(MIN_SPLIT)?.unwrap_or(0),
            block_bytes: properties.size(BLOCK_SIZE)?.unwrap_or(DEFAULT_BLOCK_BYTES),
        }))
    }
}

impl SizeRule {
    /// Where to cut a file of `file_bytes`, when all inputs have `total_bytes`. A task reads the lines
    /// that start at or after one cut, and before the next.
    pub fn cuts(&self, total_bytes: u64, file_bytes: u64) -> Vec<u64> {
        let goal = total_bytes / self.maps.max(1);
        let size = goal.min(self.block_bytes).max(self.min_bytes).max(1);
        let mut cuts = Vec::new();
        let mut start = 0;
        // The last split may be a tenth longer than the others.
        while file_bytes - start > size.saturating_add(size / 10) {
            start += size;
            // Hadoop gives a line that starts exactly at a cut to the task before it.
            cuts.push(start + 1);
        }
        cuts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_goal_is_bounded_by_the_block_and_the_minimum() {
        let rule = |maps, min_bytes| SizeRule {
            maps,
            min_bytes,
            block_bytes: 100,
        };
        assert_eq!(rule(1, 0).cuts(110, 110), [0; 0]);
        assert_eq!(rule(1, 0).cuts(111, 111), [101]);
        assert_eq!(rule(3, 0).cuts(90, 90), [31, 61]);
        assert_eq!(rule(3, 0).cuts(90, 30), [0; 0]);
        assert_eq!(rule(3, 150).cuts(300, 300), [151]);
        assert_eq!(rule(0, u64::MAX).cuts(300, 300), [0; 0]);
    }
}
