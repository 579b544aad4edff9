//! Finds all that a script has started, even outside its process group, as under `setsid` or `timeout`.
//!
//! Such a process is known by a variable that it inherits. This needs Linux's `/proc`; on other systems
//! nothing is found.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use memchr::memmem;
use rustix::process::{Pid, Signal, kill_process};

/// What the name of the variable starts with. Each script has its own name, so that the scripts of a
/// job that a script runs inherit both.
pub(crate) const MARK_PREFIX: &str = "MR_SCRIPT_";

/// The processes that are marked as belonging to one watchdog.
#[derive(Clone)]
pub(crate) struct Offspring {
    watchdog: Pid,
    /// When the watchdog started. No older process is looked into.
    start_time: u64,
}

impl Offspring {
    pub(crate) fn of(watchdog: Pid) -> Self {
        Self {
            watchdog,
            start_time: Stat::of(watchdog).map_or(u64::MAX, |stat| stat.start_time),
        }
    }

    /// The name of the variable.
    pub(crate) fn mark(&self) -> String {
        format!("{MARK_PREFIX}{}", self.watchdog.as_raw_nonzero())
    }

    /// The marked processes, and those of `group`, which may have cleared their environment.
    fn find(&self, group: Option<Pid>) -> Vec<Pid> {
        let mark = format!("{}=", self.mark());
        let is_marked = |pid: Pid| {
            fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero()))
                .is_ok_and(|variables| memmem::find(&variables, mark.as_bytes()).is_some())
        };
        let belongs = |pid: Pid| {
            Stat::of(pid).is_some_and(|stat| {
                let is_in_group = group.is_some() && stat.group == group;
                stat.start_time >= self.start_time && (is_in_group || is_marked(pid))
            })
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .filter(|&pid| belongs(pid))
            .collect()
    }

    /// Kills them all. One may start another before it dies, so the search is repeated.
    pub(crate) fn kill(&self) {
        let mut killed = HashSet::new();
        loop {
            let mut found = self.find(None);
            found.retain(|&pid| killed.insert(pid));
            if found.is_empty() {
                return;
            }
            for pid in found {
                // This fails only if the process has ended, or is another user's by now.
                let _ = kill_process(pid, Signal::KILL);
            }
        }
    }

    /// The processor time of those that are alive. It changes whenever one of them runs.
    pub(crate) fn processor_time(&self, group: Pid) -> Duration {
        self.find(Some(group))
            .into_iter()
            .filter_map(processor_time)
            .sum()
    }
}

/// What `/proc/PID/stat` says of a process.
struct Stat {
    group: Option<Pid>,
    start_time: u64,
}

impl Stat {
    fn of(pid: Pid) -> Option<Self> {
        // These are the fields' numbers in the manual.
        const AFTER_NAME: usize = 3;
        const GROUP: usize = 5;
        const START_TIME: usize = 22;

        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
        // The name is in parentheses, and may hold any byte.
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let field = |number: usize| after_name.split_whitespace().nth(number - AFTER_NAME);
        Some(Self {
            // A process that is being removed has the group -1.
            group: Pid::from_raw(field(GROUP)?.parse::<i32>().ok()?.max(0)),
            start_time: field(START_TIME)?.parse().ok()?,
        })
    }
}

/// `/proc` counts in hundredths of a second, which a script that mostly waits takes long to use.
#[cfg(target_os = "linux")]
fn processor_time(pid: Pid) -> Option<Duration> {
    let pid = nix::unistd::Pid::from_raw(pid.as_raw_nonzero().get());
    let clock = nix::time::clock_getcpuclockid(pid).ok()?;
    clock.now().ok().map(Duration::from)
}

#[cfg(not(target_os = "linux"))]
fn processor_time(_: Pid) -> Option<Duration> {
    None
}
