//! The job: input goes through the mapper and the combiner, and sorted lines through the reducer.

use mr_job::engine::decode_value;
use mr_job::{
    Emit, Fatal, Feed, Groups, Input, Inputs, Job, Output, Partition, Result, Span, Values, ensure,
};
use serde_bytes::{ByteBuf, Bytes};

use crate::combiner::CombinerScript;
use crate::fields::TabFields;
use crate::fingerprints;
use crate::folder::FolderPool;
use crate::format::{LineFormat, Role};
use crate::key_counts::KeyCounts;
use crate::options::{ShellCommand, StreamOptions};
use crate::process::Drain;
use crate::script::{Feeder, GATHERED_BYTES, Script};
use crate::workplace::Workplace;

/// Runs shell commands over lines of `key<TAB>value`. A reducer gets its lines sorted by key, and
/// then by value.
pub struct Stream<F = TabFields> {
    options: StreamOptions,
    format: F,
    folders: FolderPool,
}

impl Stream {
    /// The job for these commands.
    pub fn new(options: StreamOptions) -> Result<Self> {
        let format = TabFields::new(&options)?;
        Self::with_format(options, format)
    }
}

impl<F: LineFormat> Stream<F> {
    /// The job for these commands, whose lines follow `format`.
    pub fn with_format(options: StreamOptions, format: F) -> Result<Self> {
        ensure!(
            options.commands().all(|text| !text.trim().is_empty()),
            "a command is empty"
        );
        Ok(Self {
            options,
            format,
            folders: FolderPool::default(),
        })
    }

    fn run_mapper(
        &self,
        inputs: &mut Inputs<'_>,
        place: &Workplace<'_>,
        drain: &mut Drain<'_>,
    ) -> Result<()> {
        let mut mapper = Script::new(Role::Mapper, self.options.mapper.as_ref(), place);
        let mut rewritten = Vec::new();
        while let Some(file) = inputs.next_file()? {
            mapper.set_input(file);
            if F::MAPS_EMPTY_FILES {
                mapper.start()?;
            }
            inputs.for_each_in_file(|input| {
                let is_rewritten = self.format.rewrite_input(input, &mut rewritten);
                if !is_rewritten || rewritten.len() >= GATHERED_BYTES {
                    mapper.write(&rewritten, drain)?;
                    rewritten.clear();
                }
                if !is_rewritten {
                    mapper.write(input.bytes(), drain)?;
                }
                Ok(())
            })?;
            mapper.write(&rewritten, drain)?;
            rewritten.clear();
            mapper.finish(drain)?;
        }
        Ok(())
    }

    fn run_reducer(
        &self,
        groups: &mut Groups<'_, Self>,
        place: &Workplace<'_>,
        out: &mut Output,
    ) -> Result<()> {
        let mut reducer = Script::new(Role::Reducer, self.options.reducer.as_ref(), place);
        let mut builtin = self.format.builtin_reducer();
        let mut reduced = Vec::new();
        let mut feeder = Feeder::new(&mut reducer, |lines| {
            let Some(builtin) = &mut builtin else {
                return self.format.write_reduced(lines, out);
            };
            for line in mr_job::lines(lines) {
                builtin.push(&line, &mut reduced)?;
            }
            self.format
                .write_reduced(&std::mem::take(&mut reduced), out)
        });
        let mut keys = KeyCounts::default();
        groups.for_each(|sort_key, mut lines| {
            while let Some(line) = lines.next_ref::<&[u8]>() {
                let line = if line.is_empty() { sort_key } else { line };
                keys.add(&self.format, line);
                feeder.push(line);
            }
            Ok(())
        })?;
        keys.report(groups);
        feeder.finish()?;
        if let Some(builtin) = &mut builtin {
            builtin.finish(&mut reduced);
        }
        self.format.write_reduced(&reduced, out)
    }
}

/// A script as the display shows it, such as `map(cut -f1)`.
fn step(name: &str, command: Option<&ShellCommand>) -> Option<String> {
    Some(format!("{name}({})", command?.text))
}

impl<F: LineFormat> Job for Stream<F> {
    /// The sort key that the format makes of a line.
    type Key = [u8];
    /// The line, or nothing if it equals its sort key.
    type Value = ByteBuf;
    const PARTITION: Partition<Self> =
        Partition::By(|job, key, reducers| job.format.partition(key, reducers));

    fn feed(&self) -> Feed {
        self.format.feed()
    }

    fn rejects_records(&self) -> bool {
        false
    }

    fn reducers(&self) -> Option<u32> {
        let sorts = self.options.reducer.is_some() || !self.options.sort_by.is_empty();
        if sorts { None } else { Some(0) }
    }

    fn version(&self) -> Option<&str> {
        Some(concat!("stream of mr ", env!("CARGO_PKG_VERSION")))
    }

    fn fingerprints(&self) -> Vec<(String, Vec<u8>)> {
        fingerprints::of(&self.options)
    }

    fn map_steps(&self) -> Vec<String> {
        let mapper = step("map", self.options.mapper.as_ref());
        let combiner = step("combine", self.options.combiner.as_ref());
        [mapper.or(Some("map".into())), combiner]
            .into_iter()
            .flatten()
            .collect()
    }

    fn reduce_steps(&self) -> Vec<String> {
        Vec::from_iter(step("reduce", self.options.reducer.as_ref()))
    }

    fn real_key<'p>(&self, sort_key: &'p [u8], value: &'p [u8]) -> Option<&'p [u8]> {
        let line: &[u8] = decode_value(value).unwrap_or_default();
        Some(
            self.format
                .key(if line.is_empty() { sort_key } else { line }),
        )
    }

    fn map(&self, _: Input<'_>, _: &mut impl Emit<Self>) -> Result<()> {
        unreachable!("`map_task` hands all input to the mapper")
    }

    fn map_task(&self, inputs: &mut Inputs<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let context = inputs.context();
        let reducers = context.task().reducers;
        if reducers == 0 && (self.options.combiner.is_some() || self.reducers().is_none()) {
            let message = "a job without reducers runs only its mapper; pass `--reducers N`";
            return Err(Fatal(message.into()).into());
        }
        let folder = self.folders.take(context.task(), &self.options)?;
        let place = Workplace::new(context, Role::Mapper, &self.options, &self.format, &folder);
        let mut emit = |key: Span<'_, [u8]>, line: &[u8]| out.emit_ref(key, Bytes::new(line));
        if let Some(command) = &self.options.combiner {
            let mut combiner = CombinerScript::new(command, &self.format, &place);
            self.run_mapper(inputs, &place, &mut |lines| combiner.add(lines, &mut emit))?;
            combiner.flush(&mut emit)?;
        } else {
            self.run_mapper(inputs, &place, &mut |lines| {
                if reducers > 0 {
                    self.format.pairs(Role::Mapper, lines, reducers, &mut emit);
                } else {
                    for line in mr_job::lines(lines) {
                        emit(line, &[]);
                    }
                }
                Ok(())
            })?;
        }
        self.folders.give_back(folder, context)
    }

    /// Only a job without reducers comes here.
    fn reduce(&self, line: &[u8], _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        self.format.write(Role::Mapper, line, out)
    }

    fn reduce_task(&self, groups: &mut Groups<'_, Self>, out: &mut Output) -> Result<()> {
        let context = out.context().clone();
        let folder = self.folders.take(context.task(), &self.options)?;
        let place = Workplace::new(
            &context,
            Role::Reducer,
            &self.options,
            &self.format,
            &folder,
        );
        self.run_reducer(groups, &place, out)?;
        self.folders.give_back(folder, &context)
    }
}
