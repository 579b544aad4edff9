//! Whether a script that has ended failed, why, and whether a retry could help.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::ExitStatus;

use super::Role;
use super::options::words;
use mr_job::{Error, Fatal, Result};

/// The name under which the shell speaks, which tells its complaints from a script's.
pub(super) const SHELL: &str = "mr-sh";

const NOT_FOUND: &str = "a command was not found; check its name, its `#!` line and its execute bit, and send a script to \
                         other machines with `--file`";
const NOT_EXECUTABLE: &str =
    "a command is not executable; run `chmod +x` on it, or name its interpreter";
const NO_FILE: &str = "on other machines a command finds only the files that `--file` sends";
const NO_MATCH: &str =
    "grep exits with 1 when it finds nothing; write `grep PATTERN || [ $? = 1 ]`";

/// `folder` is where the command ran.
pub(super) fn judge(
    role: Role,
    command: &str,
    folder: &Path,
    status: ExitStatus,
    stderr: &str,
) -> Result<()> {
    let script = match role {
        Role::Mapper => format!("the mapper `{command}`"),
        Role::Combiner => format!("the combiner `{command}`"),
        // The engine puts "the reducer" before it.
        Role::Reducer => format!("`{command}`"),
    };
    // A pipeline has the status of its last command, so only the shell's words tell of the others.
    let shell_said = |end: &str| {
        let mut complaints = stderr
            .lines()
            .filter(|line| line.starts_with(SHELL) && line.ends_with(end));
        complaints.any(|line| {
            !line
                .rsplit(": ")
                .nth(1)
                .is_some_and(|program| has_fallback(command, program))
        })
    };
    let unrunnable = match status.code() {
        Some(127) => Some(NOT_FOUND),
        Some(126) => Some(NOT_EXECUTABLE),
        _ if shell_said("not found") => Some(NOT_FOUND),
        _ if shell_said("Permission denied") && !stderr.contains("cannot ") => Some(NOT_EXECUTABLE),
        _ => None,
    };
    if status.success() && unrunnable.is_none() {
        if !stderr.is_empty() {
            tracing::info!("{script} said: {stderr}");
        }
        return Ok(());
    }
    let mut message = match status.code() {
        Some(0) => format!("part of {script} did not run"),
        Some(code) => format!("{script} exited with status {code}"),
        None => format!(
            "{script} was killed by {}",
            status.to_string().replace(':', "")
        ),
    };
    stderr
        .lines()
        .try_for_each(|line| write!(message, "\n  | {line}"))?;
    let with_carriage_return =
        programs(command).find(|program| has_carriage_return(&folder.join(program)));
    let cause = with_carriage_return
        .map(|script| {
            format!(
                "the `#!` line of {script} ends in a carriage return (\\r); run `dos2unix` on it"
            )
        })
        .or(unrunnable.map(String::from));
    if let Some(cause) = cause {
        return Err(Fatal(format!("{message}\n{cause}")).into());
    }
    let is_grep = |program: &str| program.ends_with("grep") || program == "rg";
    if status.code() == Some(1) && stderr.is_empty() && programs(command).any(is_grep) {
        write!(message, "\n{NO_MATCH}")?;
    }
    if stderr.contains("No such file") {
        write!(message, "\n{NO_FILE}")?;
    }
    Err(Error::msg(message))
}

/// Roughly the programs that a command runs.
fn programs(command: &str) -> impl Iterator<Item = &str> {
    command
        .split(['|', '&', ';', '(', '\n'])
        .filter_map(|part| {
            let is_preamble = |word: &str| word == "exec" || part.contains(&format!("{word}="));
            words(part).find(|word| !is_preamble(word) && !part.contains(&format!("={word}")))
        })
}

/// Whether `||` follows the program itself, so that the command sees its failure and handles it.
fn has_fallback(command: &str, program: &str) -> bool {
    let mut before_each = command
        .match_indices("||")
        .map(|(at, _)| command[..at].replace(">&", ">"));
    before_each.any(|before| programs(&before).last() == Some(program))
}

fn has_carriage_return(script: &Path) -> bool {
    let mut start = Vec::new();
    script.is_file()
        && File::open(script)
            .and_then(|file| file.take(512).read_to_end(&mut start))
            .is_ok()
        && start.starts_with(b"#!")
        && mr_job::lines(&start)
            .next()
            .is_some_and(|line| line.ends_with(b"\r"))
}
