//! Turns staged files into the output. Each step can be repeated, by two leaders at once too.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::LocalFiles;
use super::access::Access;
use super::folders::{make_one, sync_folder};
use super::staging::{NEW, OLD};
use super::target::{self, stamp_of};
use crate::destination::SUCCESS;
use crate::error::Context;
use crate::store::Objects;
use crate::{Destination, Error, InputList, Part, Result};

/// Moves the winners to their names in the folder that becomes the output.
pub(super) fn gather(destination: &Destination, winners: &[Part]) -> Result<()> {
    let new = destination.staging.join(NEW);
    // After an exchange, this is where the replaced output lies.
    if stamp_of(&new)?.is_none_or(|stamp| Some(stamp) == destination.replaces) {
        return Err(destination.gone());
    }
    // In this order a folder comes before those inside it.
    let subfolders: BTreeSet<_> = winners
        .iter()
        .flat_map(|part| Path::new(&part.name).ancestors().skip(1))
        .filter(|folder| !folder.as_os_str().is_empty())
        .map(|folder| new.join(folder))
        .collect();
    let access = Access::of(&new).context("read", &new)?;
    for folder in &subfolders {
        make_one(folder)?;
        access.apply_to_folder(folder).context("publish", folder)?;
    }

    for part in winners {
        let path = new.join(&part.name);
        let staged = destination.staged(part.attempt, &part.name);
        // An earlier try may have moved it already.
        fs::rename(staged, &path).if_found("publish", &path)?;
        let found = fs::metadata(&path).if_found("publish", &path)?;
        if found.is_none_or(|found| found.len() != part.len) {
            return Err(Error::PartLost {
                path: destination.folder.join(&part.name),
                len: part.len,
            });
        }
    }
    for folder in &subfolders {
        sync_folder(folder)?;
    }
    sync_folder(&new)
}

/// Puts the gathered folder in the output's place.
pub(super) fn install(destination: &Destination) -> Result<()> {
    let folder = &destination.folder;
    if is_still_to_replace(destination)? {
        // Someone may have saved a file of their own there while the job ran.
        target::check(folder, true, &InputList::default())?;
        // A second exchange would bring the old output back, so all who would replace it take
        // turns. Where there are no locks, nobody exchanges.
        let turn = wait_for_turn(folder);
        if is_still_to_replace(destination)? {
            if turn.is_ok() && exchange(destination)? {
                return Ok(());
            }
            set_aside(destination)?;
        }
    } else if let Some(litter) = target::litter_of_vacant(folder)? {
        LocalFiles.delete(&litter)?;
    }

    // A plain rename of a folder replaces an empty folder and nothing else, on NFS too.
    const OCCUPIED: [ErrorKind; 3] = [
        ErrorKind::DirectoryNotEmpty,
        ErrorKind::AlreadyExists,
        ErrorKind::NotADirectory,
    ];
    match fs::rename(destination.staging.join(NEW), folder) {
        Err(cause) if OCCUPIED.contains(&cause.kind()) => Err(destination.taken()),
        other => other.context("publish", folder),
    }
}

/// Whether the output that the job may replace is in its place.
fn is_still_to_replace(destination: &Destination) -> Result<bool> {
    Ok(destination.replaces.is_some() && stamp_of(&destination.folder)? == destination.replaces)
}

/// Locks the `_SUCCESS` of an output until the file is dropped.
fn wait_for_turn(folder: &Path) -> io::Result<File> {
    let success = folder.join(SUCCESS);
    // NFS locks only what is open for writing.
    let writable = File::options().write(true).open(&success);
    let file = writable.or_else(|_| File::open(&success))?;
    file.lock()?;
    Ok(file)
}

/// Swaps the new output with the old one, and tells whether the file system could.
fn exchange(destination: &Destination) -> Result<bool> {
    let new = destination.staging.join(NEW);
    match renameat_with(CWD, new, CWD, &destination.folder, RenameFlags::EXCHANGE) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(cause) => Err(cause.into()).context("replace", &destination.folder),
    }
}

/// Where folders cannot be exchanged, the output is absent for a moment. This can succeed only
/// once, since `old` is not empty afterwards.
pub(super) fn set_aside(destination: &Destination) -> Result<()> {
    let folder = &destination.folder;
    fs::rename(folder, destination.staging.join(OLD)).if_found("replace", folder)?;
    Ok(())
}
