//! Joins a task to the readers of `mr-formats`.

mod decode_first;
mod skip_list;
mod source;
mod store;

use mr_core::{Edge, StagePlan, Tasks};
use mr_formats::{BlockSource, InputSet, Needs, SampleReader, Split, SplitReader, find_damage};
use mr_job::Inputs;
use mr_job::engine::{AttemptControl, Located};

pub(crate) use decode_first::DECODE_STAGE;
pub use decode_first::plan_decoding;

use crate::job_code::{explain, guard, is_fatal};
use crate::{Error, Task};
use source::TaskSource;
use store::input_set;

/// Gives a stage a task for each split. If a stage [decodes](plan_decoding) some of them, that
/// becomes its last input.
pub fn plan_reading(stage: StagePlan, splits: &[Split], decoding_stage: Option<u32>) -> StagePlan {
    if let Some(decoding_stage) = decoding_stage {
        // Each task gets the partition with its index, which is empty unless its split is decoded.
        let tasks = Tasks::ByPartitionPlus(decode_first::undecoded_bytes(splits));
        return StagePlan { tasks, ..stage }.reading(Edge::shuffle(decoding_stage));
    }
    let weights = splits.iter().map(|split| split.size().max(1));
    StagePlan {
        tasks: Tasks::Listed(weights.collect()),
        ..stage
    }
}

impl Task {
    /// Runs job code on the split of a source that has this task's index. If that code fails, the
    /// error names the file and the line.
    pub fn read_split<T>(
        &self,
        source: usize,
        needs: &Needs,
        code: impl FnOnce(&mut Inputs<'_>) -> mr_job::Result<T>,
    ) -> Result<T, Error> {
        let inputs = input_set(self, needs);
        let split = &self.splits[source][self.assignment.stretch.planned as usize];
        if !split.is_decoded() {
            return self.read(&inputs, SplitReader::new(&inputs, split), code);
        }
        let mut decoded = self.fetch(self.assignment.inputs.len() - 1);
        decode_first::with_text(&self.context, &mut *decoded, |text| {
            self.read(&inputs, SplitReader::of_decoded(&inputs, split, text), code)
        })
    }

    /// Runs job code on a sample of all of a source's splits.
    pub fn read_sample<T>(
        &self,
        source: usize,
        needs: &Needs,
        code: impl FnOnce(&mut Inputs<'_>) -> mr_job::Result<T>,
    ) -> Result<T, Error> {
        let inputs = input_set(self, needs);
        let sample = SampleReader::new(&inputs, &self.splits[source], self.context.task().reducers);
        let result = self.read(&inputs, sample, code);
        // Later tasks will read and count these records again.
        self.context.clear_counts();
        result
    }

    fn read<T>(
        &self,
        inputs: &InputSet,
        blocks: impl BlockSource + 'static,
        code: impl FnOnce(&mut Inputs<'_>) -> mr_job::Result<T>,
    ) -> Result<T, Error> {
        let mut reader = TaskSource::new(self, inputs, blocks);
        let result = guard(&self.context, || {
            let result = code(&mut Inputs::new(
                &mut reader,
                &self.context,
                inputs.needs.feed,
            ))?;
            reader.finish()?;
            Ok(result)
        });
        result.map_err(|error| match error.downcast_ref::<Located>() {
            Some(located) => {
                if located.is_bad_record()
                    && let Some(damage) = find_damage(inputs, located.place.file())
                {
                    return damage.into();
                }
                let at = reader.describe(&located.place);
                Error::Job {
                    message: format!("{at}: {located}\n  {}", located.excerpt),
                    fatal: located.is_bad_record() || is_fatal(&located.cause),
                }
            }
            None => explain(error, &reader.name()),
        })
    }
}
