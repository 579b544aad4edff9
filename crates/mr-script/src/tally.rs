//! Finds the key with the most lines, to explain a skewed partition.

/// One line in this many is looked at, so counts are right to within that.
const STRIDE: u64 = 64;

#[derive(Default)]
pub(super) struct Tally {
    lines: u64,
    current: (Vec<u8>, u64),
    pub(super) heaviest: Option<(Vec<u8>, u64)>,
}

impl Tally {
    /// Takes the next line, of which those of one key are adjacent.
    #[inline]
    pub(super) fn add<'k>(&mut self, key: impl FnOnce() -> &'k [u8]) {
        self.lines += 1;
        if !self.lines.is_multiple_of(STRIDE) {
            return;
        }
        let key = key();
        if self.current.0 != key {
            key.clone_into(&mut self.current.0);
            self.current.1 = 0;
        }
        self.current.1 += STRIDE;
        match &mut self.heaviest {
            Some(heaviest) if heaviest.1 < self.current.1 => heaviest.clone_from(&self.current),
            None if self.current.1 > STRIDE => self.heaviest = Some(self.current.clone()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_longest_run_wins() {
        let mut tally = super::Tally::default();
        for (key, lines) in [("a", 128), ("b", 640), ("c", 320)] {
            (0..lines).for_each(|_| tally.add(|| key.as_bytes()));
        }
        assert_eq!(tally.heaviest, Some((b"b".to_vec(), 640)));
    }
}
