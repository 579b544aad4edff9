//! From Streaming's options to a run.

use std::time::Duration;

use super::arguments::Arguments;
use super::cache::Cache;
use super::format::TextFormat;
use super::properties::{
    CODEC, COMPRESS, MAP_ATTEMPTS, MAP_BACKUPS, MIN_SPLIT, Properties, REDUCE_ATTEMPTS,
    REDUCE_BACKUPS, REDUCES, TIMEOUT,
};
use super::{Args, JobOptions, NAME, command, path_of, report, usage};
use crate::cli::{logging::Verbosity, run::attend};
use crate::jobs::StreamOptions;
use crate::run::Options;
use crate::{App, Compression, RunError};

const IDENTITY_REDUCER: &str = "org.apache.hadoop.mapred.lib.IdentityReducer";
/// Jobs ask for splits of at least Hadoop's block size in order to keep their files whole.
const BLOCK: u64 = 128 << 20;

pub(super) async fn run(
    app: App,
    words: &[&str],
    args: &Args,
    verbosity: &Verbosity,
) -> Result<(), RunError> {
    let arguments = Arguments::parse(words)?;
    let (Some(output), false) = (arguments.output, arguments.inputs.is_empty()) else {
        return Err(usage("a Streaming job needs `-input` and `-output`"));
    };
    let reducers = match arguments.reducer {
        Some("NONE") => 0,
        _ => arguments.properties.get(REDUCES)?.unwrap_or(1),
    };
    let cache = Cache::new(&arguments.files, &arguments.archives)?;
    let scripts = scripts(&arguments, &cache, reducers)?;
    let format = TextFormat::new(&arguments.properties, scripts.reducer.is_some())?;
    let has_combiner = scripts.combiner.is_some();

    let mut run = app.start_with(NAME, &JobOptions { scripts, format });
    run.options = Options {
        inputs: arguments.inputs.iter().copied().map(path_of).collect(),
        output: Some(path_of(output)),
        files: cache.paths(),
        reducers: Some(reducers),
        naming: Some(("part-", 5)),
        workers: args.workers,
        coordinator: args.coordinator.clone(),
        transport: args.transport,
        resources: args.resources.clone(),
        ..options(&arguments.properties)?
    };
    let attended = attend(run, &Default::default(), verbosity)
        .await
        .map_err(|error| match error {
            RunError::Store(mr_store::Error::OutputExists { .. }) => {
                let cure =
                    std::io::Error::other("it already exists; remove it with `hadoop fs -rm -r`");
                crate::error::cannot(format!("write to the output {}", path_of(output).display()))(
                    cure,
                )
            }
            error => error,
        });
    if let Some(summary) = attended? {
        crate::view::terminal::say(report::describe(&summary, has_combiner, output).trim_end());
    }
    Ok(())
}

fn scripts(
    arguments: &Arguments<'_>,
    cache: &Cache,
    reducers: u32,
) -> Result<StreamOptions, RunError> {
    let Arguments {
        mapper,
        combiner,
        reducer,
        env,
        properties,
        ..
    } = arguments;
    let is_strict = properties
        .get("stream.non.zero.exit.is.failure")?
        .unwrap_or(true);
    let translate = |text: &str| command::translate(text, cache, is_strict);
    // Hadoop's default mapper would put each line's offset in the file before it.
    let mapper = mapper.ok_or_else(|| usage("name a `-mapper`, such as `cat`"))?;
    let combiner = combiner.filter(|_| reducers > 0);
    // A combiner's lines are joined for a reducer, so they need one.
    let reducer = reducer
        .filter(|&text| reducers > 0 && text != IDENTITY_REDUCER)
        .or(combiner.and(Some("cat")));
    Ok(StreamOptions {
        mapper: Some(translate(mapper)?),
        combiner: combiner.map(translate).transpose()?,
        reducer: reducer.map(translate).transpose()?,
        env: properties.variables().chain(env.iter().cloned()).collect(),
        ..StreamOptions::default()
    })
}

/// The properties that `mr run` has an option for.
fn options(properties: &Properties) -> Result<Options, RunError> {
    let compress = match (properties.get(COMPRESS)?, properties.class(CODEC)) {
        (None | Some(false), _) => None,
        (_, Some("GzipCodec")) => Some(Compression::Gzip),
        (_, Some("ZStandardCodec")) => Some(Compression::Zstd),
        _ => {
            return Err(usage(format!(
                "{COMPRESS} needs GzipCodec or ZStandardCodec as {CODEC}"
            )));
        }
    };
    let timeout = |millis: u64| {
        if millis == 0 {
            Duration::MAX
        } else {
            Duration::from_millis(millis.max(1000))
        }
    };
    Ok(Options {
        compress,
        whole_files: properties
            .get(MIN_SPLIT)?
            .is_some_and(|size: u64| size >= BLOCK),
        max_attempts: properties
            .get(MAP_ATTEMPTS)?
            .max(properties.get(REDUCE_ATTEMPTS)?),
        no_backups: [
            properties.get(MAP_BACKUPS)?,
            properties.get(REDUCE_BACKUPS)?,
        ]
        .contains(&Some(false)),
        task_timeout: properties.get(TIMEOUT)?.map(timeout),
        ..Options::default()
    })
}
