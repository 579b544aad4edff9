//! Examples for `--help`, and shell completions, under the name that the program was started by.

use std::ffi::OsString;
use std::path::Path;

use clap::Command;
use clap::builder::styling::Style;
use clap_complete::Shell;
use mr_view::{terminal, text};

use crate::app::{App, Example, NamedJob};
use crate::error::RunError;

const ANY_JOB: &str = "input/ -o out";

pub(super) fn program_name(arguments: &[OsString]) -> String {
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_name());
    name.map_or("mr".into(), |name| text::line(&name.to_string_lossy()))
}

pub(super) fn for_job(command: Command, job: &NamedJob, program: &str) -> Command {
    if job.examples.is_empty() {
        return command;
    }
    let run = format!("{program} run {}", job.name);
    command.after_help(section(&run, &job.examples))
}

pub(super) fn for_program(command: Command, app: &App, program: &str) -> Command {
    let run = match app.jobs.first() {
        Some(job) => {
            let arguments = job
                .examples
                .first()
                .map_or(ANY_JOB, |example| &example.arguments);
            format!("run {} {arguments}", job.name)
        }
        None => format!("run JOB {ANY_JOB}"),
    };
    let overview = [
        examples_of("run", &run, program),
        examples_of("worker", &run, program),
    ]
    .concat();
    let command = command
        .name(program.to_owned())
        .after_help(section(program, &overview));
    command.mut_subcommands(|subcommand| {
        let examples = examples_of(subcommand.get_name(), &run, program);
        if examples.is_empty() {
            return subcommand;
        }
        subcommand.after_help(section(program, &examples))
    })
}

/// `run` is the arguments that run one of the program's jobs.
fn examples_of(subcommand: &str, run: &str, program: &str) -> Vec<Example> {
    match subcommand {
        "run" => vec![
            Example::new("Run a job on all of this machine's cores", run),
            Example::new(
                "Run it on the machines that join",
                &format!("{run} --listen 0.0.0.0:7000"),
            ),
        ],
        "worker" => vec![Example::new(
            "Lend this machine to a coordinator",
            "worker --coordinator host:7000",
        )],
        "coordinator" => vec![Example::new(
            "Keep a cluster's journal in a folder",
            "coordinator --listen 0.0.0.0:7000 --state journal",
        )],
        "status" => vec![
            Example::new(
                "List the jobs and workers",
                "status --coordinator host:7000",
            ),
            Example::new(
                "Read them in a script",
                "status --coordinator host:7000 --json | jq '.jobs[].phase'",
            ),
        ],
        "completions" => vec![Example::new(
            "Install them for bash",
            &format!("completions bash > ~/.local/share/bash-completion/completions/{program}"),
        )],
        _ => Vec::new(),
    }
}

fn section(start: &str, examples: &[Example]) -> String {
    let heading = Style::new().bold().underline();
    let comment = Style::new().dimmed();
    let mut text = format!("{heading}Examples:{heading:#}");
    for Example { purpose, arguments } in examples {
        text += &format!("\n  {comment}# {purpose}{comment:#}\n  {start} {arguments}");
    }
    text
}

pub(super) fn complete(shell: Shell, mut command: Command) -> Result<(), RunError> {
    let program = command.get_name().to_owned();
    // The generator panics when a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, program, &mut script);
    Ok(terminal::print(&script)?)
}
