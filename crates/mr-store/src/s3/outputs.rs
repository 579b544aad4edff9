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

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use object_store::{Attribute, Attributes};

use super::object::{Object, wait};
use super::upload::{self, UploadWriter};
use super::{S3, objects};
use crate::destination::{SUCCESS, TICKET, Ticket, is_litter};
use crate::error::Context;
use crate::process_folder::nonce;
use crate::store::{Lifetime, Objects, OutputStore, PartSink};
use crate::{Destination, Error, InputList, Lock, Part, Result};

const CLAIM: &str = "_mr-claim";
const STAGING: &str = "_mr-staging-";
const OWNER: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("mr-job"));
const COMPLETIONS_AT_ONCE: usize = 16;

impl OutputStore for S3 {
    fn prepare(
        &self,
        path: &Path,
        lifetime: Lifetime,
        overwrite: bool,
        _inputs: &InputList,
    ) -> Result<(Destination, Lock)> {
        if overwrite {
            let reason = "object storage cannot replace a folder in one step; drop --overwrite \
                          and name a new prefix";
            return Err(refuse(path, reason));
        }
        let folder = Object::at(path)?.url();
        let id = match lifetime {
            Lifetime::Job(id) => id,
            Lifetime::Process => nonce(),
        };
        let staging = folder.join(format!("{STAGING}{id:016x}"));
        let ticket = match self.load_ticket(&staging)? {
            Some(ticket) => ticket,
            None => {
                check_vacant(&folder)?;
                let ticket = Ticket {
                    token: nonce(),
                    success: None,
                    parents_made: 0,
                };
                self.stage_ticket(&staging, &ticket)?
            }
        };
        let destination = Destination {
            folder,
            staging,
            ticket,
            replaces: None,
        };
        Ok((destination, Lock::NONE))
    }

    fn stage(
        &self,
        destination: &Destination,
        attempt: u64,
        name: &str,
    ) -> Result<Box<dyn PartSink>> {
        Ok(Box::new(UploadWriter::create(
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
        if !self.claim(&folder.join(CLAIM), token(destination).as_bytes())? {
            return Err(destination.taken());
        }
        // The claim is free again once another job has published, so look only now.
        let present = contents(folder)?;
        for name in present.keys() {
            if !is_own(destination, name)? {
                release(destination)?;
                return Err(destination.taken());
            }
        }
        let missing = winners.iter().filter(|part| !is_among(&present, part));
        let completed = complete(folder, missing);

        // A completion fails if another leader's came first, so the listing has the last word.
        let present = contents(folder)?;
        if let Some(part) = winners.iter().find(|part| !is_among(&present, part)) {
            completed?;
            return Err(Error::PartLost {
                path: folder.join(&part.name),
                len: part.len,
            });
        }
        if !objects::put_new(&folder.join(SUCCESS), &[], mark(destination))? {
            return Err(destination.taken());
        }
        Ok(())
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
            for name in contents(&destination.folder)?.keys() {
                if is_own(destination, name)? {
                    own.push(destination.folder.join(name));
                }
            }
            self.delete(&own)?;
        }
        release(destination)
    }
}

fn refuse(path: &Path, reason: &str) -> Error {
    Error::OutputRefused {
        path: path.into(),
        reason: reason.into(),
    }
}

fn check_vacant(folder: &Path) -> Result<()> {
    if !contents(folder)?.is_empty() {
        let reason = "it already holds objects; name a new prefix, or delete them";
        return Err(refuse(folder, reason));
    }
    if S3.get(&folder.join(CLAIM))?.is_some() {
        let reason = "another job is publishing there; if that job is dead, delete its _mr-claim";
        return Err(refuse(folder, reason));
    }
    Ok(())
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

/// The length of each object in the output by its name, apart from litter and jobs' bookkeeping.
fn contents(folder: &Path) -> Result<BTreeMap<String, u64>> {
    let mut lens = BTreeMap::new();
    Object::at(folder)?.for_each_descendant("", |name, object| {
        let last_step = name.rsplit('/').next().unwrap_or(name);
        if name != CLAIM && !name.starts_with(STAGING) && !is_litter(last_step) {
            lens.insert(name.into(), object.size);
        }
    })?;
    Ok(lens)
}

fn is_among(contents: &BTreeMap<String, u64>, part: &Part) -> bool {
    contents.get(&part.name) == Some(&part.len)
}

/// Tries to complete each upload. One that no longer exists is not an error here.
fn complete<'a>(folder: &Path, parts: impl Iterator<Item = &'a Part>) -> Result<()> {
    let mut requests = Vec::new();
    for part in parts {
        if let Some(upload) = &part.upload {
            requests.push(upload::complete(
                Object::at(&folder.join(&part.name))?,
                upload,
            ));
        }
    }
    let all = stream::iter(requests)
        .buffer_unordered(COMPLETIONS_AT_ONCE)
        .fold(Ok(()), |so_far, result| ready(so_far.and(result)));
    wait(all).if_found("publish", folder)?;
    Ok(())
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
    let staging = &destination.staging;
    // The ticket goes first, so that an attempt that starts after the listing below gives up.
    S3.delete(&[staging.join(TICKET)])?;
    let mut markers: Vec<PathBuf> = Vec::new();
    Object::at(staging)?.for_each_descendant("", |name, _| markers.push(staging.join(name)))?;
    let won: BTreeSet<_> = winners
        .iter()
        .map(|part| destination.staged(part.attempt, &part.name))
        .collect();
    for marker in markers.iter().filter(|&marker| !won.contains(marker)) {
        upload::abort_marked(&destination.folder, marker)?;
    }
    S3.delete(&markers)
}
