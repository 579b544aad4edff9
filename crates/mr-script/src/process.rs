//! One run of a script. A single thread serves its three pipes and never blocks on one of them, so
//! the script may read and write in any order.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use memchr::memrchr;
use mr_job::{Context, Fatal, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};

use crate::format::Role;
use crate::group::{LeaderState, ProcessGroup, Watchdog};
use crate::stderr::Stderr;

/// What each pipe for lines should hold.
const PIPE_BYTES: usize = 1 << 20;
/// The most that is read at once, which should stay in the processor's cache.
const READ_BYTES: usize = 128 << 10;
const MAX_LINE_BYTES: usize = 256 << 20;
/// How soon a cancellation is noticed while the script is silent.
const MAX_POLL: Duration = Duration::from_millis(50);
/// How soon the script's exit is first looked for, once its output has ended.
const FIRST_EXIT_POLL: Duration = Duration::from_micros(100);
/// How often a silent script's processor time is looked at. The shortest `--task-timeout` is a second.
const ACTIVITY_INTERVAL: Duration = Duration::from_millis(250);

/// What takes a script's output, in blocks of whole lines that each end in `\n`.
pub(crate) type Drain<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

pub(crate) struct ScriptProcess<'a> {
    context: &'a Context,
    role: Role,
    group: ProcessGroup,
    state: LeaderState,
    stdin: Option<PipeWriter>,
    /// The script's end of its input, which tells how much it has not read even after `stdin` is closed.
    unread: PipeReader,
    unread_bytes: u64,
    /// What has been written since `unread_bytes` was measured.
    added_bytes: u64,
    /// What the script read last. That may only wait in its own buffer, until it comes back for more.
    held_by_script: u64,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
    /// How long a fast script takes for half of a full pipe.
    nap: Duration,
    exit_poll: Duration,
    /// Output that has no line end yet, which is `held_bytes` long, and then room for more.
    buffer: Vec<u8>,
    held_bytes: usize,
    messages: Stderr<'a>,
    /// When the script was last seen to work, or its processor time was last looked at.
    last_checked: Instant,
    processor_time: Duration,
}

impl<'a> ScriptProcess<'a> {
    pub(crate) fn start(
        role: Role,
        mut command: Command,
        watchdog: &Watchdog,
        context: &'a Context,
    ) -> io::Result<Self> {
        let (unread, stdin) = io::pipe()?;
        let (stdout, its_stdout) = io::pipe()?;
        let (stderr, its_stderr) = io::pipe()?;
        for end in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            ioctl_fionbio(end, true)?;
        }
        let capacity = enlarge(&stdin).min(enlarge(&stdout));
        command
            .stdin(unread.try_clone()?)
            .stdout(its_stdout)
            .stderr(its_stderr);
        Ok(Self {
            context,
            role,
            group: ProcessGroup::start(command, &stdin, watchdog)?,
            state: LeaderState::Running,
            stdin: Some(stdin),
            unread,
            unread_bytes: 0,
            added_bytes: 0,
            held_by_script: 0,
            stdout: Some(stdout),
            stderr: Some(stderr),
            // A fast script takes about a nanosecond for a byte.
            nap: Duration::from_nanos(capacity as u64 / 2),
            exit_poll: FIRST_EXIT_POLL,
            buffer: Vec::new(),
            held_bytes: 0,
            messages: Stderr::new(context),
            last_checked: Instant::now(),
            processor_time: Duration::ZERO,
        })
    }

    /// Writes all of `bytes`, or as many as the script cares to read.
    pub(crate) fn write(&mut self, mut bytes: &[u8], drain: &mut Drain<'_>) -> Result<()> {
        while let Some(stdin) = &mut self.stdin {
            match stdin.write(bytes) {
                Ok(written) => {
                    bytes = &bytes[written..];
                    self.added_bytes += written as u64;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.poll()?,
                Err(error) => return Err(error.into()),
            }
            self.watch_activity()?;
            if bytes.is_empty() {
                break;
            }
            // Scripts move a few kilobytes at a time. Waking for each would cost more than the copying.
            if self.read(drain)? < READ_BYTES {
                std::thread::sleep(self.nap);
            }
            if self.state != LeaderState::Running {
                return self.wait(drain);
            }
        }
        Ok(())
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.state == LeaderState::Failed
    }

    /// Ends the script's input and waits for it. Gives its status and the end of its standard error.
    pub(crate) fn finish(mut self, drain: &mut Drain<'_>) -> Result<(ExitStatus, String)> {
        self.wait(drain)?;
        // Under Hadoop, even the output of a script that failed may be wanted.
        self.read(drain)?;
        let status = self.group.kill()?;
        if self.held_bytes > 0 {
            self.buffer[self.held_bytes] = b'\n';
            drain(&self.buffer[..=self.held_bytes])?;
        }
        self.read_stderr()?;
        self.set_backlog(0);
        Ok((status, self.messages.into_tail()))
    }

    /// Output may still come from a child of a script that has succeeded, so that must end too.
    fn wait(&mut self, drain: &mut Drain<'_>) -> Result<()> {
        self.stdin = None;
        while self.state == LeaderState::Running
            || self.state == LeaderState::Succeeded && self.stdout.is_some()
        {
            self.poll()?;
            self.read(drain)?;
            self.watch_activity()?;
        }
        Ok(())
    }

    /// Waits a little while for one of the pipes.
    fn poll(&mut self) -> io::Result<()> {
        let mut timeout = MAX_POLL;
        if self.stdout.is_none() {
            // No pipe tells of the exit itself, which tends to come just after the output's end.
            timeout = self.exit_poll;
            self.exit_poll = MAX_POLL.min(2 * self.exit_poll);
        }
        let writable = self
            .stdin
            .iter()
            .map(|pipe| PollFd::new(pipe, PollFlags::OUT));
        let readable = self
            .stdout
            .iter()
            .chain(&self.stderr)
            .map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut pipes: Vec<_> = writable.chain(readable).collect();
        match poll(&mut pipes, timeout.try_into().ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Tells the engine how much input still waits for the script's work, and that the script is
    /// alive if it has read some or has used the processor.
    fn watch_activity(&mut self) -> io::Result<()> {
        let unread_bytes = ioctl_fionread(&self.unread)?;
        let added_bytes = std::mem::take(&mut self.added_bytes);
        let taken_bytes = (self.unread_bytes + added_bytes).saturating_sub(unread_bytes);
        if taken_bytes > 0 {
            self.held_by_script = taken_bytes;
        }
        if taken_bytes > 0 || added_bytes > 0 {
            self.unread_bytes = unread_bytes;
            self.set_backlog(unread_bytes + self.held_by_script);
            self.note_activity();
        } else if self.last_checked.elapsed() >= ACTIVITY_INTERVAL {
            let processor_time = self.group.processor_time();
            if processor_time != self.processor_time {
                self.context.tick();
            }
            self.processor_time = processor_time;
            self.last_checked = Instant::now();
        }
        Ok(())
    }

    fn note_activity(&mut self) {
        self.context.tick();
        self.last_checked = Instant::now();
    }

    /// Progress is measured in a map's input, and only the mapper's pipe holds that.
    fn set_backlog(&self, bytes: u64) {
        if self.role == Role::Mapper {
            self.context.set_backlog(bytes);
        }
    }

    /// Takes what the script has printed, and gives the number of bytes on its standard output.
    fn read(&mut self, drain: &mut Drain<'_>) -> Result<usize> {
        self.context.check()?;
        let mut total = 0;
        while total < PIPE_BYTES {
            let count = self.read_stdout(drain)?;
            total += count;
            if count < READ_BYTES {
                break;
            }
        }
        self.read_stderr()?;
        self.state = self.group.leader_state()?;
        Ok(total)
    }

    fn read_stdout(&mut self, drain: &mut Drain<'_>) -> Result<usize> {
        let start = self.held_bytes;
        self.buffer
            .resize(self.buffer.len().max(start + READ_BYTES), 0);
        let count = read_some(
            &mut self.stdout,
            &mut self.buffer[start..start + READ_BYTES],
        )?;
        if count > 0 {
            self.note_activity();
        }
        self.held_bytes += count;
        if let Some(at) = memrchr(b'\n', &self.buffer[start..self.held_bytes]) {
            let end = start + at + 1;
            drain(&self.buffer[..end])?;
            self.buffer.copy_within(end..self.held_bytes, 0);
            self.held_bytes -= end;
        } else if self.held_bytes > MAX_LINE_BYTES {
            let message = format!(
                "a script printed a line of over {} MiB",
                MAX_LINE_BYTES >> 20
            );
            return Err(Fatal(message).into());
        }
        Ok(count)
    }

    /// Reads at most a full pipe, since the script may never stop.
    fn read_stderr(&mut self) -> io::Result<()> {
        let mut buffer = [0; 4096];
        for _ in 0..PIPE_BYTES / buffer.len() {
            let count = read_some(&mut self.stderr, &mut buffer)?;
            if count == 0 {
                break;
            }
            self.messages.add(&buffer[..count]);
            self.note_activity();
        }
        Ok(())
    }
}

/// Reads what a pipe holds now, and closes the pipe at its end.
fn read_some(pipe: &mut Option<PipeReader>, buffer: &mut [u8]) -> io::Result<usize> {
    let Some(reader) = pipe else {
        return Ok(0);
    };
    match reader.read(buffer) {
        Ok(0) => {
            *pipe = None;
            Ok(0)
        }
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
        result => result,
    }
}

/// Gives the pipe's new capacity, or 0 where the system keeps it small.
fn enlarge(_pipe: impl AsFd) -> usize {
    #[cfg(target_os = "linux")]
    if rustix::pipe::fcntl_setpipe_size(_pipe, PIPE_BYTES).is_ok() {
        return PIPE_BYTES;
    }
    0
}

#[cfg(test)]
mod tests {
    use mr_job::engine::AttemptControl;

    use super::*;
    use crate::group::gated_shell;

    /// The progress of a mapper of 1,000 bytes, after each line that it prints. Before each, it
    /// waits for a line from the named pipe `$0`.
    fn progress_at_each_line(script: &str, lines: usize) -> Vec<u64> {
        let folder = tempfile::tempdir().unwrap();
        let gate = folder.path().join("gate");
        assert!(
            Command::new("mkfifo")
                .arg(&gate)
                .status()
                .unwrap()
                .success()
        );
        let context = Context::default();
        let watchdog = Watchdog::start().unwrap();
        let shell = gated_shell(script, gate.to_str().unwrap());
        let mut process = ScriptProcess::start(Role::Mapper, shell, &watchdog, &context).unwrap();
        let input = "123456789
"
        .repeat(100);
        process.write(input.as_bytes(), &mut |_| Ok(())).unwrap();
        context.advance(input.len() as u64);

        let mut progress = Vec::new();
        for _ in 0..lines {
            std::fs::write(
                &gate, "
",
            )
            .unwrap();
            while process.read(&mut |_| Ok(())).unwrap() == 0 {
                process.poll().unwrap();
            }
            process.watch_activity().unwrap();
            progress.push(context.progress());
        }
        progress
    }

    #[test]
    fn input_that_waits_in_the_pipe_is_no_progress() {
        let script = r#"exec 3<> "$0"; while read -r go <&3; do read -r line; echo; done"#;
        assert_eq!(progress_at_each_line(script, 3), [0, 10, 20]);
    }

    #[test]
    fn input_that_waits_in_the_scripts_buffer_is_no_progress() {
        let script = r#"read -r go < "$0"; head -c 1000 > /dev/null; echo; exec sleep 600"#;
        assert_eq!(progress_at_each_line(script, 1), [0]);
    }
}
