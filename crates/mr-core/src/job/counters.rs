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
    totals: Vec<Total>,
}

#[derive(Debug)]
struct Total {
    name: String,
    /// It is wide, so that no sum overflows and every share can be subtracted exactly.
    sum: u128,
}

impl CounterTotals {
    pub fn add(&mut self, counters: &Counters) -> CounterShare {
        let mut share = Vec::with_capacity(counters.len());
        for (name, &amount) in counters {
            let position = self.position(name);
            self.totals[position].sum += u128::from(amount);
            share.push(Count { position, amount });
        }
        CounterShare(share.into())
    }

    pub fn subtract(&mut self, share: &CounterShare) {
        for count in &share.0 {
            self.totals[count.position].sum -= u128::from(count.amount);
        }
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
        self.totals.push(Total {
            name: name.into(),
            sum: 0,
        });
        position
    }
}
