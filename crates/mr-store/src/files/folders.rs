//! Makes, lists and syncs local folders.

use std::fs::{self, DirEntry, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::Result;
use crate::error::Context;

/// Makes the entries of a folder durable.
pub(super) fn sync_folder(folder: &Path) -> Result<()> {
    // Some network file systems cannot sync a folder; their server makes each change durable.
    const CANNOT_SYNC: [ErrorKind; 2] = [ErrorKind::InvalidInput, ErrorKind::Unsupported];
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(cause) if CANNOT_SYNC.contains(&cause.kind()) => Ok(()),
        other => other.context("sync", folder),
    }
}

/// Makes one folder unless it exists. It makes no parent, which may have been removed on purpose.
pub(super) fn make_one(folder: &Path) -> Result<()> {
    match fs::create_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && folder.is_dir() => Ok(()),
        other => other.context("make the folder", folder),
    }
}

/// Durably makes an absolute folder and its parents, and tells how many were missing.
pub(super) fn make_all(folder: &Path) -> Result<usize> {
    if folder.is_dir() {
        return Ok(0);
    }
    let made_above = make_all(parent(folder))?;
    make_one(folder)?;
    sync_folder(parent(folder))?;
    Ok(made_above + 1)
}

/// The folder that holds an absolute path. The root holds itself.
pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// What `describe` makes of each entry of a folder, in any order. What is no folder has none.
pub(super) fn entries<T>(
    folder: &Path,
    describe: impl Fn(DirEntry) -> io::Result<T>,
) -> Result<Vec<T>> {
    let Some(entries) = fs::read_dir(folder).if_found("list", folder)? else {
        return Ok(Vec::new());
    };
    let described: io::Result<_> = entries.map(|entry| describe(entry?)).collect();
    described.context("list", folder)
}
