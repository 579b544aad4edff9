//! Folds a piece that has few keys in plain arrays, so that few pairs are left for the engine's combiner.

use mr_job::{ExactNumbers, Span};

use super::pairs::StateColumn;
use super::state::Fold;
use crate::table::ByteStrings;

/// Folding pays if a piece has this many rows for each bucket.
const LEAST_ROWS_PER_BUCKET: usize = 2;
/// Before that can be told, it may have this many buckets more.
const BUCKETS_ON_TRIAL: usize = 128;
/// How many recent keys are remembered, as a power of two.
const RECENT_BITS: u32 = 10;

/// A small number for each row. Rows in one bucket have one key.
pub(super) struct Buckets {
    of_rows: Vec<u32>,
    count: usize,
}

/// The buckets that have rows.
pub(super) struct Folded {
    /// One row of each, which has its key.
    pub(super) rows: Vec<usize>,
    pub(super) states: Vec<StateColumn>,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    rows: u32,
    last_row: u32,
}

impl Buckets {
    /// All rows start in one bucket.
    pub(super) fn new(rows: usize) -> Self {
        Self {
            of_rows: vec![0; rows],
            count: 1,
        }
    }

    /// A row gets the bucket of a recent one with its key, or else a new bucket. It gives `None` if a key
    /// is long, or if the buckets are too many.
    pub(super) fn of_keys(keys: &ByteStrings) -> Option<Self> {
        let mut recent_keys = [u128::MAX; 1 << RECENT_BITS];
        let mut recent_buckets = [0; 1 << RECENT_BITS];
        let mut of_rows = vec![0; keys.len()];
        let mut count = 0;
        for (row, bucket) in of_rows.iter_mut().enumerate() {
            let key = as_number(keys.get(row))?;
            let place = place_of(key);
            if recent_keys[place] != key {
                recent_keys[place] = key;
                recent_buckets[place] = count as u32;
                count += 1;
                if count > row / LEAST_ROWS_PER_BUCKET + BUCKETS_ON_TRIAL {
                    return None;
                }
            }
            *bucket = recent_buckets[place];
        }
        Some(Self { of_rows, count })
    }

    /// Into how many each bucket may still be divided.
    fn room(&self) -> usize {
        self.of_rows.len() / LEAST_ROWS_PER_BUCKET / self.count
    }

    /// Divides each bucket by a code for each row, which is below `count`, unless they would be too many.
    #[inline(always)]
    pub(super) fn divide(&mut self, codes: impl Iterator<Item = u32>, count: usize) -> Option<()> {
        if !(1..=self.room()).contains(&count) {
            return None;
        }
        for (bucket, code) in self.of_rows.iter_mut().zip(codes) {
            *bucket = *bucket * count as u32 + code;
        }
        self.count *= count;
        Some(())
    }

    /// The same for integers that lie close together. Null has the first code.
    pub(super) fn divide_by_integers(&mut self, integers: &[Option<i64>]) -> Option<()> {
        let room = self.room() as u64;
        let mut least = i64::MAX;
        let mut greatest = i64::MIN;
        let mut count = 1;
        for &integer in integers.iter().flatten() {
            if integer < least || integer > greatest {
                least = least.min(integer);
                greatest = greatest.max(integer);
                count = greatest.abs_diff(least).saturating_add(2);
                if count > room {
                    return None;
                }
            }
        }
        let code =
            |integer: &Option<i64>| integer.map_or(0, |integer| (integer - least) as u32 + 1);
        self.divide(integers.iter().map(code), count as usize)
    }

    /// Folds each column, unless one is not of exact numbers or a sum outgrows those.
    pub(super) fn fold(
        &self,
        columns: &[StateColumn],
        folds: impl Iterator<Item = Fold>,
    ) -> Option<Folded> {
        let mut buckets = vec![Bucket::default(); self.count];
        for (row, &bucket) in self.of_rows.iter().enumerate() {
            let bucket = &mut buckets[bucket as usize];
            bucket.rows += 1;
            bucket.last_row = row as u32;
        }
        let used = Vec::from_iter((0..self.count).filter(|&bucket| buckets[bucket].rows > 0));

        let mut states = Vec::new();
        for (column, fold) in columns.iter().zip(folds) {
            let (totals, scale) = match column {
                StateColumn::Constant(count) => {
                    let total = |bucket: &Bucket| Some(count * i64::from(bucket.rows));
                    (buckets.iter().map(total).collect(), 0)
                }
                StateColumn::Exact(ExactNumbers { units, scale }) => {
                    let totals = match fold {
                        Fold::Add => self.totals(units, i64::checked_add),
                        Fold::Least => self.totals(units, |a, b| Some(a.min(b))),
                        Fold::Greatest => self.totals(units, |a, b| Some(a.max(b))),
                    };
                    (totals?, *scale)
                }
                StateColumn::Any(_) => return None,
            };
            let units = used.iter().map(|&bucket| totals[bucket]).collect();
            states.push(StateColumn::Exact(ExactNumbers { units, scale }));
        }
        let rows = used.iter().map(|&bucket| buckets[bucket].last_row as usize);
        Some(Folded {
            rows: rows.collect(),
            states,
        })
    }

    /// For each bucket, what `fold` makes of the numbers of its rows.
    fn totals(
        &self,
        numbers: &[Option<i64>],
        fold: impl Fn(i64, i64) -> Option<i64>,
    ) -> Option<Vec<Option<i64>>> {
        let mut totals = vec![None; self.count];
        for (&bucket, &number) in self.of_rows.iter().zip(numbers) {
            match (&mut totals[bucket as usize], number) {
                (_, None) => {}
                (Some(total), Some(number)) => *total = fold(*total, number)?,
                (total, first) => *total = first,
            }
        }
        Some(totals)
    }
}

/// A key of up to 15 bytes in the top of a number, with its length in the lowest byte.
#[inline(always)]
fn as_number(key: Span<'_, [u8]>) -> Option<u128> {
    let unused_bytes = (size_of::<u128>() - 1).checked_sub(key.len())? + 1;
    let bytes = u128::from_le_bytes(key.window()).unbounded_shl(8 * unused_bytes as u32);
    Some(bytes | key.len() as u128)
}

/// Where among the recent keys this one is kept.
#[inline(always)]
fn place_of(key: u128) -> usize {
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    // The key's last bytes differ most, so they go to the bottom, from where they reach every bit.
    let mixed = ((key >> 64) as u64).swap_bytes() ^ key as u64;
    (mixed.wrapping_mul(MULTIPLIER) >> (u64::BITS - RECENT_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn rows_in_one_bucket_have_one_key(texts in vec("(\0{13})?[\0a]{0,2}", 0..300)) {
            let mut keys = ByteStrings::with_capacity(0);
            for text in &texts {
                keys.push(|out| out.extend_from_slice(text.as_bytes()));
            }
            let buckets = Buckets::of_keys(&keys).unwrap();
            let mut key_of_bucket = HashMap::new();
            for (bucket, text) in buckets.of_rows.iter().zip(&texts) {
                prop_assert_eq!(*key_of_bucket.entry(bucket).or_insert(text), text);
            }
            prop_assert_eq!(key_of_bucket.len(), buckets.count);
        }
    }
}
