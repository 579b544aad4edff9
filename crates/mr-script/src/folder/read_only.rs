//! A way to reach folders that cannot write to them, even for root.
//!
//! A helper process mounts the folders read-only in a mount namespace of its own, and paths that start
//! with `/proc/PID/root` see its mounts. Scripts themselves run in no namespace, so they keep their user,
//! their rights and their absolute paths.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::fs::{StatVfsMountFlags, statvfs};

/// Mounts each argument read-only, says so, and lives until its input ends.
const HELPER: &str = r#"
for folder; do
    mount -n --rbind "$folder" "$folder" && mount -n -o remount,bind,ro "$folder"
done > /dev/null
echo
read -r _
"#;
/// Each mount takes a few milliseconds.
const MAX_MOUNTS: usize = 64;

pub(super) struct ReadOnlyView {
    helper: Child,
    /// The folders that it shows.
    folders: Vec<PathBuf>,
    /// Those of them, and the mounts within them, that could not be made read-only.
    writable: Vec<PathBuf>,
}

impl ReadOnlyView {
    /// A view of the folders that hold these real paths, if the system allows user namespaces.
    pub(super) fn open(paths: &[PathBuf]) -> Option<Self> {
        let folders = outermost_folders(paths);
        if folders.is_empty() {
            return None;
        }
        let mut mounts = folders.clone();
        mounts.extend(mounts_within(&folders));
        let helper = Command::new("unshare")
            .args([
                "--user",
                "--map-root-user",
                "--mount",
                "/bin/sh",
                "-c",
                HELPER,
                "mr-view",
            ])
            .args(mounts.iter().take(MAX_MOUNTS))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .ok()?;
        let mut view = Self {
            helper,
            folders,
            writable: Vec::new(),
        };
        view.helper.stdout.take()?.read_exact(&mut [0]).ok()?;
        mounts.retain(|mount| {
            let is_read_only = statvfs(view.through(mount))
                .is_ok_and(|facts| facts.f_flag.contains(StatVfsMountFlags::RDONLY));
            !is_read_only
        });
        view.writable = mounts;
        Some(view)
    }

    /// The way to a real path through the view, if all that is below it is read-only there.
    pub(super) fn path_to(&self, path: &Path) -> Option<PathBuf> {
        let is_shown = self.folders.iter().any(|folder| path.starts_with(folder));
        let meets = |mount: &PathBuf| path.starts_with(mount) || mount.starts_with(path);
        (is_shown && !self.writable.iter().any(meets)).then(|| self.through(path))
    }

    fn through(&self, path: &Path) -> PathBuf {
        let root = PathBuf::from(format!("/proc/{}/root", self.helper.id()));
        root.join(path.strip_prefix("/").unwrap_or(path))
    }
}

impl Drop for ReadOnlyView {
    fn drop(&mut self) {
        let _ = self.helper.kill();
        let _ = self.helper.wait();
    }
}

/// The fewest folders that hold all of `paths`. A mount over `/` would not be seen, so that is never one.
fn outermost_folders(paths: &[PathBuf]) -> Vec<PathBuf> {
    let parents: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
    let mut folders: Vec<PathBuf> = Vec::new();
    for parent in parents {
        let is_covered = folders.last().is_some_and(|last| parent.starts_with(last));
        if parent != Path::new("/") && !is_covered {
            folders.push(parent.to_owned());
        }
    }
    folders
}

/// The mount points below `folders`, which a read-only mount of those does not cover.
fn mounts_within(folders: &[PathBuf]) -> Vec<PathBuf> {
    let table = fs::read("/proc/self/mounts").unwrap_or_default();
    let mut mounts = Vec::new();
    for line in String::from_utf8_lossy(&table).lines() {
        let mount = line.split(' ').nth(1).unwrap_or_default();
        let mount = PathBuf::from(mount.replace(r"\040", " "));
        if folders
            .iter()
            .any(|folder| mount.starts_with(folder) && mount != *folder)
        {
            mounts.push(mount);
        }
    }
    mounts
}
