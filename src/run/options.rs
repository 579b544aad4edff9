//! The options that every job has. The command line parses them, and `Run` has a method for each.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mr_data::formats::{Compression, Reading, Splitting, Writing};
use mr_transport::Transport;

use crate::error::RunError;
use crate::node::{Network, Resources};
use crate::size::parse_size;

const MAX_WORKERS: usize = 1000;

#[derive(Args, Clone, Default)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub(crate) struct Options {
    /// Files, folders, quoted patterns, s3:// URLs, or - for standard input
    #[arg(value_name = "INPUT")]
    pub(crate) inputs: Vec<PathBuf>,
    /// The output folder, or - for standard output
    #[arg(short, long, value_name = "DIR", required = true)]
    pub(crate) output: Option<PathBuf>,

    /// An input that the job can tell from the others by its tag
    #[arg(long = "input", value_name = "TAG=PATH", value_parser = parse_tagged, help_heading = "Input")]
    pub(crate) tagged: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub(crate) reading: Reading,
    /// A script, file or folder that each worker gets a copy of
    #[arg(long = "file", value_name = "PATH", help_heading = "Input")]
    pub(crate) files: Vec<PathBuf>,
    /// Input for each map task [default: up to 128M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Input")]
    pub(crate) split_size: Option<usize>,
    /// Lines for each map task, for when each line takes long
    #[arg(long, value_name = "N", conflicts_with_all = ["split_size", "whole_files"], help_heading = "Input")]
    pub(crate) split_lines: Option<u64>,
    /// How the input is cut if no option says.
    #[arg(skip)]
    pub(crate) splitting: Splitting,
    /// One map task for each file: none is split or packed
    #[arg(long, conflicts_with = "split_size", help_heading = "Input")]
    pub(crate) whole_files: bool,

    /// The number of output files; 0 skips sorting and grouping [default: by the input's size]
    #[arg(long, value_name = "N", help_heading = "Output")]
    pub(crate) reducers: Option<u32>,
    /// Replace an earlier job's output, once the new one is complete
    #[arg(long, help_heading = "Output")]
    pub(crate) overwrite: bool,
    #[command(flatten)]
    pub(crate) writing: Writing,
    /// Compress the output files
    #[arg(long, value_name = "FORMAT", value_parser = compressions(), help_heading = "Output")]
    pub(crate) compress: Option<Compression>,

    /// Run in N child processes, which share the cores and are restarted if they die
    #[arg(long, value_name = "N", help_heading = "Where it runs")]
    pub(crate) workers: Option<usize>,
    /// Run on these machines, through ssh: names with commas between them, or a file of names
    #[arg(long, value_name = "HOSTS|FILE", help_heading = "Where it runs")]
    pub(crate) hosts: Vec<String>,
    /// Coordinate this one job at HOST:PORT, for workers that are started elsewhere
    #[arg(long, value_name = "ADDR", help_heading = "Where it runs")]
    pub(crate) listen: Option<String>,
    /// Submit to a standing cluster: HOST:PORT, or several with commas between them
    #[arg(
        long,
        value_name = "ADDR",
        value_delimiter = ',',
        help_heading = "Where it runs"
    )]
    pub(crate) coordinator: Vec<String>,
    /// How processes talk to each other
    #[arg(long, value_enum, default_value_t, help_heading = "Where it runs")]
    pub(crate) transport: Network,
    /// What takes the place of that, if a program has given a transport of its own.
    #[arg(skip)]
    pub(crate) transport_of_caller: Option<Arc<dyn Transport>>,

    /// Keep a journal here, so that the same command resumes a job that was stopped, was killed or failed
    #[arg(long, value_name = "DIR", help_heading = "Faults")]
    pub(crate) state: Option<PathBuf>,
    /// Discard the unfinished job in --state, with its finished tasks
    #[arg(long, requires = "state", help_heading = "Faults")]
    pub(crate) start_over: bool,
    /// Keep the finished tasks in --state though the job's code has changed
    #[arg(
        long,
        requires = "state",
        conflicts_with = "start_over",
        help_heading = "Faults"
    )]
    pub(crate) keep_finished: bool,
    /// Tries for each task before the job fails [default: 4]
    #[arg(long, value_name = "N", help_heading = "Faults")]
    pub(crate) max_attempts: Option<u32>,
    /// Start no second attempt beside a slow one
    #[arg(long, help_heading = "Faults")]
    pub(crate) no_backups: bool,
    /// Fail an attempt that makes no progress for this long, such as 90s [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, help_heading = "Faults")]
    pub(crate) task_timeout: Option<Duration>,

    #[command(flatten)]
    pub(crate) resources: Resources,

    #[arg(skip)]
    pub(crate) output_names: OutputNames,
    /// Whether this process leaves once the job is submitted.
    #[arg(skip)]
    pub(crate) is_detached: bool,
    /// Whether the program takes the output's records. The output is then `-`, and is not printed.
    #[arg(skip)]
    pub(crate) is_collected: bool,
    /// The Python that runs the job's code, if one does.
    #[arg(skip)]
    pub(crate) python: Option<mr_protocol::Python>,
}

/// What output files are called.
#[derive(Clone, Copy)]
pub(crate) struct OutputNames {
    /// What comes before a file's number.
    pub(crate) prefix: &'static str,
    pub(crate) least_digits: usize,
}

impl Default for OutputNames {
    fn default() -> Self {
        Self {
            prefix: "mr-out-",
            least_digits: 1,
        }
    }
}

impl Options {
    pub(crate) fn check(&self) -> Result<(), RunError> {
        let refuse = |rule: &str| Err(RunError::Usage(rule.into()));
        if self.output.is_none() {
            return refuse("name the output");
        }
        if self
            .workers
            .is_some_and(|count| !(1..=MAX_WORKERS).contains(&count))
        {
            return refuse(&format!("`--workers` must be from 1 to {MAX_WORKERS}"));
        }
        if self.max_attempts == Some(0) {
            return refuse("`--max-attempts` must be at least 1");
        }
        if self.split_size == Some(0) {
            return refuse("`--split-size` must be at least 1");
        }
        if self.split_lines == Some(0) {
            return refuse("`--split-lines` must be at least 1");
        }
        if self.task_timeout.is_some_and(|time| time.as_secs() == 0) {
            return refuse("`--task-timeout` must be at least 1s");
        }

        if self.compress == Some(Compression::Zstd) && !cfg!(feature = "codecs") {
            return refuse("this program was built without mr's feature `codecs`; use gzip");
        }
        self.resources.check()?;

        let has_hosts = !self.hosts.is_empty();
        let coordinates_here =
            self.workers.is_some() || has_hosts || self.listen.is_some() || self.state.is_some();
        if self.is_on_cluster() && coordinates_here {
            return refuse(
                "a cluster has its own workers and state, so `--coordinator` takes no \
                 `--workers`, `--hosts`, `--listen` or `--state`",
            );
        }
        if has_hosts && self.transport_of_caller.is_some() {
            return refuse("hosts cannot be given a transport of your own; use `listen`, or none");
        }
        let dir = self.resources.dir.as_deref();
        if has_hosts && dir.is_some_and(|dir| dir.to_str().is_none()) {
            return refuse("with `--hosts`, the path of `--dir` must be UTF-8");
        }
        let sizes_workers = self.resources.slots.is_some() || self.resources.memory.is_some();
        if sizes_workers && !self.has_local_workers() && !has_hosts {
            return refuse(
                "no task of this job runs here; give `--slots` and `--memory` to each `mr worker`",
            );
        }
        if self.is_to_stdout() && (self.state.is_some() || self.is_detached) {
            return refuse(
                "`-o -` goes with neither `--state` nor `--detach`; name an output folder",
            );
        }
        Ok(())
    }

    /// Whether every task runs on this machine.
    pub(crate) fn is_local(&self) -> bool {
        self.hosts.is_empty() && self.listen.is_none() && !self.is_on_cluster()
    }

    pub(crate) fn is_on_cluster(&self) -> bool {
        !self.coordinator.is_empty()
    }

    /// The output, which [`check`](Self::check) demands.
    pub(crate) fn output(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new(""))
    }

    pub(crate) fn has_local_workers(&self) -> bool {
        self.is_local() || self.workers.is_some()
    }

    pub(crate) fn is_to_stdout(&self) -> bool {
        self.output
            .as_ref()
            .is_some_and(|output| output.as_os_str() == "-")
    }
}

fn compressions() -> impl TypedValueParser<Value = Compression> {
    PossibleValuesParser::new(["gzip", "zstd"]).map(|name| {
        if name == "gzip" {
            Compression::Gzip
        } else {
            Compression::Zstd
        }
    })
}

fn parse_tagged(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=')
        .map(|(tag, path)| (tag.into(), path.into()))
        .ok_or("write TAG=PATH, as in users=users.csv")
}
