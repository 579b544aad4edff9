//! `mr hadoop`: Hadoop Streaming's command line, translated onto the `stream` job.

mod arguments;
mod cache;
mod command;
mod format;
mod fs;
mod key_spec;
mod properties;
mod report;
mod streaming;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Command;
use serde::{Deserialize, Serialize};

use crate::cli::logging::Verbosity;
use crate::jobs::{Stream, StreamOptions};
use crate::node::{self, Resources};
use crate::{App, Network, RunError};

/// The name of the command, and of the job that it runs.
const NAME: &str = "hadoop";
/// Tools choose property names and `fs` verbs by this.
const VERSION: &str = "3.4.0";

const EXAMPLE: &str = "\
Commands:
  jar JAR OPTION...     Run a Streaming job; the jar is not read
  streaming OPTION...   The same
  fs -VERB PATH...      Work with local files
  version

Example:
  mr hadoop streaming -files map.py,sum.py -input logs -output out -mapper map.py -reducer sum.py";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE, arg_required_else_help = true)]
pub(crate) struct Args {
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
struct JobOptions {
    #[arg(skip)]
    scripts: StreamOptions,
    #[arg(skip)]
    format: format::TextFormat,
}

pub(crate) fn add_job(app: App) -> App {
    app.job_with(NAME, |job: JobOptions| {
        Stream::with_format(job.scripts, job.format)
    })
}

fn is_in(app: &App) -> bool {
    app.jobs.iter().any(|job| job.name == NAME)
}

/// Hides the command in users' programs, and makes one that is linked as `hadoop` or `mapred` run it.
pub(crate) fn adapt(
    app: &App,
    command: Command,
    mut arguments: Vec<OsString>,
) -> (Command, Vec<OsString>) {
    let program = arguments
        .first()
        .and_then(|program| Path::new(program).file_name());
    if program.is_some_and(|name| name == NAME || name == "mapred")
        && is_in(app)
        && !node::is_child()
    {
        arguments.splice(..1, ["mr".into(), NAME.into()]);
    }
    (
        command.mut_subcommand(NAME, |command| command.hide(!is_in(app))),
        arguments,
    )
}

pub(crate) async fn main(app: App, args: Args, verbosity: &Verbosity) -> Result<(), RunError> {
    if !is_in(&app) {
        return Err(usage(
            "this program runs only its own jobs; use `mr hadoop`",
        ));
    }
    let words: Vec<_> = args.words.iter().map(String::as_str).collect();
    match words[..] {
        ["jar", jar, ref options @ ..]
            if options.first().is_some_and(|first| !first.starts_with('-')) =>
        {
            Err(usage(format!(
                "{jar} cannot be run: there is no JVM, only Streaming's options"
            )))
        }
        ["jar", _, ref options @ ..] | ["streaming", ref options @ ..] => {
            streaming::run(app, options, &args, verbosity).await
        }
        ["fs", verb, ref operands @ ..] => fs::run(verb, operands),
        ["version"] => {
            let version = format!(
                "Hadoop {VERSION}\nStreaming only, provided by mr {}\n",
                env!("CARGO_PKG_VERSION")
            );
            crate::view::terminal::print(version.as_bytes())?;
            Ok(())
        }
        _ => Err(usage(format!(
            "`hadoop {}` is not supported\n\n{EXAMPLE}",
            words.join(" ")
        ))),
    }
}

fn usage(message: impl Into<String>) -> RunError {
    RunError::Usage(message.into())
}

/// Refuses what would change a job's result if it were ignored.
fn unsupported(what: impl std::fmt::Display) -> RunError {
    usage(format!(
        "`{what}` is not supported, and would change the result"
    ))
}

/// The path that a `file:` URI stands for. Hadoop does not decode `%20` and its like here.
fn path_of(uri: &str) -> PathBuf {
    match uri.strip_prefix("s3a://") {
        Some(rest) => format!("s3://{rest}").into(),
        None => {
            let forms = ["file://localhost/", "file:///", "file:/"].into_iter();
            let rest = forms.filter_map(|form| uri.strip_prefix(form)).next();
            rest.filter(|rest| !rest.starts_with('/'))
                .map_or(uri.into(), |rest| Path::new("/").join(rest))
        }
    }
}

/// Likewise, where only this machine's files will do.
fn local_path_of(uri: &str) -> Result<PathBuf, RunError> {
    let path = Some(path_of(uri))
        .filter(|path| !uri.is_empty() && !path.to_string_lossy().contains("://"));
    path.ok_or_else(|| {
        usage(format!(
            "{uri:?} is neither a local path nor a file:/// URI"
        ))
    })
}
