//! Output without a rename: publishing completes the winners' uploads, then writes `_SUCCESS`.
//!
//! ```text
//! _mr-staging-JOB/ticket            proves that a process sees this bucket
//! _mr-staging-JOB/attempt-N-NAME    names an upload
//! _mr-claim                         held by the one job that is publishing
//! ```
//!
//! Nothing shows before publishing, so the claim is taken only then: a job that is killed earlier
//! blocks no other. Each object of the output carries its job's token as metadata.

use std::collections::BTreeSet;
use std::future::ready;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use object_store::multipart::{MultipartStore, PartId};
use object_store::{Attribute, Attributes};

use super::client::{Object, wait};
use super::upload::{self, Writer};
use super::{S3, objects};
use crate::destination::{SUCCESS, TICKET, Ticket};
use crate::error::Context;
use crate::part::Upload;
use crate::store::{Objects, Outputs, Sink, nonce};
use crate::{Destination, Error, InputFile, Lock, Part, Result};

const CLAIM: &str = "_mr-claim";
const STAGING: &str = "_mr-staging-";
const OWNER: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("mr-job"));
const COMPLETIONS: usize = 16;

impl Outputs for S3 {
    fn prepare(
        &self,
        path: &Path,
        job: u64,
        overwrite: bool,
        _inputs: &[InputFile],
    ) -> Result<Destination> {
        let folder = Object::at(path)?.url();
        let refuse = |reason: &str| {
            Err(Error::OutputRefused {
                path: path.into(),
                reason: reason.into(),
            })
        };
        if overwrite {
            return refuse(
                "object storage cannot replace a folder in one step; drop --overwrite and name a new prefix",
            );
        }
        let staging = folder.join(format!("{STAGING}{job:016x}"));
        let ticket = match Ticket::load(self, &staging)? {
            Some(ticket) => ticket,
            None if !contents(&folder)?.is_empty() => {
                return refuse("it already holds objects; name a new prefix, or delete them");
            }
            None if self.get(&folder.join(CLAIM))?.is_some() => {
                return refuse(
                    "another job is publishing there; if that job is dead, delete its _mr-claim",
                );
            }
            None => Ticket {
                token: nonce(),
                success: None,
                parents_made: 0,
            }
            .stage(self, &staging)?,
        };
        Ok(Destination {
            folder,
            staging,
            ticket,
            replaces: None,
        })
    }

    fn tie_to_process(&self, _destination: &Destination) -> Result<Lock> {
        Ok(Lock(None))
    }

    fn stage(&self, destination: &Destination, attempt: u64, name: &str) -> Result<Box<dyn Sink>> {
        Ok(Box::new(Writer::create(
            destination,
            attempt,
            name,
            mark(destination),
        )?))
    }

    fn is_published(&self, destination: &Destination) -> Result<bool> {
        is_own(destination, SUCCESS)
    }

    fn commit(&self, destination: &Destination, winners: &[Part]) -> Result<()> {
        let folder = &destination.folder;
        let taken = || Error::OutputTaken {
            path: folder.clone(),
        };
        if !self.claim(&folder.join(CLAIM), token(destination).as_bytes())? {
            return Err(taken());
        }
        // The claim is free again once another job has published, so look only now.
        let present = contents(folder)?;
        for (name, _) in &present {
            if !is_own(destination, name)? {
                return release(destination).and(Err(taken()));
            }
        }
        let is_there =
            |found: &BTreeSet<_>, part: &Part| found.contains(&(part.name.clone(), part.len));
        let failure = complete(
            folder,
            winners.iter().filter(|part| !is_there(&present, part)),
        )?;

        // A completion fails if another leader's came first, so the listing has the last word.
        let present = contents(folder)?;
        if let Some(part) = winners.iter().find(|part| !is_there(&present, part)) {
            let lost = Error::PartLost {
                path: folder.join(&part.name),
                len: part.len,
            };
            return Err(failure.unwrap_or(lost));
        }
        match objects::put_new(&folder.join(SUCCESS), &[], mark(destination))? {
            true => Ok(()),
            false => Err(taken()),
        }
    }

    fn settle(&self, destination: &Destination, winners: &[Part]) -> Result<()> {
        // The output is complete, and a failure to tidy up must not say otherwise.
        let _ = release(destination).and(remove_staging(destination, winners));
        Ok(())
    }

    fn abort(&self, destination: &Destination) -> Result<()> {
        remove_staging(destination, &[])?;
        if holds_claim(destination)? && !self.is_published(destination)? {
            let mut own = Vec::new();
            for (name, _) in contents(&destination.folder)? {
                own.extend(is_own(destination, &name)?.then(|| destination.folder.join(name)));
            }
            self.delete(&own)?;
        }
        release(destination)
    }
}

fn token(destination: &Destination) -> String {
    format!("{:016x}", destination.ticket.token)
}

fn mark(destination: &Destination) -> Attributes {
    Attributes::from_iter([(OWNER, token(destination))])
}

fn is_own(destination: &Destination, name: &str) -> Result<bool> {
    let found = Object::at(&destination.folder.join(name))?.head()?;
    Ok(found.is_some_and(|found| found.attributes.get(&OWNER) == mark(destination).get(&OWNER)))
}

/// The names and lengths of the objects in the output, apart from jobs' bookkeeping.
fn contents(folder: &Path) -> Result<BTreeSet<(String, u64)>> {
    let objects = Object::at(folder)?
        .descendants()?
        .into_iter()
        .map(|(name, object)| (name, object.size));
    Ok(objects
        .filter(|(name, _)| name != CLAIM && !name.starts_with(STAGING))
        .collect())
}

/// Tries to complete each upload, and gives a failure that trying again may cure, if there was one.
fn complete<'a>(folder: &Path, parts: impl Iterator<Item = &'a Part>) -> Result<Option<Error>> {
    let mut requests = Vec::new();
    for Part { name, upload, .. } in parts {
        let Some(Upload { id, etags }) = upload else {
            continue;
        };
        let Object { client, key, .. } = Object::at(&folder.join(name))?;
        let chunks = etags
            .iter()
            .map(|etag| PartId {
                content_id: etag.clone(),
            })
            .collect();
        requests.push(async move { client.complete_multipart(&key, id, chunks).await.err() });
    }
    let failures = stream::iter(requests)
        .buffer_unordered(COMPLETIONS)
        .filter_map(ready);
    let last = wait(async { failures.collect::<Vec<_>>().await.pop().map_or(Ok(()), Err) });
    Ok(last.if_found("publish", folder).err())
}

fn holds_claim(destination: &Destination) -> Result<bool> {
    Ok(S3
        .get(&destination.folder.join(CLAIM))?
        .is_some_and(|holder| holder == token(destination).as_bytes()))
}

fn release(destination: &Destination) -> Result<()> {
    if holds_claim(destination)? {
        S3.delete(&[destination.folder.join(CLAIM)])
    } else {
        Ok(())
    }
}

/// Aborts every upload but the winners'.
fn remove_staging(destination: &Destination, winners: &[Part]) -> Result<()> {
    let Destination {
        folder, staging, ..
    } = destination;
    // First, so that an attempt that starts after the listing below finds no ticket and gives up.
    S3.delete(&[staging.join(TICKET)])?;
    let markers: Vec<PathBuf> = Object::at(staging)?
        .descendants()?
        .keys()
        .map(|name| staging.join(name))
        .collect();
    let won: BTreeSet<_> = winners
        .iter()
        .map(|part| destination.staged(part.attempt, &part.name))
        .collect();
    for marker in markers.iter().filter(|&marker| !won.contains(marker)) {
        upload::abort_marked(folder, marker)?;
    }
    S3.delete(&markers)
}
