//! How much of this machine a worker uses.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::RunError;

const LEAST_MEMORY: usize = 1 << 20;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Resources", about = None, long_about = None)]
pub(crate) struct Resources {
    /// Tasks that each worker runs at once [default: its share of the cores]
    #[arg(long, value_name = "N")]
    pub(crate) slots: Option<usize>,
    /// Memory for each process, such as 256M or 4G [default: its share of half the machine's]
    #[arg(long, value_name = "SIZE", value_parser = crate::cli::parse_size)]
    pub(crate) memory: Option<usize>,
    /// Where scratch files go [default: $TMPDIR, else /var/tmp]
    #[arg(long, value_name = "DIR")]
    pub(crate) dir: Option<PathBuf>,
}

impl Resources {
    /// The slots and the memory of each of `workers` that share this machine.
    pub(crate) fn share(&self, workers: usize) -> Result<(usize, usize), RunError> {
        let slots = self.slots.unwrap_or(cores().div_ceil(workers));
        let memory = self.memory.unwrap_or_else(|| memory() / 2 / workers);
        if !(1..=4096).contains(&slots) {
            return Err(RunError::Usage("`--slots` must be from 1 to 4096".into()));
        } else if memory < LEAST_MEMORY {
            return Err(RunError::Usage(format!(
                "`--memory` is {memory} bytes; give at least 1M, with its unit"
            )));
        }
        // Each slot needs buffers besides its share, so little memory means few of them.
        Ok((
            if self.slots.is_some() {
                slots
            } else {
                slots.min((memory >> 23).max(2))
            },
            memory,
        ))
    }

    pub(crate) fn dir(&self) -> PathBuf {
        // Unlike /tmp, /var/tmp is on a disk.
        let on_disk = Path::new("/var/tmp");
        let is_usable = || rustix::fs::access(on_disk, rustix::fs::Access::WRITE_OK).is_ok();
        self.dir.clone().unwrap_or_else(|| {
            match std::env::var_os("TMPDIR").filter(|dir| !dir.is_empty()) {
                Some(dir) => dir.into(),
                None if is_usable() => on_disk.into(),
                None => "/tmp".into(),
            }
        })
    }
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The machine's memory, or the tightest limit of the control groups that this process is in.
#[cfg(target_os = "linux")]
pub(crate) fn memory() -> usize {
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
pub(crate) fn memory() -> usize {
    let answer = std::process::Command::new("/usr/sbin/sysctl")
        .args(["-n", "hw.memsize"])
        .output();
    answer
        .ok()
        .and_then(|answer| String::from_utf8(answer.stdout).ok()?.trim().parse().ok())
        .unwrap_or(4 << 30)
}
