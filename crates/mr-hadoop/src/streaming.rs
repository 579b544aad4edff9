//! From Streaming's options to the description of a job.

use std::path::PathBuf;
use std::time::Duration;

use mr_formats::Splitting;
use mr_script::{Stream, StreamOptions};
use serde::{Deserialize, Serialize};

use crate::arguments::Arguments;
use crate::cache::Cache;
use crate::error::Error;
use crate::format::{Mapper, Reducer, TextFormat};
use crate::paths::path_of;
use crate::properties::{
    CODEC, COMPRESS, MAP_ATTEMPTS, MAP_BACKUPS, Properties, REDUCE_ATTEMPTS, REDUCE_BACKUPS,
    REDUCES, TIMEOUT, own_class,
};
use crate::{command, pattern, splits};

/// The engine checks for progress no more often than this.
const MIN_TIMEOUT: Duration = Duration::from_secs(1);

/// A Streaming job, in the engine's terms. Its side files last until it is dropped.
pub struct StreamingJob {
    /// Paths, patterns and `s3://` URLs.
    pub inputs: Vec<PathBuf>,
    /// How the inputs are cut into map tasks.
    pub splitting: Splitting,
    /// The output folder.
    pub output: PathBuf,
    /// How the output files are compressed.
    pub codec: Option<Codec>,
    /// The number of reduce tasks, which may be 0.
    pub reducers: u32,
    /// How often a task is tried, if the job says.
    pub max_attempts: Option<u32>,
    /// Whether a second attempt may start beside a slow one.
    pub backups: bool,
    /// How long an attempt may make no progress, if the job says.
    pub task_timeout: Option<Duration>,
    /// What workers need to build the job.
    pub options: JobOptions,
    /// The output as the user typed it.
    pub(crate) output_uri: String,
    cache: Cache,
}

/// How output files are compressed.
#[derive(Clone, Copy, Debug)]
pub enum Codec {
    /// `GzipCodec`.
    Gzip,
    /// `ZStandardCodec`.
    Zstd,
}

/// What workers need to build a Streaming job.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobOptions {
    pub(crate) scripts: StreamOptions,
    format: TextFormat,
}

impl JobOptions {
    /// The job that runs the scripts.
    pub fn build(self) -> mr_job::Result<Stream<TextFormat>> {
        Stream::with_format(self.scripts, self.format)
    }

    fn new(arguments: &Arguments<'_>, cache: &Cache, reducers: u32) -> Result<Self, Error> {
        let mapper = arguments
            .mapper
            .filter(|name| own_class(name) != "IdentityMapper");
        let mut combiner = arguments
            .combiner
            .filter(|name| own_class(name) != "IdentityReducer");
        let mut reducer = arguments
            .reducer
            .filter(|name| own_class(name) != "IdentityReducer");
        let aggregates =
            reducers > 0 && reducer.is_some_and(|name| name.eq_ignore_ascii_case("aggregate"));
        if reducers == 0 || aggregates {
            combiner = None;
            reducer = None;
        } else if combiner.is_some() && reducer.is_none() {
            // A combiner's lines are joined for a reducer, so they need one.
            reducer = Some("cat");
        }

        let properties = &arguments.properties;
        let mapper_kind = match mapper {
            Some(_) => Mapper::Command,
            None => Mapper::Identity,
        };
        let reducer_kind = match reducer {
            Some(_) => Reducer::Command,
            None if aggregates => Reducer::Aggregate,
            None => Reducer::Identity,
        };
        let translate = |text| command::translate(text, cache);
        Ok(Self {
            scripts: StreamOptions {
                mapper: mapper.map(translate).transpose()?,
                combiner: combiner.map(translate).transpose()?,
                reducer: reducer.map(translate).transpose()?,
                env: properties
                    .variables()
                    .chain(arguments.env.iter().cloned())
                    .collect(),
                ..StreamOptions::default()
            },
            format: TextFormat::new(
                properties,
                arguments.input_format,
                mapper_kind,
                reducer_kind,
            )?,
        })
    }
}

impl StreamingJob {
    pub(crate) fn parse(words: &[&str]) -> Result<Self, Error> {
        let arguments = Arguments::parse(words)?;
        let properties = &arguments.properties;
        let Some(output) = arguments.output.filter(|_| !arguments.inputs.is_empty()) else {
            return Err(Error::usage("a Streaming job needs `-input` and `-output`"));
        };
        let reducers = match arguments.reducer {
            Some("NONE") => 0,
            _ => properties.get(REDUCES)?.unwrap_or(1),
        };
        let cache = Cache::new(&arguments.files, &arguments.archives)?;
        let inputs = arguments
            .inputs
            .iter()
            .flat_map(|uri| pattern::inputs(&path_of(uri)));
        Ok(Self {
            inputs: inputs.map(PathBuf::from).collect(),
            splitting: splits::splitting(properties, arguments.input_format)?,
            output: path_of(output).into(),
            codec: codec(properties)?,
            reducers,
            max_attempts: properties
                .get(MAP_ATTEMPTS)?
                .max(properties.get(REDUCE_ATTEMPTS)?),
            backups: properties.get(MAP_BACKUPS)?.unwrap_or(true)
                && properties.get(REDUCE_BACKUPS)?.unwrap_or(true),
            task_timeout: properties.get(TIMEOUT)?.map(timeout),
            options: JobOptions::new(&arguments, &cache, reducers)?,
            output_uri: output.to_owned(),
            cache,
        })
    }

    /// The files and folders that each worker gets.
    pub fn side_files(&self) -> Vec<PathBuf> {
        self.cache.paths()
    }
}

fn codec(properties: &Properties) -> Result<Option<Codec>, Error> {
    if properties.get(COMPRESS)? != Some(true) {
        return Ok(None);
    }
    match properties.class(CODEC) {
        Some("GzipCodec") => Ok(Some(Codec::Gzip)),
        Some("ZStandardCodec") => Ok(Some(Codec::Zstd)),
        _ => Err(Error::usage(format!(
            "{COMPRESS} needs GzipCodec or ZStandardCodec as {CODEC}"
        ))),
    }
}

/// To Hadoop, 0 means no limit.
fn timeout(millis: u64) -> Duration {
    match millis {
        0 => Duration::MAX,
        _ => Duration::from_millis(millis).max(MIN_TIMEOUT),
    }
}
