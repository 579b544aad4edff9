//! A job without reducers: the map task hands each pair to `reduce` on its own.

use mr_job::engine::{Blocks, Stopped, push_record};
use mr_job::{Groups, Job, Output, Span};
use serde::Serialize;

use super::Pairs;
use crate::Error;

pub(crate) struct Unshuffled<'a, J> {
    job: &'a J,
    output: Output,
    block: Vec<u8>,
}

impl<'a, J: Job> Unshuffled<'a, J> {
    pub(crate) fn new(job: &'a J, output: Output) -> Self {
        Self { job, output, block: Vec::new() }
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<(), Stopped> {
        let context = self.output.context().clone();
        let mut groups = Groups::<J>::one_by_one(Box::new(Once(&mut self.block)), &context);
        let reduced = groups.for_each(|key, values| self.job.reduce(key, values, &mut self.output));
        reduced.map_err(|error| context.fail(error))
    }

    pub(crate) fn finish(mut self) -> Result<(), Error> {
        self.flush()?;
        Ok(self.output.finish()?)
    }
}

impl<J: Job> Pairs for Unshuffled<'_, J> {
    #[inline(always)]
    fn push<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, value: &V) -> Result<(), Error> {
        push_record(&mut self.block, key, value)?;
        if self.block.len() < 64 << 10 { Ok(()) } else { Ok(self.flush()?) }
    }
}

struct Once<'a>(&'a mut Vec<u8>);

impl Blocks for Once<'_> {
    fn fill(&mut self, block: &mut Vec<u8>) -> Result<(), Stopped> {
        block.clear();
        block.append(self.0);
        Ok(())
    }
}
