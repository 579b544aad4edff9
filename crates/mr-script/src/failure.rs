//! Whether a script that has ended failed, why, and whether a retry could help.

use std::path::Path;
use std::process::ExitStatus;

use mr_job::{Error, Fatal, Result};

use crate::folder::WorkingFolder;
use crate::format::Role;
use crate::mentions::read_start;
use crate::pipeline::{FailedStage, is_grep};

/// The name under which the shell speaks, which tells its complaints from a script's.
pub(crate) const SHELL_NAME: &str = "mr-sh";

const NOT_EXECUTABLE_STATUS: i32 = 126;
const NOT_FOUND_STATUS: i32 = 127;

const NOT_FOUND: &str = "a command was not found; check its name, its `#!` line and its execute bit, and send a script to \
                         other machines with `--file`";
const NOT_EXECUTABLE: &str =
    "a command is not executable; run `chmod +x` on it, or name its interpreter";
const NO_FILE: &str =
    "a command runs in a folder of its own; send it a file with `--file`, or use an absolute path";
const READ_ONLY: &str = "large files and folders beside you are read-only to commands; write to a new name, or use an \
                         absolute path";
const NO_MATCH: &str =
    "grep exits with 1 when it finds nothing; write `grep PATTERN || [ $? = 1 ]`";
const TO_ALLOW: &str = "if that is no failure, write that part as `{ COMMAND || true; }`";

/// All that is known of a script that has ended.
pub(crate) struct ScriptEnd<'a> {
    pub(crate) role: Role,
    pub(crate) command: &'a str,
    pub(crate) folder: &'a WorkingFolder,
    pub(crate) status: ExitStatus,
    pub(crate) failed_stage: Option<FailedStage<'a>>,
    /// The end of its standard error.
    pub(crate) stderr: &'a str,
    /// Whether only a script that could not start counts as failed.
    pub(crate) ignores_status: bool,
}

impl ScriptEnd<'_> {
    /// Fails unless the script succeeded. The error is fatal if a retry would fail alike.
    pub(crate) fn judge(&self) -> Result<()> {
        let unrunnable = self.why_unrunnable();
        let has_good_status =
            self.ignores_status || self.status.success() && self.failed_stage.is_none();
        if has_good_status && unrunnable.is_none() {
            if !self.stderr.is_empty() {
                tracing::info!("{} said: {}", self.script(), self.stderr);
            }
            return Ok(());
        }

        let mut message = self.headline();
        for line in self.stderr.lines() {
            message += &format!("\n  | {line}");
        }
        let lasting_cause = self
            .folder
            .missed_entry()
            .or_else(|| self.carriage_return())
            .or(unrunnable.map(String::from));
        if let Some(cause) = lasting_cause {
            return Err(Fatal(format!("{message}\n{cause}")).into());
        }
        if let Some(hint) = self.hint() {
            message += &format!("\n{hint}");
        }
        Err(Error::msg(message))
    }

    fn script(&self) -> String {
        let command = self.command;
        match self.role {
            Role::Mapper => format!("the mapper `{command}`"),
            Role::Combiner => format!("the combiner `{command}`"),
            // The engine puts "the reducer" before it.
            Role::Reducer => format!("`{command}`"),
        }
    }

    fn headline(&self) -> String {
        let script = self.script();
        if let Some(FailedStage { text, status }) = self.failed_stage {
            return format!("{script} failed: `{text}` exited with status {status}");
        }
        match self.status.code() {
            Some(0) => format!("part of {script} did not work"),
            Some(code) => format!("{script} exited with status {code}"),
            None => format!(
                "{script} was killed by {}",
                self.status.to_string().replace(':', "")
            ),
        }
    }

    fn why_unrunnable(&self) -> Option<&'static str> {
        let status = match &self.failed_stage {
            _ if self.ignores_status => None,
            Some(stage) => Some(stage.status),
            None => self.status.code(),
        };
        // A list has the status of its last command, so only the shell's words tell of the others.
        // Its complaints about redirections say "cannot".
        if status == Some(NOT_FOUND_STATUS) || self.shell_said("not found") {
            Some(NOT_FOUND)
        } else if status == Some(NOT_EXECUTABLE_STATUS)
            || self.shell_said("Permission denied") && !self.stderr.contains("cannot ")
        {
            Some(NOT_EXECUTABLE)
        } else {
            None
        }
    }

    /// Whether the shell made a complaint with this ending, about a program that has no fallback.
    fn shell_said(&self, ending: &str) -> bool {
        self.stderr.lines().any(|line| {
            let program = line.rsplit(": ").nth(1).unwrap_or_default();
            line.starts_with(SHELL_NAME)
                && line.ends_with(ending)
                && !has_fallback(self.command, program)
        })
    }

    fn carriage_return(&self) -> Option<String> {
        let script = programs(self.command)
            .find(|program| has_carriage_return(&self.folder.path().join(program)))?;
        Some(format!(
            "the `#!` line of {script} ends in a carriage return (\\r); run `dos2unix` on it"
        ))
    }

    fn hint(&self) -> Option<&'static str> {
        let may_be_grep = self.status.code() == Some(1)
            && programs(self.command).any(|program| is_grep(&program));
        if self.stderr.contains("Read-only file system") {
            Some(READ_ONLY)
        } else if self.stderr.contains("No such file") {
            Some(NO_FILE)
        } else if !self.stderr.is_empty() {
            None
        } else if self.failed_stage.is_some() {
            Some(TO_ALLOW)
        } else {
            may_be_grep.then_some(NO_MATCH)
        }
    }
}

/// Roughly the programs that a command runs.
fn programs(command: &str) -> impl Iterator<Item = String> {
    command
        .split(['|', '&', ';', '(', ')', '\n'])
        .filter_map(|part| {
            shlex::Shlex::new(part)
                .find(|word| word != "exec" && word != "{" && !word.contains('='))
        })
}

/// Whether `||` follows the program itself, so that the command sees its failure and handles it.
fn has_fallback(command: &str, program: &str) -> bool {
    command.match_indices("||").any(|(at, _)| {
        let before = command[..at].replace(">&", ">");
        programs(&before).last().is_some_and(|last| last == program)
    })
}

fn has_carriage_return(script: &Path) -> bool {
    const MAX_LINE_BYTES: u64 = 512;
    let start = read_start(script, MAX_LINE_BYTES);
    let first_line = start
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    first_line.starts_with(b"#!") && first_line.ends_with(b"\r")
}
