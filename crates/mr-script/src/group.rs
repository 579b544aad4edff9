//! Process groups that never outlive the attempt or the worker that started them.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::offspring::{MARK_PREFIX, Offspring};

/// Each line of input names the group to watch, or none. The input ends when this process does,
/// however it does. The shell then kills the group, and does what [`Offspring::kill`] would have done.
/// `$1` is what the mark's name starts with.
const WATCH: &str = r#"
while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"

read_start_time() { read -r stat < "$1/stat" && set -- ${stat##*) } && start_time=${20}; }
read_start_time /proc/$$ || exit
own_start_time=$start_time
for pass in 1 2 3; do
    for process in /proc/[0-9]*; do
        read_start_time "$process" && [ "$start_time" -ge "$own_start_time" ] &&
            grep -qF "$1$$=" "$process/environ" && kill -s KILL "${process#/proc/}"
    done
done
"#;

/// A shell that kills a script's processes if this process dies. It watches one group at a time.
/// Dropping it kills the processes that left their groups.
pub(crate) struct Watchdog {
    shell: Child,
    orders: PipeWriter,
    offspring: Offspring,
}

impl Watchdog {
    pub(crate) fn start() -> io::Result<Self> {
        let (input, orders) = io::pipe()?;
        let shell = Command::new("/bin/sh")
            .args(["-c", WATCH, "mr-watchdog", MARK_PREFIX])
            .env_clear()
            .stdin(input)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // In a group of its own, it survives a signal to the worker's.
            .process_group(0)
            .spawn()?;
        Ok(Self {
            offspring: Offspring::of(Pid::from_child(&shell)),
            shell,
            orders,
        })
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.offspring.kill();
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

/// A shell for [`ProcessGroup::start`], called `name`. It holds `command` back until a first line of input
/// says that the watchdog knows of it.
pub(crate) fn gated_shell(command: &str, name: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("read -r _ || exit; {command}"), name]);
    shell
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LeaderState {
    Running,
    Succeeded,
    Failed,
}

/// A process and all that it starts. Dropping this kills them.
pub(crate) struct ProcessGroup {
    leader: Child,
    /// The way to the watchdog, until the group is killed.
    orders: Option<PipeWriter>,
    offspring: Offspring,
}

impl ProcessGroup {
    /// Starts a [`gated_shell`], and opens its gate through `stdin`.
    pub(crate) fn start(
        mut shell: Command,
        mut stdin: &PipeWriter,
        watchdog: &Watchdog,
    ) -> io::Result<Self> {
        let mut orders = watchdog.orders.try_clone()?;
        let offspring = watchdog.offspring.clone();
        let leader = shell.env(offspring.mark(), "1").process_group(0).spawn()?;
        let told = orders.write_all(format!("{}\n", leader.id()).as_bytes());
        let group = Self {
            leader,
            orders: Some(orders),
            offspring,
        };
        told?;
        // `shell` still holds the other end, so this succeeds even if the process has ended.
        stdin.write_all(b"\n")?;
        Ok(group)
    }

    /// The leader is not reaped, so that its id stays the group's.
    pub(crate) fn leader_state(&self) -> io::Result<LeaderState> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        Ok(
            match waitid(WaitId::Pid(Pid::from_child(&self.leader)), options)? {
                None => LeaderState::Running,
                Some(status) if status.exit_status() == Some(0) => LeaderState::Succeeded,
                Some(_) => LeaderState::Failed,
            },
        )
    }

    /// A measure that changes whenever one of the script's processes runs.
    pub(crate) fn processor_time(&self) -> Duration {
        self.offspring.processor_time(Pid::from_child(&self.leader))
    }

    /// Kills what is left, and tells how the leader ended.
    pub(crate) fn kill(&mut self) -> io::Result<ExitStatus> {
        if let Some(mut orders) = self.orders.take() {
            // Both fail only if there is nobody left to hear it.
            let _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
            let _ = orders.write_all(b"\n");
        }
        self.leader.wait()
    }
}

impl Drop for ProcessGroup {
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
