//! Submitting, watching and cancelling jobs.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::select_ok;
use mr_core::{JobId, JobStatus, Status};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use crate::{Cluster, Error, Leader, Request, Submission, Update, greet};

/// How long a user waits for a first sign of a leader, which is enough for one to restart.
pub(crate) const FIRST_CONTACT: Duration = Duration::from_secs(10);
/// A leader that has heard of a job may be away for this long.
const LONGEST_OUTAGE: Duration = Duration::from_secs(300);
/// A leader that does not reply for this long may have been replaced.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(3);
/// How many leaders in a row a request may be cut short by.
const TRIES: u32 = 3;

/// A user's end of a cluster. It follows the leader.
#[derive(Clone)]
pub struct Client(pub Cluster);

impl Client {
    /// Fails unless a coordinator leads, or soon does.
    pub async fn check_leader(&self) -> Result<(), Error> {
        self.0.find_leader_within(FIRST_CONTACT).await.map(drop)
    }

    /// The scheduler's snapshot.
    pub async fn status(&self) -> Result<Status, Error> {
        self.ask(&Request::Status, &[], FIRST_CONTACT).await
    }

    /// The snapshot, if a coordinator leads just now. It waits for no election.
    pub async fn current_status(&self) -> Option<Status> {
        let greetings = self.0.addresses.iter().map(|address| {
            Box::pin(async move { greet(&mut self.0.transport.connect(address).await?).await })
        });
        let any_greeting = select_ok(greetings);
        let status = async {
            any_greeting.await.ok()?;
            self.status().await.ok()
        };
        timeout(LONGEST_SILENCE, status).await.ok()?
    }

    /// Ends a job, and returns once that is durable.
    pub async fn cancel(&self, job: JobId) -> Result<(), Error> {
        self.ask(&Request::Cancel(job), &[], FIRST_CONTACT).await
    }

    /// Starts a job, and returns once that is durable. Submitting it again does no harm.
    pub async fn submit(&self, job: &Submission) -> Result<(), Error> {
        let mut plan = job.plan.clone();
        let mut payloads = vec![std::mem::take(&mut plan.spec)];
        payloads.extend_from_slice(&job.blobs);
        let request = Request::Submit {
            plan,
            blobs: job.blobs.len(),
        };
        self.ask(&request, &payloads, LONGEST_OUTAGE).await
    }

    /// Waits for a job to end, and calls `progress` a few times a second until then.
    pub async fn watch(
        &self,
        job: JobId,
        mut progress: impl FnMut(&Update),
    ) -> Result<JobStatus, Error> {
        loop {
            let mut leader = self.0.find_leader_within(LONGEST_OUTAGE).await?;
            match self.watch_with(&mut leader, job, &mut progress).await {
                Err(error) if error.is_transient() => {}
                ended => return ended,
            }
        }
    }

    async fn watch_with(
        &self,
        leader: &mut Leader,
        job: JobId,
        mut progress: impl FnMut(&Update),
    ) -> Result<JobStatus, Error> {
        send(leader, &Request::Watch(job), &[]).await?;
        loop {
            let update: Update = self.reply(leader).await?;
            if update.job.outcome.is_some() {
                return Ok(update.job);
            }
            progress(&update);
        }
    }

    /// Every request can be repeated, so one that a leader's end cuts short goes to the next.
    async fn ask<T: DeserializeOwned>(
        &self,
        request: &Request,
        payloads: &[Bytes],
        outage: Duration,
    ) -> Result<T, Error> {
        let mut time_limit = FIRST_CONTACT;
        for _ in 0..TRIES {
            let mut leader = self.0.find_leader_within(time_limit).await?;
            let answer = async {
                send(&mut leader, request, payloads).await?;
                self.reply(&mut leader).await
            };
            match answer.await {
                Err(error) if error.is_transient() => time_limit = outage,
                answer => return answer,
            }
        }
        let addresses = self.0.addresses.join(",");
        Err(Error::NoLeader { addresses })
    }

    /// The leader's next reply, unless it falls silent and another leads.
    pub(crate) async fn reply<T: DeserializeOwned>(&self, leader: &mut Leader) -> Result<T, Error> {
        let reply = leader.stream.receiver.recv::<Result<T, String>>();
        let reply = self.unless_replaced(leader.id, reply).await?;
        reply.map_err(Error::Refused)
    }

    /// Waits for something from the leader with this id, unless it falls silent and another leads.
    pub(crate) async fn unless_replaced<T>(
        &self,
        leader: u64,
        receive: impl Future<Output = mr_transport::Result<T>>,
    ) -> Result<T, Error> {
        let successor = async {
            sleep(LONGEST_SILENCE).await;
            self.0.find_leader(Some(leader)).await
        };
        tokio::select! {
            biased;
            received = receive => Ok(received?),
            successor = successor => Err(Error::Replaced { successor: successor?.address }),
        }
    }
}

async fn send(leader: &mut Leader, request: &Request, payloads: &[Bytes]) -> Result<(), Error> {
    leader.stream.sender.send(request).await?;
    for payload in payloads {
        leader.stream.sender.send_bytes(payload.clone()).await?;
    }
    Ok(())
}
