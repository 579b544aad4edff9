//! A user's end of an output that the coordinator holds on its own disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use mr_core::{Failure, JobId};
use mr_store::Destination;
use tokio::time::timeout;

use crate::client::{FIRST_CONTACT, LONGEST_SILENCE};
use crate::{Claim, Client, Error, Leader, Request, blocking};

/// A place for one job's output on the leader's disk. It lasts only as long as this value's stream,
/// so neither a user who is killed nor a change of leader leaves it behind.
pub struct HeldOutput {
    /// The id to give the job.
    pub job: JobId,
    /// The destination to give it.
    pub destination: Destination,
    client: Client,
    leader: Leader,
}

/// Why a held output was not fetched whole.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// The coordinator did not send it.
    #[error(transparent)]
    Coordinator(#[from] Error),
    /// It could not be saved here.
    #[error(transparent)]
    Disk(#[from] io::Error),
}

impl HeldOutput {
    /// Asks the leader to hold the output of a job that is yet to be submitted.
    pub async fn reserve(client: &Client, job: JobId) -> Result<Self, Error> {
        let mut leader = client.0.find_leader_within(FIRST_CONTACT).await?;
        leader.stream.sender.send(&Request::Hold(job)).await?;
        Ok(Self {
            job,
            destination: client.reply(&mut leader).await?,
            client: client.clone(),
            leader,
        })
    }

    /// Moves the files of the job, which has succeeded, to `folder`.
    pub async fn fetch(mut self, folder: &Path) -> Result<(), FetchError> {
        let claimed = self.leader.stream.sender.send(&Claim::Fetch).await;
        claimed.map_err(Error::from)?;
        let names: Vec<String> = self.client.reply(&mut self.leader).await?;
        for name in names {
            let path = folder.join(name);
            let file = blocking(move || create_with_parents(&path)).await?;
            self.receive_file(file).await?;
        }
        self.await_removal().await;
        Ok(())
    }

    /// Has the output removed, and the job ended if it still runs.
    pub async fn discard(mut self) {
        let claim = self.leader.stream.sender.send(&Claim::Discard);
        if let Ok(Ok(())) = timeout(LONGEST_SILENCE, claim).await {
            self.await_removal().await;
        }
    }

    /// A coordinator that is slow to confirm the removal still does it, so this cannot fail.
    async fn await_removal(mut self) {
        let removal = self.client.reply::<()>(&mut self.leader);
        let _ = timeout(LONGEST_SILENCE, removal).await;
    }

    async fn receive_file(&mut self, mut file: File) -> Result<(), FetchError> {
        let leader = self.leader.id;
        let receiver = &mut self.leader.stream.receiver;
        loop {
            let chunk = receiver.recv_bytes();
            let chunk = self.client.unless_replaced(leader, chunk).await?;
            if chunk.is_empty() {
                break;
            }
            file = blocking(move || file.write_all(&chunk).map(|()| file)).await?;
        }
        let verdict = receiver.recv::<Result<(), Failure>>();
        let verdict = self.client.unless_replaced(leader, verdict).await?;
        Ok(verdict.map_err(|failure| Error::Refused(failure.message))?)
    }
}

fn create_with_parents(path: &Path) -> io::Result<File> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    File::create(path)
}
