//! Serves one stream: a worker's messages, or requests one after another.

use std::sync::Arc;
use std::time::Duration;

use mr_core::{Event, JobId, JobPlan, Rejection};
use mr_protocol::{Claim, Error, JobSpec, OrderCodec, Request, blocking};
use mr_transport::{Sender, Stream};
use tokio::sync::{mpsc, oneshot};

use crate::command::{Acceptance, DriverCommand, Reply, WorkerLink, WorkerOrder};
use crate::driver::explain_rejection;
use crate::held::HeldOutputs;
use crate::job::SubmittedJob;
use crate::relay;

/// The time between two updates of a watched job.
const UPDATE_INTERVAL: Duration = Duration::from_millis(200);
/// How long a worker that has been let go has to take its last orders.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct ServedStream {
    pub(crate) stream: Stream,
    pub(crate) driver: mpsc::Sender<DriverCommand>,
    /// Its number among this leader's connections.
    pub(crate) number: u64,
    /// Where outputs are held for their users, if this coordinator takes many jobs.
    pub(crate) held: Option<Arc<HeldOutputs>>,
}

impl ServedStream {
    /// `leader` is the id that this coordinator answers greetings with.
    pub(crate) async fn serve(mut self, leader: u64) {
        if let Err(error) = self.answer(leader).await
            && !error.is_transient()
        {
            tracing::warn!("{error}");
        }
    }

    async fn answer(&mut self, leader: u64) -> Result<(), Error> {
        mr_protocol::answer(&mut self.stream, leader).await?;
        loop {
            match self.stream.receiver.recv().await? {
                Request::Work => return self.serve_worker().await,
                Request::Submit { plan, blobs } => self.submit(plan, blobs).await?,
                Request::Watch(job) => return self.watch(job).await,
                Request::Hold(job) => return self.hold(job).await,
                Request::Status => {
                    let status = self.ask(DriverCommand::Status).await?;
                    self.stream.sender.send(&Ok::<_, String>(status)).await?;
                }
                Request::Cancel(job) => {
                    let verdict = self.ask(|reply| DriverCommand::Cancel(job, reply)).await?;
                    self.stream.sender.send(&verdict).await?;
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
        command: impl FnOnce(Reply<T>) -> DriverCommand,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        // A driver that has gone drops the reply.
        let _ = self.driver.send(command(reply)).await;
        let closed = |_| mr_transport::Error::Closed {
            peer: "the scheduler".into(),
        };
        Ok(answer.await.map_err(closed)?)
    }

    async fn job(&mut self, job: JobId) -> Result<Option<Arc<SubmittedJob>>, Error> {
        self.ask(|reply| DriverCommand::Job(job, reply)).await
    }

    async fn submit(&mut self, mut plan: JobPlan, blob_count: usize) -> Result<(), Error> {
        plan.spec = self.stream.receiver.recv_bytes().await?;
        let mut blobs = Vec::new();
        for _ in 0..blob_count {
            blobs.push(self.stream.receiver.recv_bytes().await?);
        }
        let spec = plan.spec.clone();
        let examined = blocking(move || {
            let job = SubmittedJob::new(JobSpec::decode(&spec)?, blobs);
            Some((job.check(), job))
        });
        let Some((visibility, job)) = examined.await else {
            return Err(Error::Refused("a job's description is malformed".into()));
        };
        let verdict = self
            .ask(|reply| DriverCommand::Submit {
                plan,
                job: Box::new(job),
                visibility,
                reply,
            })
            .await?;
        Ok(self.stream.sender.send(&verdict).await?)
    }

    async fn watch(&mut self, job: JobId) -> Result<(), Error> {
        loop {
            let watched = self.ask(|reply| DriverCommand::Watch(job, reply)).await?;
            self.stream.sender.send(&watched.update).await?;
            let Some(mut end) = watched.end else {
                return Ok(self.stream.sender.close().await?);
            };
            let _ = tokio::time::timeout(UPDATE_INTERVAL, end.changed()).await;
        }
    }

    /// Holds a job's output until its user claims it or is lost.
    async fn hold(&mut self, job: JobId) -> Result<(), Error> {
        let made = match self.held.clone() {
            Some(held) => blocking(move || held.add(job)).await,
            None => Err(explain_rejection(Rejection::OneJobOnly)),
        };
        let (folder, destination) = match made {
            Ok(made) => made,
            Err(reason) => return self.conclude(Err(reason)).await,
        };
        let serve = async {
            let stream = &mut self.stream;
            stream.sender.send(&Ok::<_, String>(destination)).await?;
            match stream.receiver.recv().await? {
                Claim::Fetch => folder.send(stream).await,
                Claim::Discard => Ok(()),
            }
        };
        let served = serve.await;

        // The job ends first, so that no task fails for want of the folder.
        let abandoned = self.ask(|reply| DriverCommand::Abandon(job, reply)).await?;
        if let Some(mut end) = abandoned.end {
            let _ = end.changed().await;
        }
        blocking(move || drop(folder)).await;
        served?;
        self.conclude(Ok(())).await
    }

    /// Sends the stream's last answer.
    async fn conclude(&mut self, verdict: Acceptance) -> Result<(), Error> {
        self.stream.sender.send(&verdict).await?;
        Ok(self.stream.sender.close().await?)
    }

    /// Passes a worker's events to the driver and the driver's orders back, until either has gone.
    async fn serve_worker(&mut self) -> Result<(), Error> {
        let Stream {
            sender, receiver, ..
        } = &mut self.stream;
        let mut event: Event = receiver.recv().await?;
        let Event::Join { worker, .. } = event else {
            return Err(Error::Refused("a worker spoke before it had joined".into()));
        };
        let driver = &self.driver;
        let connection = self.number;
        let tell_driver = |event| {
            driver.send(DriverCommand::FromWorker {
                worker,
                connection,
                event,
            })
        };
        let (orders, queued_orders) = mpsc::unbounded_channel();
        let _ = driver
            .send(DriverCommand::Connected(
                worker,
                WorkerLink { connection, orders },
            ))
            .await;

        let listen = async {
            while event.sender() == Some(worker) {
                let _ = tell_driver(event).await;
                event = receiver.recv().await?;
            }
            Err(Error::Refused(
                "a worker sent what only its coordinator may".into(),
            ))
        };
        let ended = tokio::select! {
            ended = listen => ended,
            ended = send_orders(sender, queued_orders) => ended,
        };
        let _ = tell_driver(Event::Lost { worker }).await;
        ended
    }
}

async fn send_orders(
    sender: &mut Sender,
    mut orders: mpsc::UnboundedReceiver<WorkerOrder>,
) -> Result<(), Error> {
    let mut codec = OrderCodec::default();
    while let Some(order) = orders.recv().await {
        let packed = codec.pack(order.action, &order.addresses);
        packed.feed_to(sender).await?;
        if orders.is_empty() {
            sender.flush().await?;
        }
    }
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, sender.close()).await;
    Ok(())
}
