//! The command line.

mod coordinator;
#[cfg(feature = "hadoop")]
pub(crate) mod hadoop;
mod help;
pub(crate) mod logging;
pub(crate) mod run;
mod signals;
mod status;
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub(crate) use logging::inherited_flags;

use crate::node::{self, Child};
use crate::{App, RunError};

/// Runs a batch job over files, on this machine or across many, with the same answer whatever crashes.
#[derive(Parser)]
#[command(version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    verbosity: logging::Verbosity,
}

#[derive(Subcommand)]
enum Command {
    /// Run a job
    #[command(
        subcommand_required = true,
        arg_required_else_help = true,
        subcommand_value_name = "JOB",
        subcommand_help_heading = "Jobs"
    )]
    Run,
    /// Do the tasks that a coordinator assigns
    Worker(worker::Args),
    /// Stand ready to take many jobs
    Coordinator(coordinator::Args),
    /// Show a cluster's jobs and workers
    Status(status::Args),
    /// End a job on a cluster
    Cancel(status::CancelArgs),
    /// Run a Hadoop Streaming job as it is, without Hadoop
    #[cfg(feature = "hadoop")]
    Hadoop(hadoop::Args),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

pub(crate) fn main(app: App, arguments: Vec<OsString>) -> ExitCode {
    exit_code(app, arguments).into()
}

fn grammar(app: &App, program: &str) -> clap::Command {
    let jobs = app
        .jobs
        .iter()
        .map(|job| help::for_job(run::command(job), job, program));
    help::for_program(
        Cli::command().mut_subcommand("run", |run| run.subcommands(jobs)),
        app,
        program,
    )
}

pub(crate) fn exit_code(app: App, arguments: Vec<OsString>) -> u8 {
    let program = help::program_name(&arguments);
    let command = grammar(&app, &program);
    #[cfg(feature = "hadoop")]
    let (command, arguments) = hadoop::adapt(&app, command, arguments);
    let parsed = command
        .try_get_matches_from(arguments)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (cli, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    logging::start(
        &cli.verbosity,
        match &cli.command {
            Command::Worker(worker) => !node::is_child() || worker.guest.is_some(),
            command => matches!(command, Command::Coordinator(_)),
        },
    );
    let result = node::block_on(async {
        match cli.command {
            Command::Run => run::main(app, &matches, &cli.verbosity).await,
            Command::Worker(args) => worker::main(app, args).await,
            Command::Coordinator(args) => coordinator::main(args).await,
            Command::Status(args) => status::main(args).await,
            Command::Cancel(args) => status::cancel(args).await,
            #[cfg(feature = "hadoop")]
            Command::Hadoop(args) => hadoop::main(app, args, &cli.verbosity).await,
            Command::Completions { shell } => help::complete(shell, grammar(&app, &program)),
        }
    });
    if let Err(error) = &result {
        logging::print_error(error);
    }
    match (result, node::is_child()) {
        (Ok(()), true) => Child::DONE,
        (Err(_), true) => Child::FAILED,
        (Ok(()), false) => 0,
        (
            Err(
                RunError::Usage(_)
                | RunError::Network(mr_protocol::Error::Transport(mr_transport::Error::BadAddress {
                    ..
                })),
            ),
            false,
        ) => 2,
        (Err(_), false) => 1,
    }
}

/// A number of bytes, where K, M and G are powers of 1024 however they are spelled.
pub(crate) fn parse_size(text: &str) -> Result<usize, &'static str> {
    let size = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .ok()
        .filter(|&size| size < 1 << 46);
    size.and_then(|size| size.try_into().ok())
        .ok_or("write a size such as 512K, 256M or 1.5G")
}
