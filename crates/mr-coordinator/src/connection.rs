//! Serves one stream: a worker's control messages, or requests one after another.

use std::sync::Arc;
use std::time::Duration;

use mr_core::{JobId, JobPlan};
use mr_protocol::{Error, JobSpec, Join, Request, ToWorker};
use mr_transport::Stream;
use tokio::sync::{mpsc, oneshot};

use crate::driver::Command;
use crate::job::Job;
use crate::roster::Link;
use crate::{blocking, relay};

const UPDATES: Duration = Duration::from_millis(200);

pub(crate) struct Connection {
    pub(crate) stream: Stream,
    pub(crate) driver: mpsc::Sender<Command>,
    pub(crate) serial: u64,
}

impl Connection {
    /// `leader` is the id that this coordinator answers greetings with.
    pub(crate) async fn serve(mut self, leader: u64) {
        if let Err(error) = self.answer(leader).await
            && !error.is_passing()
        {
            tracing::warn!("{error}");
        }
    }

    async fn answer(&mut self, leader: u64) -> Result<(), Error> {
        mr_protocol::answer(&mut self.stream, leader).await?;
        loop {
            match self.stream.receiver.recv().await? {
                Request::Join(join) => return self.work(join).await,
                Request::Submit { plan, blobs } => self.submit(plan, blobs).await?,
                Request::Watch(job) => return self.watch(job).await,
                Request::Status => {
                    let status = self.ask(Command::Status).await?;
                    self.stream.sender.send(&Ok::<_, String>(status)).await?;
                }
                Request::Cancel(job) => {
                    let cancelled = self.ask(|reply| Command::Cancel(job, reply)).await?;
                    self.stream.sender.send(&cancelled).await?;
                }
                Request::Blob(job, blob) => {
                    let job = self.job(job).await?;
                    relay::blob(&mut self.stream, job, blob).await?;
                }
                Request::Read {
                    job,
                    file,
                    start,
                    end,
                } => {
                    let job = self.job(job).await?;
                    relay::read(&mut self.stream, job, file, start..end).await?;
                }
                Request::Write { job, attempt, name } => {
                    let job = self.job(job).await?;
                    relay::write(&mut self.stream, job, attempt, name).await?;
                }
            }
        }
    }

    async fn ask<T>(
        &mut self,
        command: impl FnOnce(oneshot::Sender<T>) -> Command,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let _ = self.driver.send(command(reply)).await;
        answer.await.map_err(|_| {
            mr_transport::Error::Closed {
                peer: "the scheduler".into(),
            }
            .into()
        })
    }

    async fn job(&mut self, job: JobId) -> Result<Option<Arc<Job>>, Error> {
        self.ask(|reply| Command::Job(job, reply)).await
    }

    async fn submit(&mut self, plan: JobPlan, count: usize) -> Result<(), Error> {
        let mut blobs = Vec::new();
        for _ in 0..count {
            blobs.push(self.stream.receiver.recv_bytes().await?);
        }
        let spec = JobSpec::decode(&plan)
            .ok_or_else(|| Error::Refused("a job's description is malformed".into()))?;
        let job = blocking(|| {
            let job = Job::new(spec, blobs);
            job.check().map(|()| job)
        });
        let job = job.await;
        let accepted = self
            .ask(|reply| Command::Submit(Box::new(plan), job, reply))
            .await?;
        Ok(self.stream.sender.send(&accepted).await?)
    }

    async fn watch(&mut self, job: JobId) -> Result<(), Error> {
        loop {
            let (update, ended) = self.ask(|reply| Command::Watch(job, reply)).await?;
            self.stream.sender.send(&update).await?;
            let Some(mut ended) = ended else {
                return Ok(self.stream.sender.close().await?);
            };
            // The driver closes the channel when the job ends.
            let _ = tokio::time::timeout(UPDATES, ended.changed()).await;
        }
    }

    async fn work(&mut self, join: Join) -> Result<(), Error> {
        let Self {
            stream: Stream {
                sender, receiver, ..
            },
            driver,
            serial,
        } = self;
        let (worker, serial, (outbox, mut orders)) =
            (join.worker, *serial, mpsc::unbounded_channel());
        let link = Link {
            serial,
            address: join.address,
            guest: join.guest,
            outbox,
            answers: Default::default(),
        };
        let _ = driver.send(Command::Join(worker, link, join.outputs)).await;
        let listen = async {
            loop {
                let _ = driver
                    .send(Command::Heard(worker, serial, Some(receiver.recv().await?)))
                    .await;
            }
        };
        let speak = async {
            while let Some(order) = orders.recv().await {
                sender.feed(&order).await?;
                if let ToWorker::Exit = order {
                    return sender.close().await;
                } else if orders.is_empty() {
                    sender.flush().await?;
                }
            }
            Ok(())
        };
        let ended = tokio::select! { ended = listen => ended, ended = speak => ended };
        let _ = driver.send(Command::Heard(worker, serial, None)).await;
        Ok(ended?)
    }
}
