//! The command line.

mod coordinator;
#[cfg(feature = "hadoop")]
mod hadoop;
mod help;
mod run;
mod status;
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::app::App;
use crate::error::RunError;
use crate::logging::{self, Audience};
use crate::node;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
/// The exit code for a command that was written wrongly.
const WRONG_USAGE: u8 = 2;

/// Runs a batch job over files, on this machine or across many, with the same answer whatever crashes.
#[derive(Parser)]
#[command(version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
    #[command(flatten)]
    verbosity: logging::Verbosity,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Run a job
    #[command(
        subcommand_required = true,
        arg_required_else_help = true,
        subcommand_value_name = "JOB",
        subcommand_help_heading = "Jobs"
    )]
    Run,
    /// Do the tasks that a coordinator assigns
    Worker(worker::WorkerArgs),
    /// Stand ready to take many jobs
    Coordinator(coordinator::CoordinatorArgs),
    /// Show a cluster's jobs and workers
    Status(status::StatusArgs),
    /// End a job on a cluster
    Cancel(status::CancelArgs),
    /// Run a Hadoop Streaming job as it is, without Hadoop
    #[cfg(feature = "hadoop")]
    Hadoop(hadoop::HadoopArgs),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

impl App {
    /// Does what the process's arguments say, and gives its exit code: 0 for success, 2 for wrong
    /// usage, 1 otherwise.
    pub fn run(self) -> ExitCode {
        ExitCode::from(self.run_with(std::env::args_os().collect()))
    }

    /// The same for these arguments, of which the first is the program's name.
    #[doc(hidden)]
    pub fn run_with(self, arguments: Vec<OsString>) -> u8 {
        self.work_if_asked();
        main(self, arguments)
    }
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

fn main(app: App, arguments: Vec<OsString>) -> u8 {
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
    let audience = match cli.command {
        CliCommand::Worker(_) | CliCommand::Coordinator(_) => Audience::ServiceLog,
        _ => Audience::Person,
    };
    logging::start(&cli.verbosity, audience);
    let result = node::block_on(async || match cli.command {
        CliCommand::Run => run::main(app, &matches, &cli.verbosity).await,
        CliCommand::Worker(args) => worker::main(app, args).await,
        CliCommand::Coordinator(args) => coordinator::main(args).await,
        CliCommand::Status(args) => status::main(args).await,
        CliCommand::Cancel(args) => status::cancel(args).await,
        #[cfg(feature = "hadoop")]
        CliCommand::Hadoop(args) => hadoop::main(app, args, &cli.verbosity).await,
        CliCommand::Completions { shell } => help::complete(shell, grammar(&app, &program)),
    });
    let Err(error) = result else {
        return SUCCESS;
    };
    logging::print_error(&error);
    match error {
        RunError::Usage(_)
        | RunError::Network(mr_protocol::Error::Transport(mr_transport::Error::BadAddress {
            ..
        })) => WRONG_USAGE,
        _ => FAILURE,
    }
}
