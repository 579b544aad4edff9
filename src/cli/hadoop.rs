//! `mr hadoop`: runs and prints what the crate `mr-hadoop` makes of Hadoop's command line.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use mr_data::{Compression, MAP_STAGE};
use mr_hadoop::{Codec, Command, FsCommand, FsOutcome, HADOOP_VERSION, StreamingJob};
use mr_view::{terminal, text};

use super::run::attend;
use crate::app::App;
use crate::error::RunError;
use crate::jobs::{HADOOP, HadoopOptions};
use crate::logging::Verbosity;
use crate::node::{Network, Resources};
use crate::run::{Options, OutputNames};

#[derive(clap::Args)]
#[command(after_help = mr_hadoop::HELP, arg_required_else_help = true)]
pub(super) struct HadoopArgs {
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

fn has_job(app: &App) -> bool {
    app.named(HADOOP).is_some()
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
    let is_linked = program.is_some_and(|name| name == HADOOP || name == "mapred");
    if is_linked && has_job(app) {
        arguments.splice(..1, ["mr".into(), HADOOP.into()]);
    }
    let command = command.mut_subcommand(HADOOP, |command| command.hide(!has_job(app)));
    (command, arguments)
}

pub(super) async fn main(
    app: App,
    args: HadoopArgs,
    verbosity: &Verbosity,
) -> Result<(), RunError> {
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
            Ok(terminal::print(text.as_bytes())?)
        }
    }
}

async fn run_job(
    app: App,
    job: StreamingJob,
    args: HadoopArgs,
    verbosity: &Verbosity,
) -> Result<(), RunError> {
    let hidden = HadoopOptions {
        job: job.options.clone(),
    };
    let mut run = app.start_with(HADOOP, &hidden);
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
        output_names: OutputNames {
            prefix: "part-",
            least_digits: 5,
        },
        max_attempts: job.max_attempts,
        no_backups: !job.backups,
        task_timeout: job.task_timeout,
        workers: args.workers,
        coordinator: args.coordinator,
        transport: args.transport,
        resources: args.resources,
        ..Options::default()
    };
    match attend(HADOOP, run, &Default::default(), verbosity).await {
        Ok(summary) => {
            let maps = summary
                .status
                .stages
                .iter()
                .find(|stage| stage.name == MAP_STAGE);
            let maps = maps.map_or(0, |stage| stage.tasks.total().into());
            let report = job.report(summary.status.id.0, maps, &summary.counters);
            terminal::say(&text::printable(&report));
            Ok(())
        }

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
