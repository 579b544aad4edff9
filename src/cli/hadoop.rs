//! `mr hadoop`: runs and prints what the crate `mr-hadoop` makes of Hadoop's command line.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use mr_hadoop::{Codec, Command, FsCommand, FsOutcome, HADOOP_VERSION, StreamingJob};
use serde::{Deserialize, Serialize};

use super::logging::Verbosity;
use super::run::attend;
use crate::node::{self, Resources};
use crate::run::Options;
use crate::view::{terminal, text};
use crate::{App, Compression, Network, RunError};

/// The name of the command, and of the job that it runs.
const NAME: &str = "hadoop";

#[derive(clap::Args)]
#[command(after_help = mr_hadoop::HELP, arg_required_else_help = true)]
pub(super) struct Args {
    /// What would follow `hadoop` or `mapred`
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    words: Vec<String>,
    /// Run in N child processes
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// Submit to a standing cluster: HOST:PORT, or several with commas between them
    #[arg(long, value_name = "ADDR", value_delimiter = ',')]
    coordinator: Vec<String>,
    /// How processes talk to each other
    #[arg(long, value_enum, default_value_t)]
    transport: Network,
    #[command(flatten)]
    resources: Resources,
}

/// What travels to the workers. Only the translation makes it, so `mr run` does not offer the job.
#[derive(clap::Args, Serialize, Deserialize)]
#[command(hide = true)]
struct HiddenOptions {
    #[arg(skip)]
    job: mr_hadoop::JobOptions,
}

pub(crate) fn add_job(app: App) -> App {
    app.job_with(NAME, |options: HiddenOptions| options.job.build())
}

fn has_job(app: &App) -> bool {
    app.jobs.iter().any(|job| job.name == NAME)
}

/// Hides the command in users' programs, and makes one that is linked as `hadoop` or `mapred` run it.
pub(super) fn adapt(
    app: &App,
    command: clap::Command,
    mut arguments: Vec<OsString>,
) -> (clap::Command, Vec<OsString>) {
    let program = arguments
        .first()
        .and_then(|program| Path::new(program).file_name());
    let is_linked = program.is_some_and(|name| name == NAME || name == "mapred");
    if is_linked && has_job(app) && !node::is_child() {
        arguments.splice(..1, ["mr".into(), NAME.into()]);
    }
    let command = command.mut_subcommand(NAME, |command| command.hide(!has_job(app)));
    (command, arguments)
}

pub(super) async fn main(app: App, args: Args, verbosity: &Verbosity) -> Result<(), RunError> {
    if !has_job(&app) {
        return Err(RunError::Usage(
            "this program runs only its own jobs; use `mr hadoop`".into(),
        ));
    }
    let words: Vec<_> = args.words.iter().map(String::as_str).collect();
    let command = Command::parse(&words).map_err(|error| match error {
        mr_hadoop::Error::Usage(message) => RunError::Usage(message),
        mr_hadoop::Error::System { action, cause } => RunError::System { action, cause },
    })?;
    match command {
        Command::Streaming(job) => run_job(app, *job, args, verbosity).await,
        Command::Fs(command) => {
            run_fs(&command);
            Ok(())
        }
        Command::Version => {
            let own_version = env!("CARGO_PKG_VERSION");
            let text =
                format!("Hadoop {HADOOP_VERSION}\nStreaming only, provided by mr {own_version}\n");
            terminal::print(text.as_bytes())
        }
    }
}

async fn run_job(
    app: App,
    job: StreamingJob,
    args: Args,
    verbosity: &Verbosity,
) -> Result<(), RunError> {
    let hidden = HiddenOptions {
        job: job.options.clone(),
    };
    let mut run = app.start_with(NAME, &hidden);
    run.options = Options {
        inputs: job.inputs.clone(),
        output: Some(job.output.clone()),
        files: job.side_files(),
        splitting: job.splitting,
        reducers: Some(job.reducers),
        compress: job.codec.map(|codec| match codec {
            Codec::Gzip => Compression::Gzip,
            Codec::Zstd => Compression::Zstd,
        }),
        naming: Some(("part-", 5)),
        max_attempts: job.max_attempts,
        no_backups: !job.backups,
        task_timeout: job.task_timeout,
        workers: args.workers,
        coordinator: args.coordinator,
        transport: args.transport,
        resources: args.resources,
        ..Options::default()
    };
    match attend(run, &Default::default(), verbosity).await {
        Ok(Some(summary)) => {
            let maps = summary.status.maps.total().into();
            let report = job.report(summary.status.id.0, maps, &summary.counters);
            terminal::say(&text::printable(&report));
            Ok(())
        }
        Ok(None) => Ok(()),
        // The usual message offers `--overwrite`, which Hadoop's command line lacks.
        Err(RunError::Store(mr_store::Error::OutputExists { .. })) => Err(RunError::System {
            action: format!("write to the output {}", job.output.display()),
            cause: io::Error::other("it already exists; remove it with `hadoop fs -rm -r`"),
        }),
        Err(error) => Err(error),
    }
}

fn run_fs(command: &FsCommand) {
    if let FsOutcome::Failed(complaints) = command.run(&mut io::stdout()) {
        // Tools match these lines from their first byte, so they cannot go out as one of our errors.
        for complaint in complaints {
            terminal::say(&text::printable(&complaint));
        }
        std::process::exit(1);
    }
}
