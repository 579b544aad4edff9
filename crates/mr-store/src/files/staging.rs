//! The hidden folder beside the output where a job's files wait.
//!
//! ```text
//! .mr-staging-OUTPUT-JOB/     or a `ProcessFolder`, for a job that cannot be resumed
//!     ticket                  proves that a process sees this folder
//!     journal-on-MACHINE      a link to the folder of the job's journal
//!     attempt-N-NAME          a part
//!     new/                    becomes the output
//!     new/_SUCCESS            is there from the start, and has the access that parts must have
//!     old/                    the replaced output, where two folders cannot be exchanged
//! ```

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::LocalFiles;
use super::access::Access;
use super::folders::{make_one, parent, sync_folder};
use super::target::{EarlierOutput, stamp_of};
use crate::destination::{SUCCESS, Ticket};
use crate::error::Context;
use crate::process_folder::{REMOVED, nonce, remove_folder};
use crate::store::{Lifetime, Objects};
use crate::{Lock, ProcessFolder, Result};

pub(super) const NEW: &str = "new";
pub(super) const OLD: &str = "old";

pub(super) fn path_for_job(output: &Path, job: u64) -> PathBuf {
    parent(output).join(format!("{}{job:016x}", prefix(output)))
}

/// The output's name is hashed, since it may already be as long as a name can be.
pub(super) fn prefix(output: &Path) -> String {
    let name = output.file_name().unwrap_or_default().as_encoded_bytes();
    format!(".mr-staging-{:.8}-", blake3::hash(name).to_hex().as_str())
}

/// Makes the staging folder itself, and gives its path and the lock on it.
pub(super) fn make(output: &Path, lifetime: Lifetime) -> Result<(PathBuf, Lock)> {
    match lifetime {
        Lifetime::Job(job) => {
            let staging = path_for_job(output, job);
            make_one(&staging)?;
            Ok((staging, Lock::NONE))
        }
        Lifetime::Process => {
            let folder = ProcessFolder::make(parent(output), &prefix(output), 0o777)
                .context("make a folder in", parent(output))?;
            Ok((folder.path, folder.lock))
        }
    }
}

/// Makes all that a new staging folder holds before attempts write to it.
pub(super) fn furnish(
    output: &Path,
    staging: &Path,
    earlier: Option<&EarlierOutput>,
    parents_made: usize,
) -> Result<Ticket> {
    let new = staging.join(NEW);
    make_one(&new)?;
    if let Some(access) = Access::of(output).if_found("read", output)? {
        access
            .owned_by_this_user()
            .apply_to_folder(staging)
            .and_then(|()| access.apply_to_folder(&new))
            .context("set the access to", staging)?;
    }
    make_success(&new.join(SUCCESS), earlier)?;
    sync_folder(&new)?;
    sync_folder(parent(staging))?;
    let ticket = Ticket {
        token: nonce(),
        success: stamp_of(&new)?,
        parents_made,
    };
    LocalFiles.stage_ticket(staging, &ticket)
}

fn make_success(path: &Path, earlier: Option<&EarlierOutput>) -> Result<()> {
    let file = match File::create_new(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => File::open(path),
        created => created,
    };
    let file = file.context("create", path)?;
    // This time is finer than the kernel's tick, which makes the stamp harder to repeat.
    let _ = file.set_modified(SystemTime::now());
    if let Some(earlier) = earlier {
        // The file was made with the user's umask.
        let mut access = earlier.file_access.clone();
        access.limit_to_mode(file.metadata().context("read", path)?.mode());
        access.apply(&file);
    }
    file.sync_all().context("sync", path)
}

/// Removes what dead jobs staged for this output. A failure here must not stop the next job.
pub(super) fn sweep(output: &Path) {
    let prefix = prefix(output);
    let user = rustix::process::geteuid().as_raw();
    let names = LocalFiles.names(parent(output), &prefix, "");
    for name in names.unwrap_or_default() {
        let staging = parent(output).join(name);
        if is_being_removed(&staging)
            && fs::symlink_metadata(&staging).is_ok_and(|found| found.uid() == user)
        {
            let _ = fs::remove_dir_all(&staging);
        }
    }
    for staging in ProcessFolder::abandoned(parent(output), &prefix) {
        // What is left of a replaced output in a folder that is being removed must not come back.
        if !is_being_removed(staging.path()) {
            let _ = abandon(output, staging.path());
        }
    }
}

fn is_being_removed(staging: &Path) -> bool {
    staging.extension() == Some(REMOVED.as_ref())
}

/// Removes the staging of a job that may have stopped with the earlier output set aside.
pub(super) fn abandon(output: &Path, staging: &Path) -> Result<()> {
    if stamp_of(output)?.is_none() {
        fs::rename(staging.join(OLD), output).if_found("restore", output)?;
    }
    remove(staging)
}

pub(super) fn remove(staging: &Path) -> Result<()> {
    remove_folder(staging).context("remove", staging)
}
