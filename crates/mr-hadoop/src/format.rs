//! How Hadoop splits a line into key and value, sorts and partitions by the key, and joins them again.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use mr_job::{Feed, Input, Output, Result, Span};
use mr_script::sort_key::{self, DecimalText};
use mr_script::{Filter, LineFormat, Role};
use serde::{Deserialize, Serialize};

use crate::aggregate::Aggregator;
use crate::environment::TaskEnvironment;
use crate::error::Error;
use crate::input_format::{InputFormat, MapperInput};
use crate::key_spec::KeySpec;
use crate::properties::{
    COMPARATOR, COMPARATOR_OPTIONS, KEY_SEPARATOR, MAP_ENV, OUTPUT_SEPARATOR, PARTITIONER,
    PARTITIONER_OPTIONS, Properties, REDUCE_ENV,
};
use crate::separator::{KeyEnd, find_nth, split_at_returns};

/// How a Streaming job's scripts are fed, and how their lines are sorted, partitioned and written.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TextFormat {
    mapper_input: MapperInput,
    map_output: KeyEnd,
    reduce_output: KeyEnd,
    /// What stands between key and value for a combiner or a reducer.
    reduce_separator: Vec<u8>,
    /// What stands between key and value in the output.
    output_separator: Vec<u8>,
    /// What stands between the fields that a [`KeySpec`] counts.
    key_separator: Vec<u8>,
    /// The parts of the key that it sorts by. With none, it sorts by all of its bytes.
    order: Vec<KeySpec>,
    /// The parts of the key that choose its reducer, unless `HashPartitioner` does.
    partition: Option<Vec<KeySpec>>,
    /// Whether keys are offsets in the input, which sort and partition as numbers.
    has_offset_keys: bool,
    reducer: Reducer,
    ignores_exit_status: bool,
    map_environment: TaskEnvironment,
    reduce_environment: TaskEnvironment,
}

/// What maps the input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mapper {
    Identity,
    Command,
}

/// What reduces the sorted pairs.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reducer {
    #[default]
    Identity,
    Aggregate,
    Command,
}

impl TextFormat {
    pub(crate) fn new(
        properties: &Properties,
        input_format: InputFormat,
        mapper: Mapper,
        reducer: Reducer,
    ) -> Result<Self, Error> {
        let (mapper_input, map_output) = match mapper {
            Mapper::Identity => MapperInput::for_identity(properties, input_format)?,
            Mapper::Command => (
                MapperInput::for_command(properties, input_format)?,
                key_end(properties, "map")?,
            ),
        };
        let has_offset_keys = mapper == Mapper::Identity && mapper_input.has_offsets();
        if has_offset_keys && reducer != Reducer::Identity {
            return Err(Error::usage(
                "IdentityMapper's keys would be the lines' offsets, which Hadoop refuses to give to \
                 this reducer; pass `-inputformat KeyValueTextInputFormat` or `-mapper cat`",
            ));
        }
        let output_separator = properties.separator(OUTPUT_SEPARATOR)?;
        let reduce_separator = match reducer {
            Reducer::Identity => output_separator.clone(),
            Reducer::Aggregate => map_output.separator.clone(),
            Reducer::Command => properties.separator("stream.reduce.input.field.separator")?,
        };
        Ok(Self {
            mapper_input,
            map_output,
            reduce_output: key_end(properties, "reduce")?,
            reduce_separator,
            output_separator,
            key_separator: properties.separator(KEY_SEPARATOR)?,
            order: order(properties)?,
            partition: partition(properties)?,
            has_offset_keys,
            reducer,
            ignores_exit_status: properties.get("stream.non.zero.exit.is.failure")? == Some(false),
            map_environment: TaskEnvironment::new(properties, MAP_ENV),
            reduce_environment: TaskEnvironment::new(properties, REDUCE_ENV),
        })
    }

    /// The same number as in Hadoop, so that each key lands in the same file.
    fn reducer_of(&self, key: &[u8], reducers: u32) -> u16 {
        let hash = match self.partition.as_deref() {
            None if self.has_offset_keys => {
                let offset: Option<i64> = str::from_utf8(key).ok().and_then(|key| key.parse().ok());
                offset.unwrap_or(0) as i32
            }
            None => hash_bytes(1, key),
            Some([]) => String::from_utf8_lossy(key)
                .encode_utf16()
                .map(i32::from)
                .fold(0, hash_step),
            Some(specs) => specs
                .iter()
                .filter_map(|spec| spec.select(key, &self.key_separator))
                .fold(0, hash_bytes),
        };
        ((hash & i32::MAX) as u32 % reducers) as u16
    }

    fn append_sort_key(&self, key: &[u8], out: &mut Vec<u8>) {
        if !self.order.is_empty() {
            for spec in &self.order {
                spec.encode(key, &self.key_separator, out);
            }
        } else if self.has_offset_keys {
            DecimalText::leading(key).append_to(out);
        } else {
            out.extend_from_slice(key);
        }
    }
}

impl LineFormat for TextFormat {
    const MAPS_EMPTY_FILES: bool = true;

    fn feed(&self) -> Feed {
        if self.mapper_input.has_offsets() {
            Feed::Lines
        } else {
            Feed::Blocks
        }
    }

    fn rewrite_input(&self, input: Input<'_>, out: &mut Vec<u8>) -> bool {
        self.mapper_input.rewrite(input, out)
    }

    fn pairs(
        &self,
        from: Role,
        lines: &[u8],
        reducers: u32,
        mut take: impl FnMut(Span<'_, [u8]>, &[u8]),
    ) {
        // Hadoop reads a combiner as a reducer, but leaves its lines where the mapper's keys put them.
        let is_rejoined =
            from == Role::Combiner && self.map_output.separator != self.reduce_separator;
        let key_end = if is_rejoined {
            &self.reduce_output
        } else {
            &self.map_output
        };
        let mut sort_key = Vec::new();
        let mut joined = Vec::new();
        for line in mr_job::lines(lines).flat_map(|line| split_at_returns(line.get())) {
            let (key, value) = key_end.split(line);
            sort_key.clear();
            sort_key::append_reducer(self.reducer_of(key, reducers), &mut sort_key);
            self.append_sort_key(key, &mut sort_key);
            joined.clear();
            joined.extend_from_slice(key);
            joined.extend_from_slice(&self.reduce_separator);
            joined.extend_from_slice(value);
            take(sort_key[..].into(), &joined);
        }
    }

    fn partition(&self, sort_key: &[u8], _: u32) -> u32 {
        sort_key::reducer(sort_key)
    }

    fn key<'l>(&self, line: &'l [u8]) -> &'l [u8] {
        // A key holds the mapper's separators, which need not be the reducer's.
        let inner_separators = if self.map_output.separator == self.reduce_separator {
            self.map_output.inner_separators
        } else {
            0
        };
        let end = find_nth(line, &self.reduce_separator, inner_separators);
        &line[..end.unwrap_or(line.len())]
    }

    fn builtin_reducer(&self) -> Option<Box<dyn Filter>> {
        if self.reducer != Reducer::Aggregate {
            return None;
        }
        let aggregator = Aggregator::new(self.map_output.clone(), self.output_separator.clone());
        Some(Box::new(aggregator))
    }

    fn write(&self, from: Role, line: &[u8], out: &mut Output) -> Result<()> {
        let key_end = match (from, self.reducer) {
            (Role::Mapper, _) => &self.map_output,
            (_, Reducer::Command) => &self.reduce_output,
            _ => return out.row(line),
        };
        for line in split_at_returns(line) {
            let (key, value) = key_end.split(line);
            out.write_all(key)?;
            out.write_all(&self.output_separator)?;
            out.row(value)?;
        }
        Ok(())
    }

    fn environment(&self, task: Role, folder: &Path) -> BTreeMap<String, OsString> {
        match task {
            Role::Mapper | Role::Combiner => self.map_environment.expand(folder),
            Role::Reducer => self.reduce_environment.expand(folder),
        }
    }

    fn ignores_exit_status(&self) -> bool {
        self.ignores_exit_status
    }
}

/// One step of Java's usual hash.
fn hash_step(hash: i32, unit: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(unit)
}

/// Java's bytes are signed.
fn hash_bytes(hash: i32, bytes: &[u8]) -> i32 {
    bytes
        .iter()
        .map(|&byte| i32::from(byte as i8))
        .fold(hash, hash_step)
}

/// Where keys end in the output of `side`, which is `map` or `reduce`.
fn key_end(properties: &Properties, side: &str) -> Result<KeyEnd, Error> {
    let fields: Option<usize> = properties.get(&format!("stream.num.{side}.output.key.fields"))?;
    Ok(KeyEnd {
        separator: properties.separator(&format!("stream.{side}.output.field.separator"))?,
        inner_separators: fields.unwrap_or(1).saturating_sub(1),
    })
}

fn key_specs(properties: &Properties, name: &str) -> Result<Vec<KeySpec>, Error> {
    KeySpec::parse_all(properties.text(name).unwrap_or_default())
        .ok_or_else(|| properties.refuse(name))
}

fn order(properties: &Properties) -> Result<Vec<KeySpec>, Error> {
    match properties.class(COMPARATOR) {
        None | Some("Text$Comparator") => Ok(Vec::new()),
        Some("KeyFieldBasedComparator") => key_specs(properties, COMPARATOR_OPTIONS),
        Some(_) => Err(properties.refuse(COMPARATOR)),
    }
}

fn partition(properties: &Properties) -> Result<Option<Vec<KeySpec>>, Error> {
    match properties.class(PARTITIONER) {
        None | Some("HashPartitioner") => Ok(None),
        Some("KeyFieldBasedPartitioner") => {
            match properties.get::<u32>("num.key.fields.for.partition")? {
                None => key_specs(properties, PARTITIONER_OPTIONS).map(Some),
                Some(0) => Ok(Some(Vec::new())),
                Some(fields) => Ok(KeySpec::parse_all(&format!("-k1,{fields}"))),
            }
        }
        Some(_) => Err(properties.refuse(PARTITIONER)),
    }
}
