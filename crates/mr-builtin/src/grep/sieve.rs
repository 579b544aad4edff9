//! Skips text that cannot match, 64 bytes at a time.
//!
//! Most patterns demand a run of bytes from narrow ranges at fixed distances, as `ID-[0-9]{4}` does.
//! A sieve tests the three that are rarest in the text, where a regex engine tests only literals.

use std::ops::RangeInclusive;

use regex_syntax::hir::{Class, Hir, HirKind};
use wide::u8x16;

/// A sieve that lets through more than this share of places costs more than it saves.
const MAX_PASSING_SHARE: f64 = 1.0 / 400.0;
const MAX_RUN_BYTES: usize = 32;
const SAMPLE_BYTES: usize = 16 << 10;
/// What a byte counts for that the sample lacks, since the text may still have it.
const UNSEEN_COUNT: f64 = 0.1;
const TESTS: usize = 3;

/// The runs that every match holds: for each byte, the range that it is in.
pub(super) struct SieveRuns(Vec<Vec<RangeInclusive<u8>>>);

impl SieveRuns {
    pub(super) fn of(pattern: &Hir) -> Self {
        let mut runs = Self(vec![Vec::new()]);
        runs.walk(pattern);
        runs
    }

    fn walk(&mut self, pattern: &Hir) {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(text) => {
                for &byte in &text.0 {
                    self.push(Some(byte..=byte));
                }
            }
            HirKind::Class(Class::Unicode(class)) => {
                self.push(class.to_byte_class().and_then(|class| hull(&class)))
            }
            HirKind::Class(Class::Bytes(class)) => self.push(hull(class)),
            HirKind::Concat(parts) => {
                for part in parts {
                    self.walk(part);
                }
            }
            // Repeats within repeats would take exponential time to spell out.
            HirKind::Repetition(repeated) if repeated.sub.kind().subs().is_empty() => {
                let times = repeated.min.min(MAX_RUN_BYTES as u32);
                for _ in 0..times {
                    self.walk(&repeated.sub);
                }
                if repeated.max != Some(times) {
                    self.push(None);
                    for _ in 0..times {
                        self.walk(&repeated.sub);
                    }
                }
            }
            _ => self.push(None),
        }
    }

    /// Adds a byte to the current run, or ends that.
    fn push(&mut self, range: Option<RangeInclusive<u8>>) {
        match (range, self.0.last_mut()) {
            (Some(range), Some(run)) if run.len() < MAX_RUN_BYTES => run.push(range),
            (range, _) => self.0.push(range.into_iter().collect()),
        }
    }

    /// The best sieve for text like `sample`, if any is worth it.
    pub(super) fn sieve(&self, sample: &[u8]) -> Option<Sieve> {
        let sample = &sample[..sample.len().min(SAMPLE_BYTES)];
        let mut counts = [UNSEEN_COUNT; 256];
        for &byte in sample {
            counts[usize::from(byte)] += 1.0;
        }
        let shares = counts.map(|count| count / sample.len() as f64);
        let runs = self.0.iter().filter(|run| !run.is_empty());
        runs.map(|run| Sieve::fit(run, &shares))
            .min_by(|a, b| a.passing_share.total_cmp(&b.passing_share))
            .filter(|best| best.passing_share < MAX_PASSING_SHARE)
    }
}

/// The narrowest range that holds all of a class.
fn hull(class: &regex_syntax::hir::ClassBytes) -> Option<RangeInclusive<u8>> {
    Some(class.ranges().first()?.start()..=class.ranges().last()?.end())
}

/// A demand on one byte of a run.
#[derive(Clone)]
struct Test {
    /// Its distance from the run's start.
    offset: usize,
    range: RangeInclusive<u8>,
    /// The share of the text's bytes that are in the range.
    share: f64,
}

pub(super) struct Sieve {
    tests: [Test; TESTS],
    /// The share of places that are expected to pass all tests.
    passing_share: f64,
}

impl Sieve {
    /// The sieve for the rarest bytes of a run, given each byte's share of the text.
    fn fit(run: &[RangeInclusive<u8>], shares: &[f64; 256]) -> Self {
        let test = |(offset, range): (usize, &RangeInclusive<u8>)| Test {
            offset,
            range: range.clone(),
            share: range.clone().map(|byte| shares[usize::from(byte)]).sum(),
        };
        let mut rarest: Vec<_> = run.iter().enumerate().map(test).collect();
        rarest.sort_by(|a, b| a.share.total_cmp(&b.share));
        rarest.truncate(TESTS);
        Self {
            // A short run repeats its tests.
            tests: std::array::from_fn(|rank| rarest[rank % rarest.len()].clone()),
            passing_share: rarest.iter().map(|test| test.share).product(),
        }
    }

    /// The first place at which the run may start.
    pub(super) fn find(&self, text: &[u8]) -> Option<usize> {
        let tests = self.tests.each_ref().map(|Test { offset, range, .. }| {
            let low = u8x16::splat(*range.start());
            let width = u8x16::splat(range.end() - range.start());
            // The remainder changes nothing, but spares the loop below its bounds checks.
            (offset % MAX_RUN_BYTES, low, width)
        });
        let mut start = 0;
        while let Some(window) = text[start..].first_chunk::<{ 64 + MAX_RUN_BYTES }>() {
            // For each place, by how much its bytes are outside their ranges.
            let mut misses = [u8x16::ZERO; 4];
            for (lane, miss) in misses.iter_mut().enumerate() {
                for &(offset, low, width) in &tests {
                    let bytes = window[16 * lane + offset..].first_chunk();
                    let bytes = u8x16::from_array(*bytes.expect("the window is long enough"));
                    *miss |= (bytes - low).saturating_sub(width);
                }
            }
            if misses[0]
                .min(misses[1])
                .min(misses[2].min(misses[3]))
                .simd_eq(u8x16::ZERO)
                .any()
            {
                let hits = misses.iter().rev().fold(0, |hits, miss| {
                    hits << 16 | u64::from(miss.simd_eq(u8x16::ZERO).to_bitmask())
                });
                return Some(start + hits.trailing_zeros() as usize);
            }
            start += 64;
        }
        (start..text.len()).find(|start| {
            self.tests.iter().all(|Test { offset, range, .. }| {
                text.get(start + offset)
                    .is_some_and(|byte| range.contains(byte))
            })
        })
    }
}
