//! Turns staged files into the output. Each step can be repeated, by two leaders at once too.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::staging::{NEW, OLD};
use super::{Stamp, make_one, sync_folder, target};
use crate::destination::SUCCESS;
use crate::error::Context;
use crate::{Destination, Error, Part, Result};

/// Moves the winners to their names in the folder that becomes the output.
pub(super) fn gather(destination: &Destination, winners: &[Part]) -> Result<()> {
    let new = destination.staging.join(NEW);
    // After an exchange, this is where the replaced output lies.
    if Stamp::of(&new)?.is_none_or(|stamp| Some(stamp) == destination.replaces) {
        return Err(destination.gone());
    }
    // In this order a folder comes before those inside it.
    let above = winners
        .iter()
        .flat_map(|part| Path::new(&part.name).ancestors().skip(1));
    let folders: BTreeSet<_> = above.map(|folder| new.join(folder)).collect();
    folders
        .iter()
        .filter(|&folder| *folder != new)
        .try_for_each(|folder| make_one(folder))?;

    for part in winners {
        let path = new.join(&part.name);
        fs::rename(destination.staged(part.attempt, &part.name), &path)
            .if_found("publish", &path)?;
        if fs::metadata(&path)
            .if_found("publish", &path)?
            .is_none_or(|found| found.len() != part.len)
        {
            return Err(Error::PartLost {
                path: destination.folder.join(&part.name),
                len: part.len,
            });
        }
    }
    folders.iter().try_for_each(|folder| sync_folder(folder))
}

/// Puts the gathered folder in the output's place.
pub(super) fn install(destination: &Destination) -> Result<()> {
    let Destination {
        folder, staging, ..
    } = destination;
    if exchange(destination)? {
        return Ok(());
    }
    // A plain rename of a folder replaces an empty folder and nothing else, on NFS too.
    let taken = [
        ErrorKind::DirectoryNotEmpty,
        ErrorKind::AlreadyExists,
        ErrorKind::NotADirectory,
    ];
    match fs::rename(staging.join(NEW), folder) {
        Err(cause) if taken.contains(&cause.kind()) => Err(Error::OutputTaken {
            path: folder.clone(),
        }),
        other => other.context("publish", folder),
    }
}

/// Swaps the new output with the one that it may replace. False means that a rename is still due.
fn exchange(destination: &Destination) -> Result<bool> {
    let Destination {
        folder,
        staging,
        replaces,
        ..
    } = destination;
    if replaces.is_none() || Stamp::of(folder)? != *replaces {
        return Ok(false);
    }
    // Someone may have saved a file of their own there while the job ran.
    target::check(folder, true, &[])?;

    // A second exchange would bring the old output back, so all who would replace it take turns.
    // NFS locks only what is open for writing.
    let success = folder.join(SUCCESS);
    let turn = File::options()
        .write(true)
        .open(&success)
        .or_else(|_| File::open(&success));
    let turn = turn.and_then(|file| file.lock().map(|()| file));
    if Stamp::of(folder)? != *replaces {
        return Ok(false);
    }
    if turn.is_ok() {
        match renameat_with(CWD, staging.join(NEW), CWD, folder, RenameFlags::EXCHANGE) {
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
            other => {
                return other
                    .map(|()| true)
                    .map_err(Into::into)
                    .context("replace", folder);
            }
        }
    }
    set_aside(destination).map(|()| false)
}

/// Where folders cannot be exchanged, the output is absent for a moment. This can succeed only
/// once, since `old` is not empty afterwards.
pub(super) fn set_aside(
    Destination {
        folder, staging, ..
    }: &Destination,
) -> Result<()> {
    fs::rename(folder, staging.join(OLD))
        .if_found("replace", folder)
        .map(drop)
}
