//! Any program as mapper, combiner and reducer, with lines on its standard input and output.

mod combiner;
mod failure;
mod fields;
mod folders;
mod format;
mod group;
mod options;
mod process;
mod script;
pub mod sort_key;
mod stderr;
mod tally;
mod workplace;

use serde_bytes::{ByteBuf, Bytes};

pub use format::{Filter, Format, Role};
pub use options::{ShellCommand, StreamOptions};

use combiner::Combiner;
use fields::Fields;
use folders::Folders;
use mr_job::{
    Emit, Fatal, Feed, Groups, Input, Inputs, Job, Output, Partition, Result, Span, Values, ensure,
};
use script::{Feeder, Script};
use tally::Tally;
use workplace::Workplace;

/// What is added to the name of a counter, for the sum of the negative amounts that scripts report.
pub const SUBTRACTED_SUFFIX: &str = ",subtracted";

/// Runs shell commands over lines of `key<TAB>value`. A reducer gets its lines sorted by key, and
/// then by value.
pub struct Stream<F = Fields> {
    options: StreamOptions,
    format: F,
    folders: Folders,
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
    /// The job for these commands, whose lines follow `format`.
    pub fn with_format(options: StreamOptions, format: F) -> Result<Self> {
        ensure!(
            options.commands().all(|text| !text.trim().is_empty()),
            "a command is empty"
        );
        Ok(Self {
            options,
            format,
            folders: Folders::default(),
        })
    }
}

impl<F: Format> Job for Stream<F> {
    type Key = [u8];
    type Value = ByteBuf;
    const PARTITION: Partition<Self> =
        Partition::By(|job, key, reducers| job.format.partition(key, reducers));

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn reducers(&self) -> Option<u32> {
        self.options.reducer.is_none().then_some(0)
    }

    fn version(&self) -> Option<&str> {
        Some(concat!("stream of mr ", env!("CARGO_PKG_VERSION")))
    }

    fn map(&self, _: Input<'_>, _: &mut impl Emit<Self>) -> Result<()> {
        unreachable!("`map_task` hands all input to the mapper")
    }

    fn map_task(&self, inputs: &mut Inputs<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let (
            context,
            StreamOptions {
                mapper,
                combiner,
                reducer,
                ..
            },
        ) = (inputs.context(), &self.options);
        let reducers = context.task().reducers;
        if reducers == 0 && (combiner.is_some() || reducer.is_some()) {
            return Err(Fatal(
                "a job without reducers runs only its mapper; pass `--reducers N`".into(),
            )
            .into());
        }
        let place = Workplace::new(context, &self.options, &self.folders, true)?;
        let mut mapper = Script::new(Role::Mapper, mapper.as_ref(), &place);
        let mut combiner = combiner
            .as_ref()
            .map(|command| Combiner::new(command, &self.format, &place));
        let mut emit = |key: Span<'_, [u8]>, line: &[u8]| out.emit_ref(key, Bytes::new(line));
        let mut drain = |lines: &[u8]| {
            match &mut combiner {
                Some(combiner) => combiner.add(lines, &mut emit)?,
                None if reducers == 0 => mr_job::lines(lines).for_each(|line| emit(line, &[])),
                None => self.format.pairs(Role::Mapper, lines, reducers, &mut emit),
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
        combiner.map_or(Ok(()), |mut combiner| combiner.flush(&mut emit))?;
        drop(mapper);
        self.folders.give_back(place.folder);
        Ok(())
    }

    /// Only a job without reducers comes here.
    fn reduce(&self, line: &[u8], _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        self.format.write(Role::Mapper, line, out)
    }

    fn reduce_task(&self, groups: &mut Groups<'_, Self>, out: &mut Output) -> Result<()> {
        let context = out.context().clone();
        let place = Workplace::new(&context, &self.options, &self.folders, false)?;
        let mut reducer = Script::new(Role::Reducer, self.options.reducer.as_ref(), &place);
        let mut feeder = Feeder::new(&mut reducer, |lines| {
            mr_job::lines(lines).try_for_each(|line| self.format.write(Role::Reducer, &line, out))
        });
        let mut tally = Tally::default();
        groups.for_each(|key, mut lines| {
            while let Some(line) = lines.next_ref::<&[u8]>() {
                feeder.push(if line.is_empty() { key } else { line });
                tally.add(|| self.format.key(if line.is_empty() { key } else { line }));
            }
            Ok(())
        })?;
        if let Some((key, lines)) = tally.heaviest {
            groups.set_heaviest(key, lines);
        }
        feeder.finish()?;
        drop(reducer);
        self.folders.give_back(place.folder);
        Ok(())
    }
}
