//! Merges sorted runs, holding one block of each.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, binary_heap::PeekMut};

use bytes::{Buf, Bytes};
use mr_job::engine::Record;

use super::sorted::{BLOCK, Sorted};
use crate::{Body, BodyReader, Checker, Error, Extent, key};

pub(super) struct Merge(BinaryHeap<Reverse<MergeHead>>);

/// A run, ordered by its next record and then by its place among the runs.
struct MergeHead {
    prefix: u64,
    run: Box<OpenRun>,
}

struct OpenRun {
    place: usize,
    reader: BodyReader,
    extents: std::vec::IntoIter<Extent>,
    checker: Checker,
    block: Bytes,
}

impl OpenRun {
    #[inline(always)]
    fn record(&self) -> Option<Record<'_>> {
        Record::parse(&self.block)
    }

    /// The prefix of the next record's key, if there is one more.
    #[inline(always)]
    fn load(&mut self) -> Result<Option<u64>, Error> {
        if self.block.is_empty() {
            let Some(extent) = self.extents.next() else {
                return Ok(None);
            };
            self.block = self.reader.read(extent)?;
            self.checker.check(extent, &self.block)?;
        }
        let Some(record) = self.record() else {
            return Err(Error::Damaged);
        };
        Ok(Some(key::prefix(record.key, 0)))
    }
}

impl Merge {
    pub(super) fn new(runs: impl IntoIterator<Item = Body>) -> Result<Self, Error> {
        let mut heads = BinaryHeap::new();
        for (place, body) in runs.into_iter().enumerate() {
            let reader = BodyReader::open(body.into())?;
            let extents = reader.extents(0..1)?.into_iter();
            let mut run = Box::new(OpenRun {
                place,
                reader,
                extents,
                checker: Checker::default(),
                block: Bytes::new(),
            });
            heads.extend(run.load()?.map(|prefix| Reverse(MergeHead { prefix, run })));
        }
        Ok(Self(heads))
    }
}

impl Sorted for Merge {
    fn append_block(&mut self, block: &mut Vec<u8>) -> Result<(), Error> {
        while block.len() < BLOCK
            && let Some(mut head) = self.0.peek_mut()
        {
            let run = &mut head.0.run;
            let record = run.record().expect("it parsed when it was loaded").bytes;
            block.extend_from_slice(record);
            run.block.advance(record.len());
            match run.load()? {
                Some(prefix) => head.0.prefix = prefix,
                None => drop(PeekMut::pop(head)),
            }
        }
        Ok(())
    }
}

impl Ord for MergeHead {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        fn rest(head: &MergeHead) -> (Option<&[u8]>, usize) {
            (
                head.run.record().map(|record| record.key.get()),
                head.run.place,
            )
        }
        self.prefix
            .cmp(&other.prefix)
            .then_with(|| rest(self).cmp(&rest(other)))
    }
}

impl PartialOrd for MergeHead {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for MergeHead {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for MergeHead {}
