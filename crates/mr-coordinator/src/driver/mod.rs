//! The one task that owns the scheduler. It turns what `workers` and `users` say into events, and
//! carries out the scheduler's `actions`.

mod actions;
mod users;
mod workers;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mr_core::{Config, Event, JobId, JobPlan, Offer, Phase, Scheduler, Status, WorkerId};
use mr_protocol::{FromWorker, JobSpec};
use mr_transport::Listener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::clock::Clock;
use crate::connection::Connection;
use crate::job::Job;
use crate::roster::{Link, Roster};
use crate::state::Write;
use crate::{Error, State, blocking};
use actions::Chore;
use users::Sighting;

/// How long a one-job coordinator waits for its workers to hear of the end.
const FAREWELL: Duration = Duration::from_secs(1);

type Reply<T> = oneshot::Sender<T>;
type Verdict = Result<(), String>;

/// What connections ask of the driver.
pub(crate) enum Command {
    Join(WorkerId, Link, Vec<Offer>),
    /// A message from one connection of a worker, or its end.
    Heard(WorkerId, u64, Option<FromWorker>),
    /// A job, or why it is refused if it is not known already.
    Submit(Box<JobPlan>, Result<Job, String>, Reply<Verdict>),
    Cancel(JobId, Reply<Verdict>),
    Status(Reply<Status>),
    Watch(JobId, Reply<Sighting>),
    Job(JobId, Reply<Option<Arc<Job>>>),
}

pub(crate) struct Driver {
    scheduler: Scheduler,
    clock: Clock,
    workers: Roster,
    /// Each running job, with a channel whose closing tells its watchers that it has ended.
    jobs: HashMap<JobId, (Arc<Job>, watch::Sender<()>)>,
    journal: Option<mpsc::UnboundedSender<Write>>,
    /// The last entry that the scheduler gave, and the last that is durable.
    sequence: (u64, u64),
    /// Replies that wait for an entry to be durable.
    waiting: VecDeque<(u64, Reply<Verdict>)>,
    chores: JoinSet<Chore>,
    is_standing: bool,
    is_over: bool,
}

impl Driver {
    /// A coordinator of one job has a `dismissal`, and leaves once that has fired.
    pub(crate) async fn lead(
        listeners: &mut [Listener],
        mut state: Option<State>,
        dismissal: Option<CancellationToken>,
    ) -> Result<(), Error> {
        let (is_standing, dismissal) = (dismissal.is_none(), dismissal.unwrap_or_default());
        let entries = state
            .as_mut()
            .map(|state| std::mem::take(&mut state.entries))
            .unwrap_or_default();
        let blobs = state.as_ref().map(State::blobs);
        let (driver, mut commands) = mpsc::channel(1024);
        let (written, mut writes) = mpsc::unbounded_channel();
        let (mut connections, mut writer) = (JoinSet::new(), JoinSet::new());
        let journal = state.map(|state| {
            let (journal, queue) = mpsc::unbounded_channel();
            writer.spawn(state.write(queue, is_standing, written));
            journal
        });
        let (scheduler, clock) = (Scheduler::recover(Config::default(), entries), Clock::new());
        let (workers, jobs, sequence, waiting, chores) = Default::default();
        let mut this = Self {
            scheduler,
            clock,
            workers,
            jobs,
            journal,
            sequence,
            waiting,
            chores,
            is_standing,
            is_over: false,
        };
        if let Some(blobs) = blobs {
            this.recover(blobs).await?;
        }
        let (leader, mut serial, mut dismissed) = (fastrand::u64(..), 0, None::<Instant>);
        loop {
            this.act();
            if dismissed.is_some_and(|at| this.workers.0.is_empty() || at.elapsed() > FAREWELL) {
                return Ok(());
            }
            let wake_at = this.clock.wake_at(this.scheduler.poll_timeout());
            // The tick comes last, so that no worker pays with its lease for a message that waits here.
            tokio::select! {
                biased;
                stream = crate::accept(listeners) => {
                    serial += 1;
                    let connection = Connection { stream: stream?, driver: driver.clone(), serial };
                    connections.spawn(connection.serve(leader));
                }
                Some(_) = connections.join_next() => {}
                Some(written) = writes.recv() => this.written(written?),
                Some(chore) = this.chores.join_next() => this.finish(chore.expect("no chore panics")),
                () = dismissal.cancelled(), if dismissed.is_none() => dismissed = Some(Instant::now()),
                Some(command) = commands.recv() => this.obey(command),
                () = tokio::time::sleep_until(wake_at) => this.handle(Event::Tick),
            }
        }
    }

    /// Takes up the jobs in the journal. Each leader must prove anew that it sees their files.
    async fn recover(&mut self, blobs: mr_store::Blobs) -> Result<(), Error> {
        let specs: Vec<_> = self.scheduler.plans().filter_map(JobSpec::decode).collect();
        for spec in specs {
            let (id, blobs) = (spec.id, blobs.clone());
            let known: Vec<_> = spec
                .blobs()
                .map(|blob| (blob, self.blob(&blob).cloned()))
                .collect();
            let (job, seen) = blocking(move || {
                let load = |(id, known): (_, Option<_>)| {
                    known.map_or_else(|| blobs.get(id).map(Bytes::from), Ok)
                };
                let contents: Result<Vec<_>, _> = known.into_iter().map(load).collect();
                let missing = contents.as_ref().err().map(ToString::to_string);
                let job = Job::new(spec, contents.unwrap_or_default());
                let seen = missing.map_or_else(|| job.check(), Err);
                (job, seen)
            })
            .await;
            self.jobs.insert(id, (job.into(), watch::Sender::new(())));
            tracing::info!(target: "mr::user", "resuming job {id}; its finished tasks are kept");
            // A job that is being published may have no staging left to see.
            if let (Err(reason), false) = (seen, self.phase(id) == Some(Phase::Finishing)) {
                self.handle(Event::Abort { job: id, reason });
            }
        }
        Ok(())
    }

    /// A file that a running job needs.
    fn blob(&self, id: &mr_store::BlobId) -> Option<&Bytes> {
        self.jobs.values().find_map(|(job, _)| job.blobs.get(id))
    }

    fn phase(&self, job: JobId) -> Option<Phase> {
        self.scheduler.job_status(job).map(|status| status.phase)
    }

    fn handle(&mut self, event: Event) {
        self.scheduler.handle(self.clock.now(), event);
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Join(worker, link, outputs) => self.join(worker, link, outputs),
            Command::Heard(worker, serial, message) => {
                if self
                    .workers
                    .0
                    .get(&worker)
                    .is_some_and(|link| link.serial == serial)
                {
                    self.hear(worker, message);
                }
            }
            Command::Submit(plan, job, reply) => {
                let event = self.submit(*plan, job);
                self.confirm(event, reply);
            }
            Command::Cancel(job, reply) => self.confirm(self.cancel(job), reply),
            Command::Status(reply) => drop(reply.send(self.scheduler.status())),
            Command::Watch(job, reply) => drop(reply.send(self.watch(job))),
            Command::Job(job, reply) => {
                drop(reply.send(self.jobs.get(&job).map(|(job, _)| job.clone())))
            }
        }
    }
}
