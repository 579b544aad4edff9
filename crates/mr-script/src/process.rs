//! One run of a script. A single thread serves its three pipes and never blocks on one of them, so
//! the script may read and write in any order.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use memchr::memrchr;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio};

use super::group::{Group, Watchdog};
use super::script::Drain;
use super::stderr::Stderr;
use mr_job::{Context, Fatal, Result};

/// What each pipe for lines should hold.
const PIPE: usize = 1 << 20;
/// The most that is read at once, which should stay in the processor's cache.
const READ: usize = 128 << 10;
const MAX_LINE: usize = 256 << 20;
/// How soon a cancellation is noticed while the script is silent.
const PATIENCE: Duration = Duration::from_millis(50);

pub(super) struct Process<'a> {
    context: &'a Context,
    group: Group,
    stdin: Option<PipeWriter>,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
    /// How long a fast script takes for half of a full pipe.
    nap: Duration,
    /// Output that has no line end yet, which is `held` bytes, then room for more.
    buffer: Vec<u8>,
    held: usize,
    messages: Stderr<'a>,
    /// Whether the script succeeded, once it has ended.
    outcome: Option<bool>,
}

impl<'a> Process<'a> {
    pub(super) fn start(
        mut command: Command,
        watchdog: &Watchdog,
        context: &'a Context,
    ) -> io::Result<Self> {
        let ((its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]
            .iter()
            .try_for_each(|end| ioctl_fionbio(end, true))?;
        let capacity = enlarge(&stdin).min(enlarge(&stdout));
        command
            .stdin(its_stdin)
            .stdout(its_stdout)
            .stderr(its_stderr);
        Ok(Self {
            context,
            group: Group::start(command, &stdin, watchdog)?,
            stdin: Some(stdin),
            stdout: Some(stdout),
            stderr: Some(stderr),
            nap: Duration::from_nanos(capacity as u64 / 2),
            buffer: Vec::new(),
            held: 0,
            messages: Stderr::new(context),
            outcome: None,
        })
    }

    /// Writes all of `bytes`, or as many as the script cares to read.
    pub(super) fn write(&mut self, mut bytes: &[u8], drain: &mut Drain<'_>) -> Result<()> {
        while let Some(stdin) = &mut self.stdin {
            match stdin.write(bytes) {
                Ok(written) => {
                    self.context.advance(1);
                    bytes = &bytes[written..];
                }
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return self.wait(drain),
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.poll(PATIENCE)?,
                Err(error) => return Err(error.into()),
            }
            if bytes.is_empty() {
                break;
            }
            // Scripts move a few kilobytes at a time. Waking for each would cost more than the copying.
            if !self.read(drain)? {
                std::thread::sleep(self.nap);
            }
            if self.outcome.is_some() {
                return self.wait(drain);
            }
        }
        Ok(())
    }

    pub(super) fn has_failed(&self) -> bool {
        self.outcome == Some(false)
    }

    /// Ends the script's input and waits for it. Gives its status and the end of its standard error.
    pub(super) fn finish(mut self, drain: &mut Drain<'_>) -> Result<(ExitStatus, String)> {
        self.wait(drain)?;
        let status = self.group.kill()?;
        self.read_stderr()?;
        Ok((status, self.messages.into_tail()))
    }

    /// Output may still come from a child of a script that has succeeded, so that must end too.
    fn wait(&mut self, drain: &mut Drain<'_>) -> Result<()> {
        self.stdin = None;
        let mut pause = Duration::from_micros(50);
        while self
            .outcome
            .is_none_or(|succeeded| succeeded && self.stdout.is_some())
        {
            // No pipe tells of the exit itself, which tends to come just after the output's end.
            pause = if self.stdout.is_some() {
                pause
            } else {
                PATIENCE.min(2 * pause)
            };
            self.poll(if self.stdout.is_some() {
                PATIENCE
            } else {
                pause
            })?;
            self.read(drain)?;
        }
        Ok(())
    }

    fn poll(&self, timeout: Duration) -> io::Result<()> {
        let writable = self
            .stdin
            .iter()
            .map(|pipe| PollFd::new(pipe, PollFlags::OUT));
        let readable = self
            .stdout
            .iter()
            .chain(&self.stderr)
            .map(|pipe| PollFd::new(pipe, PollFlags::IN));
        match poll(
            &mut writable.chain(readable).collect::<Vec<_>>(),
            timeout.try_into().ok().as_ref(),
        ) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Takes what the script has printed, and tells whether that was much.
    fn read(&mut self, drain: &mut Drain<'_>) -> Result<bool> {
        self.context.check()?;
        let mut total = 0;
        while total < PIPE {
            let count = self.read_stdout(drain)?;
            total += count;
            if count < READ {
                break;
            }
        }
        self.read_stderr()?;
        self.outcome = self.group.has_succeeded()?;
        Ok(total >= READ)
    }

    fn read_stdout(&mut self, drain: &mut Drain<'_>) -> Result<usize> {
        let start = self.held;
        self.buffer.resize(self.buffer.len().max(start + READ), 0);
        let mut count = read_some(
            &mut self.stdout,
            &mut self.buffer[start..start + READ],
            self.context,
        )?;
        if self.stdout.is_none() && start > 0 {
            (self.buffer[start], count) = (b'\n', 1);
        }
        self.held += count;
        if let Some(end) = memrchr(b'\n', &self.buffer[start..self.held]).map(|at| start + at + 1) {
            drain(&self.buffer[..end])?;
            self.buffer.copy_within(end..self.held, 0);
            self.held -= end;
        } else if self.held > MAX_LINE {
            return Err(Fatal(format!(
                "a script printed a line of over {} MiB",
                MAX_LINE >> 20
            ))
            .into());
        }
        Ok(count)
    }

    /// Reads at most a full pipe, since the script may never stop.
    fn read_stderr(&mut self) -> io::Result<()> {
        let mut buffer = [0; 4096];
        for _ in 0..PIPE / buffer.len() {
            match read_some(&mut self.stderr, &mut buffer, self.context)? {
                0 => break,
                count => self.messages.add(&buffer[..count]),
            }
        }
        Ok(())
    }
}

/// Reads what a pipe holds now, which counts as progress, and closes the pipe at its end.
fn read_some(
    pipe: &mut Option<PipeReader>,
    buffer: &mut [u8],
    context: &Context,
) -> io::Result<usize> {
    match pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(buffer)) {
        Ok(0) => *pipe = None,
        Ok(count) => {
            context.advance(1);
            return Ok(count);
        }
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Err(error) => return Err(error),
    }
    Ok(0)
}

/// Gives the pipe's new capacity, or 0 where the system keeps it small.
fn enlarge(_pipe: impl AsFd) -> usize {
    #[cfg(target_os = "linux")]
    if rustix::pipe::fcntl_setpipe_size(_pipe, PIPE).is_ok() {
        return PIPE;
    }
    0
}
