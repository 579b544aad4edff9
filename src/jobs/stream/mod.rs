//! Any program as mapper, combiner and reducer, with lines on its standard input and output.

mod combiner;
mod failure;
mod fields;
mod group;
mod options;
mod process;
mod script;
mod stderr;
mod workplace;

use std::io::Write;

pub use options::{ShellCommand, StreamOptions};

use crate::{Emit, Fatal, Feed, Groups, Input, Inputs, Job, Output, Partition, Result, Span, Values, ensure};
use combiner::Combiner;
use fields::Fields;
use script::{Feeder, Script};
use workplace::Workplace;

/// The part that a script plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Mapper,
    Combiner,
    Reducer,
}

/// How the lines that scripts print are sorted, partitioned and written.
pub(crate) trait Format: Send + Sync + 'static {
    /// Whether the mapper runs even for a file without lines.
    const MAPS_EMPTY_FILES: bool = false;

    /// Calls `take` with a record for each of `lines`, and the offset in it of the line that the next
    /// script gets. What comes before that offset only decides the record's place in byte order.
    fn records(&self, from: Role, lines: &[u8], reducers: u32, take: impl FnMut(Span<'_, [u8]>, u32));

    /// The reducer that gets a record.
    fn partition(&self, record: &[u8], reducers: u32) -> u32;

    /// Writes what the job's last script printed.
    fn write(&self, _from: Role, lines: &[u8], out: &mut Output) -> Result<()> {
        Ok(out.write_all(lines)?)
    }
}

/// Runs shell commands over lines of `key<TAB>value`. A reducer gets its lines sorted by key, and
/// then by value.
pub struct Stream<F = Fields> {
    options: StreamOptions,
    format: F,
}

impl Stream {
    /// The job for these commands.
    pub fn new(options: StreamOptions) -> Result<Self> {
        let key = options.key_fields.unwrap_or(1);
        let partition = options.partition_fields.unwrap_or(key);
        ensure!(key > 0, "`--key-fields` must be at least 1");
        ensure!(
            (1..=key).contains(&partition),
            "`--partition-fields` must be from 1 to `--key-fields` ({key})"
        );
        Self::with_format(options, Fields { key, partition })
    }
}

impl<F> Stream<F> {
    pub(crate) fn with_format(options: StreamOptions, format: F) -> Result<Self> {
        ensure!(options.commands().all(|text| !text.trim().is_empty()), "a command is empty");
        Ok(Self { options, format })
    }
}

impl<F: Format> Job for Stream<F> {
    type Key = [u8];
    type Value = u32;
    const PARTITION: Partition<Self> =
        Partition::By(|job, record, reducers| job.format.partition(record, reducers));

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn reducers(&self) -> Option<u32> {
        self.options.reducer.is_none().then_some(0)
    }

    fn version(&self) -> Option<&str> {
        Some(super::RELEASE)
    }

    fn map(&self, _: Input<'_>, _: &mut impl Emit<Self>) -> Result<()> {
        unreachable!("`map_task` hands all input to the mapper")
    }

    fn map_task(&self, inputs: &mut Inputs<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let (context, StreamOptions { mapper, combiner, reducer, .. }) = (inputs.context(), &self.options);
        let reducers = context.task().reducers;
        if reducers == 0 && (combiner.is_some() || reducer.is_some()) {
            return Err(
                Fatal("a job without reducers runs only its mapper; pass `--reducers N`".into()).into()
            );
        }
        let place = Workplace::new(context, &self.options, true)?;
        let mut mapper = Script::new(Role::Mapper, mapper.as_ref(), &place);
        let mut combiner = combiner.as_ref().map(|command| Combiner::new(command, &self.format, &place));
        let mut drain = |lines: &[u8]| {
            match &mut combiner {
                Some(combiner) => combiner.add(lines, &mut |record, line| out.emit(record, line))?,
                // Nothing is sorted, so many lines can pass as one record.
                None if reducers == 0 => out.emit(lines, 0),
                None => {
                    self.format.records(Role::Mapper, lines, reducers, |record, line| out.emit(record, line))
                }
            }
            Ok(())
        };
        while let Some(file) = inputs.next_file()? {
            mapper.set_input(file);
            if F::MAPS_EMPTY_FILES {
                mapper.start()?;
            }
            inputs.for_each_in_file(|input| mapper.write(input.bytes(), &mut drain))?;
            mapper.finish(&mut drain)?;
        }
        combiner.map_or(Ok(()), |mut combiner| combiner.flush(&mut |record, line| out.emit(record, line)))
    }

    /// Only a job without reducers comes here.
    fn reduce(&self, lines: &[u8], _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        self.format.write(Role::Mapper, lines, out)
    }

    fn reduce_task(&self, groups: &mut Groups<'_, Self>, out: &mut Output) -> Result<()> {
        let context = out.context().clone();
        let place = Workplace::new(&context, &self.options, false)?;
        let mut reducer = Script::new(Role::Reducer, self.options.reducer.as_ref(), &place);
        let mut feeder = Feeder::new(&mut reducer, |lines| self.format.write(Role::Reducer, lines, out));
        groups.for_each(|record, copies| {
            copies.for_each(|line| feeder.push(&record[line as usize..]));
            Ok(())
        })?;
        feeder.finish()
    }
}
