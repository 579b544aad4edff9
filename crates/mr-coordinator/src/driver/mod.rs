//! The one task that owns the scheduler. It hands it what `workers` and `users` say, and carries out
//! its `actions`.

mod actions;
mod users;
mod workers;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mr_core::{Config, Event, JobId, Phase, Scheduler};
use mr_protocol::{JobSpec, blocking};
use mr_store::{BlobId, Blobs};
use mr_transport::{Listener, Stream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::clock::Clock;
use crate::command::{Acceptance, DriverCommand, Reply};
use crate::connection::ServedStream;
use crate::error::Error;
use crate::held::{HeldOutputs, USER_LOST};
use crate::job::SubmittedJob;
use crate::journal::{State, Write};
use actions::Completion;
pub use users::explain_rejection;
use workers::WorkerLinks;

/// How long the coordinator of one job waits for its workers to hear of the end.
const WORKERS_EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// How many commands may wait for the driver before connections have to.
const COMMAND_QUEUE: usize = 1024;

pub(crate) struct Driver {
    scheduler: Scheduler,
    clock: Clock,
    workers: WorkerLinks,
    jobs: HashMap<JobId, RunningJob>,
    background: JoinSet<Completion>,

    journal: Option<mpsc::UnboundedSender<Write>>,
    /// The sequence number of the last entry that the scheduler gave.
    issued: u64,
    /// That of the last entry that is durable.
    persisted: u64,
    confirmations: VecDeque<Confirmation>,
}

/// A reply that waits until an entry is durable.
struct Confirmation {
    sequence: u64,
    reply: Reply<Acceptance>,
}

struct RunningJob {
    job: Arc<SubmittedJob>,
    /// Dropping this tells the job's watchers that it has ended.
    end: watch::Sender<()>,
}

impl RunningJob {
    fn new(job: SubmittedJob) -> Self {
        Self {
            job: job.into(),
            end: watch::Sender::new(()),
        }
    }
}

impl Driver {
    /// The coordinator of one job has a `dismissal`, and leaves once that has fired. Any other
    /// keeps outputs for their users in `held`.
    pub(crate) async fn lead(
        listeners: &mut [Listener],
        mut state: Option<State>,
        dismissal: Option<CancellationToken>,
        held: Option<Arc<HeldOutputs>>,
    ) -> Result<(), Error> {
        let one_job = dismissal.is_some();
        let dismissal = dismissal.unwrap_or_default();
        let entries = state.as_mut().map(|state| state.take_entries(one_job));
        let config = Config {
            one_job,
            ..Config::default()
        };
        let mut driver = Self::new(Scheduler::recover(config, entries.unwrap_or_default()));

        let (batch_written, mut written_batches) = mpsc::unbounded_channel();
        let mut writer = JoinSet::new();
        if let Some(state) = state {
            let blobs = state.blobs();
            let (journal, writes) = mpsc::unbounded_channel();
            writer.spawn(state.write(writes, !one_job, batch_written));
            driver.journal = Some(journal);
            driver.recover_jobs(blobs).await;
        }

        let leader_id = fastrand::u64(..);
        let (to_driver, mut commands) = mpsc::channel(COMMAND_QUEUE);
        let mut connections = JoinSet::new();
        let mut connection_count = 0;
        let mut leave_at = None;
        loop {
            driver.act();
            if leave_at.is_some_and(|at| driver.workers.is_empty() || Instant::now() >= at) {
                return Ok(());
            }
            let wake_at = driver.clock.wake_at(driver.scheduler.poll_timeout());
            // The tick comes last, so that no worker pays with its lease for a message that waits here.
            tokio::select! {
                biased;
                stream = accept(listeners) => {
                    connection_count += 1;
                    let connection = ServedStream {
                        stream: stream?,
                        driver: to_driver.clone(),
                        number: connection_count,
                        held: held.clone(),
                    };
                    connections.spawn(connection.serve(leader_id));
                }
                Some(_) = connections.join_next() => {}
                Some(written) = written_batches.recv() => driver.written(written?),
                Some(completion) = driver.background.join_next() => {
                    driver.finish(completion.expect("publishing and tidying do not panic"));
                }
                () = dismissal.cancelled(), if leave_at.is_none() => {
                    leave_at = Some(Instant::now() + WORKERS_EXIT_TIMEOUT);
                }
                Some(command) = commands.recv() => driver.obey(command),
                () = tokio::time::sleep_until(wake_at) => driver.handle(Event::Tick),
            }
        }
    }

    fn new(scheduler: Scheduler) -> Self {
        Self {
            scheduler,
            clock: Clock::new(),
            workers: WorkerLinks::default(),
            jobs: HashMap::new(),
            background: JoinSet::new(),
            journal: None,
            issued: 0,
            persisted: 0,
            confirmations: VecDeque::new(),
        }
    }

    /// Takes up the jobs in the journal. Each leader must prove anew that it sees their files.
    /// A resumable job waits for its user, who brings all that it needs.
    async fn recover_jobs(&mut self, blobs: Blobs) {
        let plans = self.scheduler.plans().filter(|plan| !plan.resumable);
        let specs: Vec<JobSpec> = plans
            .filter_map(|plan| JobSpec::decode(&plan.spec))
            .collect();
        for spec in specs {
            let id = spec.id;
            let blobs = blobs.clone();
            let known = spec
                .blobs()
                .filter_map(|blob| Some((blob, self.blob(&blob)?.clone())));
            let known = known.collect();
            let (job, visibility) =
                blocking(move || SubmittedJob::recover(spec, known, &blobs)).await;
            self.jobs.insert(id, RunningJob::new(job));
            tracing::info!("resuming job {id}; its finished tasks are kept");
            // A job that is being published may have no staging left to see.
            if let Err(reason) = visibility
                && self.phase(id) == Some(Phase::Running)
            {
                self.handle(Event::Abort { job: id, reason });
            }
        }
    }

    /// A file that a running job needs.
    fn blob(&self, id: &BlobId) -> Option<&Bytes> {
        self.jobs
            .values()
            .find_map(|running| running.job.blobs.get(id))
    }

    fn job(&self, id: JobId) -> Option<Arc<SubmittedJob>> {
        Some(self.jobs.get(&id)?.job.clone())
    }

    fn phase(&self, job: JobId) -> Option<Phase> {
        self.scheduler.job_status(job).map(|status| status.phase)
    }

    fn handle(&mut self, event: Event) {
        self.scheduler.handle(self.clock.now(), event);
    }

    fn obey(&mut self, command: DriverCommand) {
        match command {
            DriverCommand::Connected(worker, link) => self.workers.connect(worker, link),
            DriverCommand::FromWorker {
                worker,
                connection,
                event,
            } => {
                if self.workers.accept(worker, connection, &event) {
                    self.handle(event);
                }
            }
            DriverCommand::Submit {
                plan,
                job,
                visibility,
                reply,
            } => {
                let verdict = self.submit(plan, *job, visibility);
                self.confirm(verdict, reply);
            }
            DriverCommand::Cancel(job, reply) => {
                let verdict = self.cancel(job);
                self.confirm(verdict, reply);
            }
            DriverCommand::Abandon(job, reply) => {
                if self.phase(job) == Some(Phase::Running) {
                    let reason = USER_LOST.into();
                    self.handle(Event::Abort { job, reason });
                }
                let _ = reply.send(self.watch(job));
            }
            DriverCommand::Status(reply) => {
                // The scheduler's own time stands still between events.
                let mut status = self.scheduler.status();
                status.now = self.clock.now();
                self.clock.correct(&mut status);
                let _ = reply.send(status);
            }
            DriverCommand::Watch(job, reply) => drop(reply.send(self.watch(job))),
            DriverCommand::Job(job, reply) => drop(reply.send(self.job(job))),
        }
    }
}

/// The next stream from any of the listeners.
pub(crate) async fn accept(listeners: &mut [Listener]) -> mr_transport::Result<Stream> {
    let accepts = listeners
        .iter_mut()
        .map(|listener| Box::pin(listener.accept()));
    futures_util::future::select_all(accepts).await.0
}
