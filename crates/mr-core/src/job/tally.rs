//! A job's counters, kept so that one task's share can be taken back.

use alloc::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};

use crate::Counters;

/// One attempt's counters, with numbers for names: a job may keep hundreds of thousands of these.
#[derive(Debug)]
pub struct Share(Box<[(usize, u64)]>);

#[derive(Debug, Default)]
pub struct Tally {
    numbers: BTreeMap<String, usize>,
    /// Wide, so that no sum overflows and every share can be subtracted exactly.
    totals: Vec<(String, u128)>,
}

impl Tally {
    pub fn add(&mut self, counters: &Counters) -> Share {
        let parts = counters.iter().map(|(name, &count)| {
            let number = self.number(name);
            self.totals[number].1 += u128::from(count);
            (number, count)
        });
        Share(parts.collect())
    }

    pub fn subtract(&mut self, share: &Share) {
        for &(number, count) in &share.0 {
            self.totals[number].1 -= u128::from(count);
        }
    }

    pub fn named(&self, share: &Share) -> Counters {
        share
            .0
            .iter()
            .map(|&(number, count)| (self.totals[number].0.clone(), count))
            .collect()
    }

    pub fn total(&self, name: &str) -> u64 {
        self.numbers.get(name).map_or(0, |&number| {
            self.totals[number].1.try_into().unwrap_or(u64::MAX)
        })
    }

    pub fn totals(&self) -> Counters {
        self.numbers
            .keys()
            .map(|name| (name.clone(), self.total(name)))
            .collect()
    }

    fn number(&mut self, name: &str) -> usize {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        self.numbers.insert(name.into(), self.totals.len());
        self.totals.push((name.into(), 0));
        self.totals.len() - 1
    }
}
