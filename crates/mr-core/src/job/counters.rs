//! A job's counters, kept so that one task's share can be taken back.

use alloc::{boxed::Box, collections::BTreeMap, string::String, vec::Vec};

use crate::Counters;

/// One attempt's counters. It has positions in place of names, since a job may keep hundreds of
/// thousands of these.
#[derive(Debug)]
pub struct CounterShare(Box<[Count]>);

#[derive(Debug)]
struct Count {
    position: usize,
    amount: u64,
}

#[derive(Debug, Default)]
pub struct CounterTotals {
    positions: BTreeMap<String, usize>,
    totals: Vec<CounterTotal>,
}

/// Its sums are wide, so that none overflows and every share can be subtracted exactly.
#[derive(Debug)]
struct CounterTotal {
    name: String,
    sum: u128,
    by_stage: BTreeMap<u32, u128>,
}

impl CounterTotals {
    pub fn add(&mut self, stage: u32, counters: &Counters) -> CounterShare {
        let mut share = Vec::with_capacity(counters.len());
        for (name, &amount) in counters {
            let position = self.position(name);
            let total = &mut self.totals[position];
            total.sum += u128::from(amount);
            *total.by_stage.entry(stage).or_default() += u128::from(amount);
            share.push(Count { position, amount });
        }
        CounterShare(share.into())
    }

    pub fn subtract(&mut self, stage: u32, share: &CounterShare) {
        for count in &share.0 {
            let total = &mut self.totals[count.position];
            total.sum -= u128::from(count.amount);
            *total.by_stage.entry(stage).or_default() -= u128::from(count.amount);
        }
    }

    /// One stage's part of each counter, where that is not zero.
    pub fn of_stage(&self, stage: u32) -> Counters {
        let mut counters = Counters::new();
        for total in &self.totals {
            if let Some(&sum @ 1..) = total.by_stage.get(&stage) {
                counters.insert(total.name.clone(), sum.try_into().unwrap_or(u64::MAX));
            }
        }
        counters
    }

    /// The counters that a share was made from.
    pub fn named(&self, share: &CounterShare) -> Counters {
        let named = |count: &Count| (self.totals[count.position].name.clone(), count.amount);
        share.0.iter().map(named).collect()
    }

    pub fn total(&self, name: &str) -> u64 {
        match self.positions.get(name) {
            Some(&position) => self.totals[position].sum.try_into().unwrap_or(u64::MAX),
            None => 0,
        }
    }

    pub fn totals(&self) -> Counters {
        let names = self.positions.keys();
        names.map(|name| (name.clone(), self.total(name))).collect()
    }

    fn position(&mut self, name: &str) -> usize {
        if let Some(&position) = self.positions.get(name) {
            return position;
        }
        let position = self.totals.len();
        self.positions.insert(name.into(), position);
        self.totals.push(CounterTotal {
            name: name.into(),
            sum: 0,
            by_stage: BTreeMap::new(),
        });
        position
    }
}
