//! Examples for `--help`, and shell completions, under the name that the program was started by.

use std::ffi::OsString;
use std::path::Path;

use clap::Command;
use clap::builder::styling::Style;
use clap_complete::Shell;

use crate::app::Entry;
use crate::view::{terminal, text};
use crate::{App, RunError};

const ANY_JOB: &str = "input/ -o out";

pub(super) fn program_name(arguments: &[OsString]) -> String {
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_name());
    name.map_or("mr".into(), |name| text::line(&name.to_string_lossy()))
}

pub(super) fn for_job(command: Command, job: &Entry, program: &str) -> Command {
    if job.examples.is_empty() {
        return command;
    }
    let run = format!("{program} run {}", job.name);
    command.after_help(section(&run, &job.examples))
}

pub(super) fn for_program(command: Command, app: &App, program: &str) -> Command {
    let run = app
        .jobs
        .first()
        .map_or(format!("run JOB {ANY_JOB}"), |job| {
            format!(
                "run {} {}",
                job.name,
                job.examples
                    .first()
                    .map_or(ANY_JOB, |(_, arguments)| arguments)
            )
        });
    let join = (
        "Lend this machine to a coordinator",
        "worker --coordinator host:7000",
    );
    let overview = [
        ("Run a job on all of this machine's cores", &*run),
        (
            "Run it on the machines that join",
            &format!("{run} --listen 0.0.0.0:7000"),
        ),
        join,
    ];
    let stand = [(
        "Keep a cluster's journal in a folder",
        "coordinator --listen 0.0.0.0:7000 --state journal",
    )];
    let status = [
        (
            "List the jobs and workers",
            "status --coordinator host:7000",
        ),
        (
            "Read them in a script",
            "status --coordinator host:7000 --json | jq '.jobs[].phase'",
        ),
    ];
    let bash = format!("completions bash > ~/.local/share/bash-completion/completions/{program}");
    let examples: [(_, &[_]); _] = [
        ("run", &overview[..2]),
        ("worker", &[join]),
        ("coordinator", &stand),
        ("status", &status),
        ("completions", &[("Install them for bash", &bash)]),
    ];
    let command = command
        .name(program.to_owned())
        .after_help(section(program, &overview));
    command.mut_subcommands(
        |sub| match examples.iter().find(|(name, _)| *name == sub.get_name()) {
            Some((_, examples)) => sub.after_help(section(program, examples)),
            None => sub,
        },
    )
}

fn section(start: &str, examples: &[(impl AsRef<str>, impl AsRef<str>)]) -> String {
    let (heading, comment) = (Style::new().bold().underline(), Style::new().dimmed());
    let examples = examples.iter().map(|(purpose, arguments)| {
        format!(
            "\n  {comment}# {}{comment:#}\n  {start} {}",
            purpose.as_ref(),
            arguments.as_ref()
        )
    });
    format!(
        "{heading}Examples:{heading:#}{}",
        examples.collect::<String>()
    )
}

pub(super) fn complete(shell: Shell, mut command: Command) -> Result<(), RunError> {
    // The generator panics when a write fails, so it gets a buffer.
    let (program, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, &mut command, program, &mut script);
    terminal::print(&script)
}
