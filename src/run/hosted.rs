//! A run for a program that lives in an interpreter, which keeps its own signals.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use mr_protocol::Python;
use mr_view::Allowed;
use mr_worker::TemporaryFolder;
use tokio::time::timeout;

use super::builder::Run;
use super::checkpoint::make_folder;
use super::options::Options;
use super::started::FinishedRun;
use super::summary::Summary;
use crate::app::{INTERPRETER, Interpreter};
use crate::error::RunError;
use crate::logging::{self, Audience, Verbosity};
use crate::node;

/// How often a run asks whether it is interrupted.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The options of `mr run`. The output `-` is collected, and not printed.
pub struct HostedOptions(Options);

/// A run that has succeeded.
pub struct Attended(FinishedRun);

impl Interpreter {
    /// Makes this the way in which this process starts child workers.
    pub fn install(self) {
        let _ = INTERPRETER.set(self);
    }
}

impl HostedOptions {
    /// Reads them as the command line does.
    pub fn parse(arguments: Vec<OsString>) -> Result<Self, RunError> {
        let parsed = Options::augment_args(Command::new("mr"))
            .no_binary_name(true)
            .mut_arg("output", |output| output.required(false))
            .try_get_matches_from(arguments)
            .and_then(|matches| Options::from_arg_matches(&matches));
        let mut options = parsed.map_err(|error| {
            // The rest of the message is about the command line.
            let message = error.to_string();
            let fault = message.split("\n\n").next().unwrap_or_default();
            RunError::Usage(fault.trim_start_matches("error: ").into())
        })?;
        options.is_collected = options.is_to_stdout();
        Ok(Self(options))
    }

    /// Makes the folder that [`Run::checkpoint`] would make with these options.
    pub fn checkpoint_folder(&self) -> Result<TemporaryFolder, RunError> {
        make_folder(&self.0)
    }
}

impl Run {
    /// Runs a Python job, and calls `is_interrupted` on this thread while it waits. The first time
    /// that says so, the job is stopped. The second time, it is no longer waited for.
    #[doc(hidden)]
    pub fn attend(
        mut self,
        options: HostedOptions,
        python: Python,
        shows_progress: bool,
        mut is_interrupted: impl FnMut() -> bool + Send,
    ) -> Result<Attended, RunError> {
        self.options = Options {
            python: Some(python),
            ..options.0
        };
        logging::start(&Verbosity::default(), Audience::Person);
        let display = Allowed {
            graph: shows_progress,
            lines: shows_progress,
        };
        let mut running = self.spawn(display)?;
        node::block_on(async || {
            let mut is_stopping = false;
            loop {
                if let Ok(ended) = timeout(POLL_INTERVAL, &mut running).await {
                    return ended.map(Attended);
                }
                if !is_interrupted() {
                    continue;
                }
                if is_stopping {
                    return Err(RunError::Cancelled);
                }
                is_stopping = true;
                running.stop();
            }
        })
    }
}

impl Attended {
    /// What the job came to.
    pub fn summary(&self) -> &Summary {
        &self.0.summary
    }

    /// The folder that holds the output. That of `-` goes when this is dropped.
    pub fn folder(&self) -> &Path {
        self.0.spool.output().unwrap_or(&self.0.summary.output)
    }
}
