//! A command as a filter of lines: what is written to it comes back through a function.

use super::group::Watchdog;
use super::process::Process;
use super::workplace::Workplace;
use super::{Role, ShellCommand, failure};
use mr_job::{FileInfo, Result, anyhow};

/// How many bytes of single lines are gathered for one write.
const BLOCK: usize = 256 << 10;

/// What takes a script's output, in blocks of whole lines that each end in `\n`.
pub(super) type Drain<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

/// A command that an attempt runs, once or many times in turn. With no command, lines pass as they are.
pub(super) struct Script<'a> {
    role: Role,
    command: Option<&'a str>,
    place: &'a Workplace<'a>,
    input: Option<&'a FileInfo>,
    process: Option<Process<'a>>,
    watchdog: Option<Watchdog>,
}

impl<'a> Script<'a> {
    pub(super) fn new(
        role: Role,
        command: Option<&'a ShellCommand>,
        place: &'a Workplace<'a>,
    ) -> Self {
        let command = command.map(|command| &*command.text);
        Self {
            role,
            command,
            place,
            input: None,
            process: None,
            watchdog: None,
        }
    }

    /// Names the file that the next process reads.
    pub(super) fn set_input(&mut self, file: &'a FileInfo) {
        self.input = Some(file);
    }

    /// Starts a process, unless one is running.
    pub(super) fn start(&mut self) -> Result<()> {
        let (Some(command), None) = (self.command, &self.process) else {
            return Ok(());
        };
        let mut start = || {
            let watchdog = self.watchdog.take().map_or_else(Watchdog::start, Ok)?;
            let shell = self.place.shell(command, self.input);
            Process::start(shell, self.watchdog.insert(watchdog), self.place.context)
        };
        self.process =
            Some(start().map_err(|error| anyhow!("cannot start `sh` for `{command}`: {error}"))?);
        Ok(())
    }

    /// Gives the command whole lines. The first of them start it.
    pub(super) fn write(&mut self, lines: &[u8], drain: &mut Drain<'_>) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        self.start()?;
        let Some(process) = &mut self.process else {
            return drain(lines);
        };
        process.write(lines, drain)?;
        if process.has_failed() {
            self.finish(drain)
        } else {
            Ok(())
        }
    }

    /// Ends the command's input, and fails unless the command then succeeds.
    pub(super) fn finish(&mut self, drain: &mut Drain<'_>) -> Result<()> {
        let (Some(command), Some(process)) = (self.command, self.process.take()) else {
            return Ok(());
        };
        let (status, stderr) = process.finish(drain)?;
        failure::judge(self.role, command, &self.place.folder.path, status, &stderr)
    }
}

/// Gives a script one line at a time.
pub(super) struct Feeder<'s, 'a, D> {
    script: &'s mut Script<'a>,
    drain: D,
    block: Vec<u8>,
    /// A failure waits here for the end, since the line that met it is seldom its cause.
    result: Result<()>,
}

impl<'s, 'a, D: FnMut(&[u8]) -> Result<()>> Feeder<'s, 'a, D> {
    pub(super) fn new(script: &'s mut Script<'a>, drain: D) -> Self {
        Self {
            script,
            drain,
            block: Vec::new(),
            result: Ok(()),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, line: &[u8]) {
        self.block.extend_from_slice(line);
        self.block.push(b'\n');
        if self.block.len() >= BLOCK {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if self.result.is_ok() {
            self.result = self.script.write(&self.block, &mut self.drain);
        }
        self.block.clear();
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.flush();
        self.result?;
        self.script.finish(&mut self.drain)
    }
}
