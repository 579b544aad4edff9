//! Local output, from the first check to the last removal.

use std::fs;
use std::path::Path;

use super::folders::{parent, sync_folder};
use super::writer::FileWriter;
use super::{LocalFiles, publish, staging, target};
use crate::destination::Ticket;
use crate::store::{Lifetime, Objects, OutputStore, PartSink};
use crate::{Destination, InputList, Lock, Part, Result};

impl OutputStore for LocalFiles {
    fn prepare(
        &self,
        path: &Path,
        lifetime: Lifetime,
        overwrite: bool,
        inputs: &InputList,
    ) -> Result<(Destination, Lock)> {
        let (folder, parents_made) = target::locate(path)?;
        staging::sweep(&folder);
        if let Lifetime::Job(job) = lifetime {
            let staging = staging::path_for_job(&folder, job);
            if let Some(ticket) = self.load_ticket(&staging)? {
                let mut replaces = None;
                if !holds_output_of(&folder, &ticket)? {
                    replaces = target::check(&folder, overwrite, inputs)?.map(|it| it.stamp);
                }
                let resumed = Destination {
                    folder,
                    staging,
                    ticket,
                    replaces,
                };
                return Ok((resumed, Lock::NONE));
            }
        }

        let earlier = target::check(&folder, overwrite, inputs)?;
        let (staging, lock) = staging::make(&folder, lifetime)?;
        let ticket = staging::furnish(&folder, &staging, earlier.as_ref(), parents_made);
        if ticket.is_err() {
            let _ = staging::remove(&staging);
        }
        let destination = Destination {
            folder,
            staging,
            ticket: ticket?,
            replaces: earlier.map(|earlier| earlier.stamp),
        };
        Ok((destination, lock))
    }

    fn stage(
        &self,
        destination: &Destination,
        attempt: u64,
        name: &str,
    ) -> Result<Box<dyn PartSink>> {
        Ok(Box::new(FileWriter::create(destination, attempt, name)?))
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

    fn abort(&self, destination: &Destination) -> Result<()> {
        staging::abandon(&destination.folder, &destination.staging)?;
        let parents = destination.folder.ancestors().skip(1);
        for made in parents.take(destination.ticket.parents_made) {
            // This fails, as it should, if the folder has found another use.
            let _ = fs::remove_dir(made);
        }
        Ok(())
    }
}

fn holds_output_of(folder: &Path, ticket: &Ticket) -> Result<bool> {
    Ok(ticket.success.is_some() && target::stamp_of(folder)? == ticket.success)
}
