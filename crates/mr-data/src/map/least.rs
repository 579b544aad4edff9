//! Keeps only the pairs with the least keys, so that the others are never shuffled.

use mr_job::Span;
use mr_job::engine::{Record, Records};
use serde::Serialize;

use super::scatter::Scatter;
use crate::{Error, Task};

/// Pairs that take more than this are passed on, and the choice among them is left to their reader.
/// It is fixed, so that a task's output does not depend on its memory.
const MAX_HELD_BYTES: usize = 1 << 20;

/// Makes a task's one partition, which has at least the first `count` of its pairs in key order.
pub struct Least<'a> {
    scatter: Scatter<'a>,
    count: usize,
    held: Records,
    held_count: usize,
    /// Once `count` pairs are known, the key of the last. A later pair needs a lesser one.
    limit: Option<Vec<u8>>,
}

impl<'a> Least<'a> {
    /// Starts with no pairs.
    pub fn new(task: &'a Task, count: usize) -> Self {
        Self {
            scatter: Scatter::new(task),
            count,
            held: Records::default(),
            held_count: 0,
            limit: None,
        }
    }

    /// Takes a pair.
    #[inline(always)]
    pub fn push<V: Serialize + ?Sized>(
        &mut self,
        key: Span<'_, [u8]>,
        value: &V,
    ) -> Result<(), Error> {
        if self.limit.as_ref().is_some_and(|limit| *key >= **limit) {
            return Ok(());
        }
        self.held.push(key, value)?;
        self.held_count += 1;
        if self.held.size() > MAX_HELD_BYTES {
            self.pass_on()
        } else if self.held_count / 2 >= self.count {
            self.prune()
        } else {
            Ok(())
        }
    }

    /// Hands over what is left.
    pub fn finish(mut self) -> Result<(), Error> {
        self.pass_on()?;
        self.scatter.finish()
    }

    #[inline(never)]
    fn prune(&mut self) -> Result<(), Error> {
        let held = std::mem::take(&mut self.held);
        let mut records: Vec<_> = Record::all(held.bytes()).collect();
        records.sort_by_key(|record| record.key.get());
        records.truncate(self.count);
        if records.len() == self.count {
            self.limit = Some(records.last().map_or(Vec::new(), |last| last.key.to_vec()));
        }
        self.held_count = records.len();
        for record in records {
            self.held.push_encoded(&record.key, record.value)?;
        }
        Ok(())
    }

    fn pass_on(&mut self) -> Result<(), Error> {
        self.prune()?;
        for record in Record::all(self.held.bytes()) {
            self.scatter.push_encoded(0, &record.key, record.value)?;
        }
        self.held.clear(0);
        self.held_count = 0;
        Ok(())
    }
}
