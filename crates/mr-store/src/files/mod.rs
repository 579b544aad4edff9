//! The store of local and network file systems.

#[cfg(test)]
mod crash_tests;
mod inputs;
mod objects;
mod outputs;
mod publish;
mod staging;
mod target;
mod writer;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

pub(crate) use target::Stamp;

use crate::Result;
use crate::error::Context;

pub(crate) struct Files;

/// Makes the entries of a folder durable.
fn sync_folder(folder: &Path) -> Result<()> {
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some network file systems cannot sync a folder; their server makes each change durable.
        Err(cause)
            if matches!(
                cause.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        other => other.context("sync", folder),
    }
}

/// Makes one folder unless it exists. It never makes a parent, which may have been removed on purpose.
fn make_one(folder: &Path) -> Result<()> {
    match fs::create_dir(folder) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && folder.is_dir() => Ok(()),
        other => other.context("make the folder", folder),
    }
}

/// Durably makes an absolute folder and its parents, and tells how many were missing.
fn make_all(folder: &Path) -> Result<usize> {
    if folder.is_dir() {
        return Ok(0);
    }
    let above = make_all(parent(folder))?;
    make_one(folder)?;
    sync_folder(parent(folder))?;
    Ok(above + 1)
}

/// The folder that holds an absolute path. The root holds itself.
fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
