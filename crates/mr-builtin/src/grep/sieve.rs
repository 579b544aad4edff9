//! Skips text that cannot match, 64 bytes at a time.
//!
//! Most patterns demand a run of bytes from narrow ranges at fixed distances, as `ID-[0-9]{4}` does.
//! A sieve tests the three that are rarest in the text, where a regex engine tests only literals.

use std::ops::RangeInclusive;

use regex_syntax::hir::{Class, Hir, HirKind};
use wide::u8x16;

/// A sieve that lets through more than this share of places costs more than it saves.
const WORTH: f64 = 1.0 / 400.0;
const LONGEST: usize = 32;

/// The runs that every match holds: for each byte, the range that it is in.
pub(super) struct Runs(Vec<Vec<RangeInclusive<u8>>>);

impl Runs {
    pub(super) fn of(pattern: &Hir) -> Self {
        let mut runs = Self(vec![Vec::new()]);
        runs.walk(pattern);
        runs
    }

    fn walk(&mut self, pattern: &Hir) {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(text) => text.0.iter().for_each(|&byte| self.push(Some(byte..=byte))),
            HirKind::Class(Class::Unicode(class)) => {
                self.push(class.to_byte_class().and_then(|class| hull(&class)))
            }
            HirKind::Class(Class::Bytes(class)) => self.push(hull(class)),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.walk(part)),
            // Repeats within repeats would take exponential time to spell out.
            HirKind::Repetition(repeated) if repeated.sub.kind().subs().is_empty() => {
                let times = repeated.min.min(LONGEST as u32);
                (0..times).for_each(|_| self.walk(&repeated.sub));
                if repeated.max != Some(times) {
                    self.push(None);
                    (0..times).for_each(|_| self.walk(&repeated.sub));
                }
            }
            _ => self.push(None),
        }
    }

    /// Adds a byte to the current run, or ends that.
    fn push(&mut self, range: Option<RangeInclusive<u8>>) {
        match (range, self.0.last_mut()) {
            (Some(range), Some(run)) if run.len() < LONGEST => run.push(range),
            (range, _) => self.0.push(range.into_iter().collect()),
        }
    }

    /// The best sieve for text like `sample`, if any is worth it.
    pub(super) fn sieve(&self, sample: &[u8]) -> Option<Sieve> {
        let (sample, mut counts) = (&sample[..sample.len().min(16 << 10)], [0.1; 256]);
        sample
            .iter()
            .for_each(|&byte| counts[usize::from(byte)] += 1.0);
        let share = |range: &RangeInclusive<u8>| {
            range
                .clone()
                .map(|byte| counts[usize::from(byte)])
                .sum::<f64>()
                / sample.len() as f64
        };
        let fit = |run: &Vec<RangeInclusive<u8>>| {
            let mut rarest: Vec<_> = run
                .iter()
                .enumerate()
                .map(|(at, range)| (share(range), at, range))
                .collect();
            rarest.sort_by(|a, b| a.0.total_cmp(&b.0));
            let tests = [0, 1, 2]
                .map(|rank| rarest[rank % rarest.len()])
                .map(|(_, at, range)| (at, range.clone()));
            (
                rarest.iter().take(3).map(|test| test.0).product::<f64>(),
                Sieve(tests),
            )
        };
        let best = self
            .0
            .iter()
            .filter(|run| !run.is_empty())
            .map(fit)
            .min_by(|a, b| a.0.total_cmp(&b.0));
        best.filter(|(share, _)| *share < WORTH)
            .map(|(_, sieve)| sieve)
    }
}

fn hull(class: &regex_syntax::hir::ClassBytes) -> Option<RangeInclusive<u8>> {
    Some(class.ranges().first()?.start()..=class.ranges().last()?.end())
}

/// Distances from the start of a run, and the ranges that the bytes there are in.
pub(super) struct Sieve([(usize, RangeInclusive<u8>); 3]);

impl Sieve {
    /// The first place at which the run may start.
    pub(super) fn find(&self, text: &[u8]) -> Option<usize> {
        let tests = self.0.clone().map(|(at, range)| {
            (
                at % LONGEST,
                u8x16::splat(*range.start()),
                u8x16::splat(range.end() - range.start()),
            )
        });
        let mut start = 0;
        while let Some(window) = text[start..].first_chunk::<{ 64 + LONGEST }>() {
            // For each place, by how much its bytes are outside their ranges.
            let misses = [0, 16, 32, 48].map(|lane| {
                tests.iter().fold(u8x16::ZERO, |miss, &(at, low, width)| {
                    let bytes = u8x16::from_array(
                        *window[lane + at..]
                            .first_chunk()
                            .expect("the window is long enough"),
                    );
                    miss | (bytes - low).saturating_sub(width)
                })
            });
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
            self.0.iter().all(|(at, range)| {
                text.get(start + at)
                    .is_some_and(|byte| range.contains(byte))
            })
        })
    }
}
