//! Cutting the input into the splits of map tasks.

use serde::{Deserialize, Serialize};

/// The lines of one file that start in a range of its bytes.
///
/// If the file turns out to be one that cannot be split, its first piece is all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// The file's index among the job's files.
    pub file: u32,
    /// The first byte of the range.
    pub start: u64,
    /// The byte after it.
    pub end: u64,
}

/// The input of one map task: a part of a large file, or some small files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split(pub Vec<Piece>);

impl Split {
    /// What a file of this length counts for, since opening even an empty one takes time.
    pub fn cost(len: u64) -> u64 {
        len.max(16 << 10)
    }

    /// Where to cut a file into equal pieces of at most `size`.
    pub fn even_cuts(len: u64, size: u64) -> Vec<u64> {
        let count = len.div_ceil(size);
        (1..count)
            .map(|piece| (u128::from(len) * u128::from(piece) / u128::from(count)) as u64)
            .collect()
    }

    /// Packs files, given by length and where they are cut, into splits of about `size`.
    pub fn plan(files: impl IntoIterator<Item = (u64, Vec<u64>)>, size: u64) -> Vec<Self> {
        let mut splits: Vec<Self> = Vec::new();
        let mut room = 0;
        for (file, (len, mut ends)) in (0..).zip(files) {
            ends.push(len);
            ends.dedup();
            let starts = std::iter::once(&0).chain(&ends);
            for piece in starts
                .zip(&ends)
                .map(|(&start, &end)| Piece { file, start, end })
            {
                let cost = Self::cost(piece.end - piece.start);
                match splits.last_mut() {
                    Some(last) if cost <= room => last.0.push(piece),
                    _ => {
                        splits.push(Self(vec![piece]));
                        room = size;
                    }
                }
                room = room.saturating_sub(cost);
            }
        }
        splits
    }

    /// Small pieces from all over `splits`, enough to find the ranges of this many reducers.
    pub(crate) fn sample(splits: &[Self], reducers: u32) -> Self {
        let total: u64 = splits.iter().map(Self::size).sum();
        let stride = (total / u64::from(8 * reducers).clamp(64, 4096)).max(1);
        let (mut sample, mut next) = (Vec::new(), stride / 2);
        for &Piece { file, start, end } in splits.iter().flat_map(|split| &split.0) {
            // A file that cannot be split is sampled only at its start.
            if start == 0 && next > 0 && next < end {
                sample.push(Piece {
                    file,
                    start,
                    end: 1,
                });
            }
            while next < end - start {
                sample.push(Piece {
                    file,
                    start: start + next,
                    end: end.min(start + next + stride.min(4096)),
                });
                next += stride;
            }
            next -= end - start;
        }
        Self(sample)
    }

    /// Its size in stored bytes.
    pub fn size(&self) -> u64 {
        self.0.iter().map(|piece| piece.end - piece.start).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn splits_cover_each_file_once(files in vec((0..200_000u64, any::<bool>()), 0..20), size in 500..99_000u64) {
            let mut covered = vec![None; files.len()];
            let cut = |&(len, can_cut)| (len, if can_cut { Split::even_cuts(len, size) } else { Vec::new() });
            for split in Split::plan(files.iter().map(cut), size) {
                prop_assert!(split.size() <= size || !files[split.0[0].file as usize].1 && split.0.len() == 1);
                for piece in split.0 {
                    prop_assert_eq!(covered[piece.file as usize].replace(piece.end).unwrap_or(0), piece.start);
                }
            }
            prop_assert_eq!(covered, files.iter().map(|file| Some(file.0)).collect::<Vec<_>>());
        }
    }

    #[test]
    fn small_files_are_packed() {
        assert_eq!(
            Split::plan(vec![(100, Vec::new()); 50_000], 128 << 20).len(),
            7
        );
    }
}
