//! Local output, from the first check to the last removal.

use std::fs;
use std::path::Path;

use super::writer::Writer;
use super::{Files, Stamp, parent, publish, staging, sync_folder, target};
use crate::destination::Ticket;
use crate::store::{Outputs, Sink};
use crate::{Destination, InputFile, Lock, Part, Result};

impl Outputs for Files {
    fn prepare(
        &self,
        path: &Path,
        job: u64,
        overwrite: bool,
        inputs: &[InputFile],
    ) -> Result<Destination> {
        let (folder, parents_made) = target::locate(path)?;
        staging::sweep(&folder);
        let staging = staging::path(&folder, job);
        let staged = Ticket::load(self, &staging)?;
        let replaces = match &staged {
            Some(ticket) if holds_output_of(&folder, ticket)? => None,
            _ => target::check(&folder, overwrite, inputs)?,
        };
        let ticket = match staged {
            Some(ticket) => ticket,
            None => staging::make(&folder, &staging, parents_made).inspect_err(|_| {
                let _ = staging::remove(&staging);
            })?,
        };
        Ok(Destination {
            folder,
            staging,
            ticket,
            replaces,
        })
    }

    fn tie_to_process(&self, destination: &Destination) -> Result<Lock> {
        staging::own(&destination.staging)
    }

    fn stage(&self, destination: &Destination, attempt: u64, name: &str) -> Result<Box<dyn Sink>> {
        Ok(Box::new(Writer::create(destination, attempt, name)?))
    }

    fn is_published(&self, destination: &Destination) -> Result<bool> {
        holds_output_of(&destination.folder, &destination.ticket)
    }

    fn commit(&self, destination: &Destination, winners: &[Part]) -> Result<()> {
        publish::gather(destination, winners)?;
        publish::install(destination)
    }

    fn settle(&self, destination: &Destination, _winners: &[Part]) -> Result<()> {
        sync_folder(parent(&destination.folder))?;
        // NFS cannot delete a file that a loser still has open. The next sweep will.
        let _ = staging::remove(&destination.staging);
        Ok(())
    }

    fn abort(
        &self,
        Destination {
            folder,
            staging,
            ticket,
            ..
        }: &Destination,
    ) -> Result<()> {
        staging::abandon(folder, staging)?;
        for made in folder.ancestors().skip(1).take(ticket.parents_made) {
            // This fails, as it should, if the folder has found another use.
            let _ = fs::remove_dir(made);
        }
        Ok(())
    }
}

fn holds_output_of(folder: &Path, ticket: &Ticket) -> Result<bool> {
    Ok(ticket.success.is_some() && Stamp::of(folder)? == ticket.success)
}
