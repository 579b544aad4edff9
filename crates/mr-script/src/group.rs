//! Process groups that never outlive the attempt or the worker that started them.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// Each line names the group to watch, or none. The input ends when this process does, however it does.
const WATCH: &str =
    r#"while read -r line; do group=$line; done; [ -z "$group" ] || kill -s KILL -- "-$group""#;

/// A shell that kills a group if this process dies. It watches one group at a time.
pub(super) struct Watchdog {
    shell: Child,
    orders: PipeWriter,
}

impl Watchdog {
    pub(super) fn start() -> io::Result<Self> {
        let (input, orders) = io::pipe()?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", WATCH])
            .env_clear()
            .stdin(input)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // In a group of its own, it survives a signal to the worker's.
        Ok(Self {
            shell: shell.process_group(0).spawn()?,
            orders,
        })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

/// A shell for [`Group::start`], called `name`. It holds `command` back until a first line of input
/// says that the watchdog knows of it.
pub(super) fn gated_shell(command: &str, name: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("read -r _ || exit; {command}"), name]);
    shell
}

/// A process and all that it starts. Dropping this kills them.
pub(super) struct Group {
    leader: Child,
    /// The way to the watchdog, until the group is killed.
    orders: Option<PipeWriter>,
}

impl Group {
    /// Starts a [`gated_shell`], and opens its gate through `stdin`.
    pub(super) fn start(
        mut shell: Command,
        mut stdin: &PipeWriter,
        watchdog: &Watchdog,
    ) -> io::Result<Self> {
        let mut orders = watchdog.orders.try_clone()?;
        let leader = shell.process_group(0).spawn()?;
        let told = orders.write_all(format!("{}\n", leader.id()).as_bytes());
        let group = Self {
            leader,
            orders: Some(orders),
        };
        // `shell` still holds the other end, so this succeeds even if the process has ended.
        told.and_then(|()| stdin.write_all(b"\n")).map(|()| group)
    }

    /// Whether the leader succeeded, once it has ended. It is not reaped, so its id stays the group's.
    pub(super) fn has_succeeded(&self) -> io::Result<Option<bool>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.leader)), options)?;
        Ok(status.map(|status| status.exit_status() == Some(0)))
    }

    /// Kills what is left, and tells how the leader ended.
    pub(super) fn kill(&mut self) -> io::Result<ExitStatus> {
        if let Some(mut orders) = self.orders.take() {
            // Both fail only if there is nobody left to hear it.
            let _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
            let _ = orders.write_all(b"\n");
        }
        self.leader.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_whose_gate_never_opens_does_not_run() {
        let output = gated_shell("echo ran", "sh")
            .stdin(Stdio::null())
            .output()
            .unwrap();
        assert!(!output.status.success() && output.stdout.is_empty());
    }
}
