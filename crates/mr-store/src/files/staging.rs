//! The hidden folder beside the output where a job's files wait.
//!
//! ```text
//! .mr-staging-OUTPUT-JOB/
//!     ticket            proves that a process sees this folder
//!     owner             locked while a job that cannot be resumed lives; holds its host's name
//!     attempt-N-NAME    a part
//!     new/              becomes the output; holds `_SUCCESS` from the start
//!     old/              the replaced output, on file systems that cannot exchange two folders
//! ```

use std::fs::{self, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Files, Stamp, make_one, parent, sync_folder};
use crate::destination::{SUCCESS, Ticket};
use crate::error::Context;
use crate::store::{Objects, nonce};
use crate::{Error, Lock, Result};

pub(super) const NEW: &str = "new";
pub(super) const OLD: &str = "old";
const OWNER: &str = "owner";
const REMOVED: &str = "removed";

pub(super) fn path(output: &Path, job: u64) -> PathBuf {
    parent(output).join(format!("{}{job:016x}", prefix(output)))
}

/// The output's name is hashed, since it may already be as long as a name can be.
fn prefix(output: &Path) -> String {
    let name = output.file_name().unwrap_or_default().as_encoded_bytes();
    format!(".mr-staging-{:.8}-", blake3::hash(name).to_hex().as_str())
}

pub(super) fn make(output: &Path, staging: &Path, parents_made: usize) -> Result<Ticket> {
    let new = staging.join(NEW);
    for folder in [staging, &new] {
        make_one(folder)?;
        // A folder that was made private stays so. Not every file system has modes.
        if let Ok(existing) = fs::metadata(output) {
            let _ = fs::set_permissions(folder, Permissions::from_mode(existing.mode() | 0o700));
        }
    }
    let success = new.join(SUCCESS);
    match File::create_new(&success) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
        created => {
            let file = created.context("create", &success)?;
            // Finer than the kernel's tick, which makes the stamp harder to repeat.
            let _ = file.set_modified(SystemTime::now());
            file.sync_all().context("sync", &success)?;
        }
    }
    sync_folder(&new)?;
    sync_folder(parent(staging))?;
    Ticket {
        token: nonce(),
        success: Stamp::of(&new)?,
        parents_made,
    }
    .stage(&Files, staging)
}

pub(super) fn own(staging: &Path) -> Result<Lock> {
    let path = staging.join(OWNER);
    let file = File::options()
        .create(true)
        .write(true)
        .truncate(false)
        .open(&path)
        .context("create", &path)?;
    match Lock::try_new(file.try_clone().context("lock", &path)?) {
        // The name goes in only under the lock, so a sweep never takes a starting job for a dead one.
        Ok(Some(lock)) => (&file)
            .write_all(&host())
            .context("write", &path)
            .map(|()| lock),
        Ok(None) => Err(Error::Locked {
            path: staging.into(),
        }),
        // A file system without locks still runs jobs; it is just never swept.
        Err(_) => Ok(Lock(None)),
    }
}

fn host() -> Vec<u8> {
    [rustix::system::uname().nodename().to_bytes(), b"\n"].concat()
}

/// Removes what dead jobs staged for this output. A failure here must not stop the next job.
pub(super) fn sweep(output: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for name in Files
        .names(parent(output), &prefix(output), "")
        .unwrap_or_default()
    {
        let staging = parent(output).join(name);
        if !fs::symlink_metadata(&staging).is_ok_and(|found| found.is_dir() && found.uid() == user)
        {
            continue;
        }
        if staging
            .extension()
            .is_some_and(|extension| extension == REMOVED)
        {
            let _ = fs::remove_dir_all(&staging);
        } else if is_abandoned(&staging) {
            let _ = abandon(output, &staging);
        }
    }
}

/// Only this host's jobs are judged, since some network file systems do not share their locks.
fn is_abandoned(staging: &Path) -> bool {
    let owner = staging.join(OWNER);
    fs::read(&owner).is_ok_and(|name| name == host())
        && matches!(
            File::options()
                .write(true)
                .open(&owner)
                .and_then(Lock::try_new),
            Ok(Some(_))
        )
}

/// Removes the staging of a job that may have stopped with the earlier output set aside.
pub(super) fn abandon(output: &Path, staging: &Path) -> Result<()> {
    if Stamp::of(output)?.is_none() {
        fs::rename(staging.join(OLD), output).if_found("restore", output)?;
    }
    remove(staging)
}

pub(super) fn remove(staging: &Path) -> Result<()> {
    let removed = retire(staging)?;
    fs::remove_dir_all(&removed)
        .if_found("remove", &removed)
        .map(drop)
}

/// Takes the staging from late attempts and other leaders in one step, so none sees half of it.
pub(super) fn retire(staging: &Path) -> Result<PathBuf> {
    let removed = staging.with_added_extension(REMOVED);
    fs::rename(staging, &removed).if_found("remove", staging)?;
    Ok(removed)
}
