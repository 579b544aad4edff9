//! Submitting, watching and cancelling jobs.

use std::time::Duration;

use bytes::Bytes;
use mr_core::{JobId, JobStatus, Status};
use serde::de::DeserializeOwned;
use tokio::time::sleep;

use crate::{Cluster, Error, Leader, Request, Submission, Update};

/// Long enough for a standby to take over.
const PATIENCE: Duration = Duration::from_secs(10);
/// A leader that has heard of a job may be away for this long.
const OUTAGE: Duration = Duration::from_secs(300);
/// A leader that sends no update for this long may have been replaced.
const SILENCE: Duration = Duration::from_secs(3);

/// A user's end of a cluster. It follows the leader.
#[derive(Clone)]
pub struct Client(pub Cluster);

impl Client {
    /// The scheduler's snapshot.
    pub async fn status(&self) -> Result<Status, Error> {
        self.ask(&Request::Status, &[], PATIENCE).await
    }

    /// Ends a job, and returns once that is durable.
    pub async fn cancel(&self, job: JobId) -> Result<(), Error> {
        self.ask(&Request::Cancel(job), &[], PATIENCE).await
    }

    /// Starts a job, and returns once that is durable. Submitting it again does no harm.
    pub async fn submit(&self, job: &Submission) -> Result<(), Error> {
        self.ask(
            &Request::Submit {
                plan: job.plan.clone(),
                blobs: job.blobs.len(),
            },
            &job.blobs,
            OUTAGE,
        )
        .await
    }

    /// Waits for a job to end, and calls `progress` a few times a second until then.
    pub async fn watch(
        &self,
        job: JobId,
        mut progress: impl FnMut(&Update),
    ) -> Result<JobStatus, Error> {
        loop {
            let mut leader = self.0.find_leader_within(OUTAGE).await?;
            let mut heard = send(&mut leader, &Request::Watch(job), &[]).await.map(Some);
            while let Ok(Some(())) = heard {
                heard = match self.reply::<Update>(&mut leader).await {
                    Ok(Some(update)) if update.job.outcome.is_some() => return Ok(update.job),
                    update => update.map(|update| update.map(|update| progress(&update))),
                };
            }
            heard.or_else(passing)?;
        }
    }

    /// Every request can be repeated, so one that a leader's end cuts short goes to the next.
    async fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        blobs: &[Bytes],
        outage: Duration,
    ) -> Result<T, Error> {
        for patience in [PATIENCE, outage, outage] {
            let mut leader = self.0.find_leader_within(patience).await?;
            let answer = async {
                send(&mut leader, request, blobs).await?;
                self.reply(&mut leader).await
            };
            if let Some(answer) = answer.await.or_else(passing)? {
                return Ok(answer);
            }
        }
        Err(Error::NoLeader {
            addresses: self.0.addresses.join(","),
        })
    }

    /// The leader's next reply, or nothing if it falls silent and another leads.
    async fn reply<T: DeserializeOwned>(&self, leader: &mut Leader) -> Result<Option<T>, Error> {
        let successor = async {
            sleep(SILENCE).await;
            self.0.find_leader(Some(leader.id)).await
        };
        tokio::select! {
            biased;
            reply = leader.stream.receiver.recv::<Result<T, String>>() => reply?.map(Some).map_err(Error::Refused),
            successor = successor => successor.map(|_| None),
        }
    }
}

async fn send(leader: &mut Leader, request: &Request, blobs: &[Bytes]) -> Result<(), Error> {
    leader.stream.sender.send(request).await?;
    for blob in blobs {
        leader.stream.sender.send_bytes(blob.clone()).await?;
    }
    Ok(())
}

fn passing<T>(error: Error) -> Result<Option<T>, Error> {
    if error.is_passing() {
        Ok(None)
    } else {
        Err(error)
    }
}
