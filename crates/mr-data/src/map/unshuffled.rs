//! A job without reducers: the map task hands each pair to `reduce` on its own.

use mr_job::engine::{Blocks, Grouping, Records, Stopped};
use mr_job::{Groups, Job, Output, Span};
use serde::Serialize;

use super::pairs::Pairs;
use crate::Error;
use crate::reduce::BLOCK;

pub(crate) struct Unshuffled<'a, J> {
    job: &'a J,
    output: Output,
    block: Records,
}

impl<'a, J: Job> Unshuffled<'a, J> {
    pub(crate) fn new(job: &'a J, output: Output) -> Self {
        Self {
            job,
            output,
            block: Records::default(),
        }
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<(), Stopped> {
        let context = self.output.context().clone();
        let mut groups = Groups::<J>::new(
            Box::new(Once(&mut self.block)),
            Grouping::OneByOne,
            &context,
        );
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
        self.block.push(key, value)?;
        if self.block.size() < BLOCK {
            Ok(())
        } else {
            Ok(self.flush()?)
        }
    }
}

struct Once<'a>(&'a mut Records);

impl Blocks for Once<'_> {
    fn fill(&mut self, block: &mut Vec<u8>) -> Result<(), Stopped> {
        block.clear();
        block.extend_from_slice(self.0.bytes());
        self.0.clear(BLOCK);
        Ok(())
    }
}
