//! How much of this machine a worker uses.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::{Deserialize, Serialize};

use crate::error::RunError;
use crate::size::parse_size;

const LEAST_MEMORY: usize = 1 << 20;
const MAX_SLOTS: usize = 4096;

#[derive(Args, Clone, Debug, Default, Serialize, Deserialize)]
#[command(next_help_heading = "Resources", about = None, long_about = None)]
pub(crate) struct Resources {
    /// Tasks that each worker runs at once [default: its share of the cores]
    #[arg(long, value_name = "N")]
    pub(crate) slots: Option<usize>,
    /// Memory for each process, such as 256M or 4G [default: its share of half the machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub(crate) memory: Option<usize>,
    /// Where scratch files go [default: $TMPDIR, else /var/tmp]
    #[arg(long, value_name = "DIR")]
    pub(crate) dir: Option<PathBuf>,
}

/// What one worker gets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Allotment {
    pub(crate) slots: usize,
    pub(crate) memory: usize,
}

impl Resources {
    /// Refuses what the user has given, if no machine could take it.
    pub(crate) fn check(&self) -> Result<(), RunError> {
        check_limits(self.slots.unwrap_or(1), self.memory.unwrap_or(LEAST_MEMORY))
    }

    /// What each of `workers` that share this machine gets.
    pub(crate) fn allot(&self, workers: usize) -> Result<Allotment, RunError> {
        let slots = self.slots.unwrap_or(cores().div_ceil(workers));
        let memory = self.memory.unwrap_or_else(|| memory() / 2 / workers);
        check_limits(slots, memory)?;
        let most = mr_worker::most_slots(memory);
        if self.slots.is_some() && slots > most {
            tracing::warn!("using {most} slots and not {slots}, to stay within `--memory`");
        }
        Ok(Allotment {
            slots: slots.min(most),
            memory,
        })
    }

    pub(crate) fn dir(&self) -> PathBuf {
        if let Some(dir) = &self.dir {
            return dir.clone();
        }
        if let Some(dir) = std::env::var_os("TMPDIR").filter(|dir| !dir.is_empty()) {
            return dir.into();
        }
        // Unlike /tmp, /var/tmp is on a disk.
        let on_disk = Path::new("/var/tmp");
        let is_usable = rustix::fs::access(on_disk, rustix::fs::Access::WRITE_OK).is_ok();
        if is_usable {
            on_disk.into()
        } else {
            "/tmp".into()
        }
    }
}

fn check_limits(slots: usize, memory: usize) -> Result<(), RunError> {
    if !(1..=MAX_SLOTS).contains(&slots) {
        return Err(RunError::Usage(format!(
            "`--slots` must be from 1 to {MAX_SLOTS}"
        )));
    }
    if memory < LEAST_MEMORY {
        return Err(RunError::Usage(format!(
            "`--memory` is {memory} bytes; give at least 1M, with its unit"
        )));
    }
    Ok(())
}

pub(crate) fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().into_owned()
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The machine's memory, or the tightest limit of the control groups that this process is in.
#[cfg(target_os = "linux")]
fn memory() -> usize {
    let info = rustix::system::sysinfo();
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().flat_map(|line| {
        let (group, root, file) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (group, "/sys/fs/cgroup", "memory.max"),
            [_, "memory", group] => (group, "/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return Vec::new(),
        };
        let limit = |group: &Path| {
            std::fs::read_to_string(format!("{root}{}/{file}", group.display()))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Path::new(group).ancestors().filter_map(limit).collect()
    });
    limits.fold(info.totalram as usize * info.mem_unit as usize, usize::min)
}

#[cfg(not(target_os = "linux"))]
fn memory() -> usize {
    let answer = std::process::Command::new("/usr/sbin/sysctl")
        .args(["-n", "hw.memsize"])
        .output();
    answer
        .ok()
        .and_then(|answer| String::from_utf8(answer.stdout).ok()?.trim().parse().ok())
        .unwrap_or(4 << 30)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_share_of_memory_under_a_megabyte_is_refused() {
        let workers = memory() / LEAST_MEMORY;
        let refusal = Resources::default().allot(workers).unwrap_err();
        assert!(refusal.to_string().contains("at least 1M"), "{refusal}");

        let allotment = Resources::default().allot(workers / 2).unwrap();
        assert!(allotment.memory >= LEAST_MEMORY);
    }
}
