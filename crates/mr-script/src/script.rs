//! A command as a filter of lines: what is written to it comes back through a function.

use std::{fs, io};

use mr_job::{FileInfo, Result, anyhow};

use crate::failure::ScriptEnd;
use crate::format::Role;
use crate::group::Watchdog;
use crate::options::ShellCommand;
use crate::pipeline::Pipelines;
use crate::process::{Drain, ScriptProcess};
use crate::workplace::Workplace;

/// How many bytes of single lines are gathered for one write.
pub(crate) const GATHERED_BYTES: usize = 256 << 10;

/// A command that an attempt runs, once or many times in turn. With no command, lines pass as they are.
pub(crate) struct Script<'a> {
    role: Role,
    command: Option<&'a str>,
    pipelines: Pipelines<'a>,
    place: &'a Workplace<'a>,
    input: Option<&'a FileInfo>,
    process: Option<ScriptProcess<'a>>,
    watchdog: Option<Watchdog>,
}

impl<'a> Script<'a> {
    pub(crate) fn new(
        role: Role,
        command: Option<&'a ShellCommand>,
        place: &'a Workplace<'a>,
    ) -> Self {
        let command = command.map(|command| command.text.as_str());
        Self {
            role,
            command,
            pipelines: Pipelines::find(command.unwrap_or_default()),
            place,
            input: None,
            process: None,
            watchdog: None,
        }
    }

    /// Names the file that the next process reads.
    pub(crate) fn set_input(&mut self, file: &'a FileInfo) {
        self.input = Some(file);
    }

    /// Starts a process, unless one is running.
    pub(crate) fn start(&mut self) -> Result<()> {
        if let Some(command) = self.command
            && self.process.is_none()
        {
            let process = self
                .spawn()
                .map_err(|error| anyhow!("cannot start `sh` for `{command}`: {error}"))?;
            self.process = Some(process);
        }
        Ok(())
    }

    fn spawn(&mut self) -> io::Result<ScriptProcess<'a>> {
        let watchdog = match &mut self.watchdog {
            Some(watchdog) => watchdog,
            None => self.watchdog.insert(Watchdog::start()?),
        };
        let log = self.place.folder.pipeline_log(self.role);
        if !self.pipelines.is_empty() {
            fs::write(&log, "")?;
        }
        let shell = self
            .place
            .shell(&self.pipelines.with_logging(&log), self.input);
        ScriptProcess::start(self.role, shell, watchdog, self.place.context)
    }

    /// Gives the command whole lines. The first of them start it.
    pub(crate) fn write(&mut self, lines: &[u8], drain: &mut Drain<'_>) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        self.start()?;
        let Some(process) = &mut self.process else {
            return drain(lines);
        };
        process.write(lines, drain)?;
        if process.has_failed() && !self.place.ignores_exit_status {
            self.finish(drain)?;
        }
        Ok(())
    }

    /// Ends the command's input, and fails unless the command then succeeds.
    pub(crate) fn finish(&mut self, drain: &mut Drain<'_>) -> Result<()> {
        let (Some(command), Some(process)) = (self.command, self.process.take()) else {
            return Ok(());
        };
        let (status, stderr) = process.finish(drain)?;
        let mut failed_stage = None;
        if !self.pipelines.is_empty() {
            let log = fs::read_to_string(self.place.folder.pipeline_log(self.role))?;
            failed_stage = self.pipelines.first_failure(&log, stderr.is_empty());
        }
        let ending = ScriptEnd {
            role: self.role,
            command,
            folder: self.place.folder,
            status,
            failed_stage,
            stderr: &stderr,
            ignores_status: self.place.ignores_exit_status,
        };
        ending.judge()
    }
}

/// Gives a script one line at a time.
pub(crate) struct Feeder<'s, 'a, D> {
    script: &'s mut Script<'a>,
    drain: D,
    block: Vec<u8>,
    /// A failure waits here for the end. Otherwise the engine would name the key that met it, which
    /// is seldom its cause.
    result: Result<()>,
}

impl<'s, 'a, D: FnMut(&[u8]) -> Result<()>> Feeder<'s, 'a, D> {
    pub(crate) fn new(script: &'s mut Script<'a>, drain: D) -> Self {
        Self {
            script,
            drain,
            block: Vec::new(),
            result: Ok(()),
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, line: &[u8]) {
        self.block.extend_from_slice(line);
        self.block.push(b'\n');
        if self.block.len() >= GATHERED_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if self.result.is_ok() {
            self.result = self.script.write(&self.block, &mut self.drain);
        }
        self.block.clear();
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.flush();
        self.result?;
        self.script.finish(&mut self.drain)
    }
}
