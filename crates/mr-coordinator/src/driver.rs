//! The one task that owns the scheduler: it turns commands into events, and carries out actions.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mr_core::{
    Action, Config, Entry, Event, JobId, JobPlan, JobStatus, Offer, Phase, Scheduler, Status, Task, Winner,
    WorkerId,
};
use mr_protocol::{FromWorker, JobSpec, ToWorker, Update};
use mr_transport::Listener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::clock::Clock;
use crate::connection::Connection;
use crate::job::Job;
use crate::state::Write;
use crate::workers::{Link, Workers};
use crate::{Error, State, blocking};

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
    /// While the job runs, the answer has a channel that closes at its end.
    Watch(JobId, Reply<(Result<Update, String>, Option<watch::Receiver<()>>)>),
    Job(JobId, Reply<Option<Arc<Job>>>),
}

/// Work on the store that has finished.
enum Chore {
    Published(JobId, Verdict),
    Tidied(JobId),
}

pub(crate) struct Driver {
    scheduler: Scheduler,
    clock: Clock,
    workers: Workers,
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
        let entries = state.as_mut().map(|state| std::mem::take(&mut state.entries)).unwrap_or_default();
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
            tokio::select! {
                stream = crate::accept(listeners) => {
                    serial += 1;
                    connections.spawn(Connection { stream: stream?, driver: driver.clone(), serial }.serve(leader));
                }
                Some(command) = commands.recv() => this.obey(command),
                Some(written) = writes.recv() => this.written(written?),
                Some(Ok(chore)) = this.chores.join_next() => this.finish(chore),
                Some(_) = connections.join_next() => {}
                () = dismissal.cancelled(), if dismissed.is_none() => dismissed = Some(Instant::now()),
                () = tokio::time::sleep_until(this.clock.wake_at(this.scheduler.poll_timeout())) => this.handle(Event::Tick),
            }
        }
    }

    /// Takes up the jobs in the journal. Each leader must prove anew that it sees their files.
    async fn recover(&mut self, blobs: mr_store::Blobs) -> Result<(), Error> {
        let specs: Vec<_> = self.scheduler.plans().filter_map(JobSpec::decode).collect();
        for spec in specs {
            let (id, blobs) = (spec.id, blobs.clone());
            let (job, seen) = blocking(move || {
                let contents: Result<Vec<_>, _> =
                    spec.blobs().map(|blob| blobs.get(blob).map(Bytes::from)).collect();
                let missing = contents.as_ref().err().map(ToString::to_string);
                let job = Job::new(spec, contents.unwrap_or_default());
                let seen = missing.map_or_else(|| job.check(), Err);
                (job, seen)
            })
            .await;
            self.jobs.insert(id, (job.into(), watch::Sender::new(())));
            tracing::info!(job = %id, "resuming");
            // A job that is being published may have no staging left to see.
            if let (Err(reason), false) = (seen, self.phase(id) == Some(Phase::Finishing)) {
                self.handle(Event::Abort { job: id, reason });
            }
        }
        Ok(())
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
                if self.workers.0.get(&worker).is_some_and(|link| link.serial == serial) {
                    self.hear(worker, message);
                }
            }
            Command::Submit(plan, job, reply) => {
                match job {
                    _ if self.phase(plan.id).is_some() => self.confirm(Event::Submit(*plan), reply),
                    Ok(job) if self.is_standing || self.jobs.is_empty() && !self.is_over => {
                        self.submit(*plan, job, reply)
                    }
                    Ok(_) => drop(reply.send(Err(
                        "that coordinator runs one job only; start `mr coordinator` for more".into(),
                    ))),
                    Err(reason) => drop(reply.send(Err(reason))),
                }
            }
            Command::Cancel(job, reply) => match self.phase(job) {
                Some(Phase::Sample | Phase::Map | Phase::Reduce | Phase::Cancelled) => {
                    self.confirm(Event::Cancel { job }, reply)
                }
                Some(_) => {
                    drop(reply.send(Err(format!("job {job} has finished, so it cannot be cancelled"))))
                }
                None => drop(reply.send(Err(unknown(job)))),
            },
            Command::Status(reply) => drop(reply.send(self.scheduler.status())),
            Command::Watch(id, reply) => {
                let (workers, now) = (self.workers.ready_for(id), self.clock.now());
                let ended = self.jobs.get(&id).map(|(_, ended)| ended.subscribe());
                // The end is told only once the job's staging has been tidied away.
                let update = |job: JobStatus| Update {
                    job: JobStatus { outcome: job.outcome.filter(|_| ended.is_none()), ..job },
                    workers,
                    now,
                };
                drop(
                    reply.send((self.scheduler.job_status(id).map(update).ok_or_else(|| unknown(id)), ended)),
                );
            }
            Command::Job(job, reply) => drop(reply.send(self.jobs.get(&job).map(|(job, _)| job.clone()))),
        }
    }

    fn join(&mut self, worker: WorkerId, link: Link, outputs: Vec<Offer>) {
        tracing::info!("worker {} joined", link.address);
        link.send(ToWorker::Welcome {
            jobs: self.jobs.keys().copied().collect(),
            is_standing: self.is_standing,
        });
        let jobs = self.jobs.values().filter(|(job, _)| link.is_for(job.spec.id));
        jobs.for_each(|(job, _)| link.send(ToWorker::Job(job.spec.clone())));
        if self.is_over || link.only.is_some_and(|job| !self.jobs.contains_key(&job)) {
            link.send(ToWorker::Exit);
        }
        self.handle(Event::Join { worker, name: link.address.clone(), outputs });
        self.workers.0.insert(worker, link);
    }

    fn hear(&mut self, worker: WorkerId, message: Option<FromWorker>) {
        let event = match message {
            Some(FromWorker::Request) => Event::Request { worker },
            Some(FromWorker::Report(report)) => Event::Report { worker, report },
            Some(FromWorker::Drain) => Event::Drain { worker },
            Some(FromWorker::Heartbeat(attempts)) => {
                self.workers.send(worker, ToWorker::Alive);
                Event::Heartbeat { worker, attempts }
            }
            Some(FromWorker::Ready { job, is_direct }) => {
                self.note_answer(worker, job, Ok(()));
                Event::Admit { worker, job, preferred: is_direct }
            }
            Some(FromWorker::Refuse(job, reason)) => {
                let reason = format!("worker {} cannot run the job: {reason}", self.workers.name(worker));
                tracing::warn!("{reason}");
                self.note_answer(worker, job, Err(reason.clone()));
                // A one-job run waits for workers that can; a cluster's are all there is.
                if !(self.is_standing && self.workers.all_refuse(job)) {
                    return;
                }
                Event::Abort { job, reason }
            }
            None => {
                if self.workers.0.get(&worker).is_some_and(|link| !link.answers.is_empty()) {
                    tracing::warn!("lost worker {}", self.workers.name(worker));
                }
                self.handle(Event::Lost { worker });
                self.act();
                return drop(self.workers.0.remove(&worker));
            }
        };
        self.handle(event);
    }

    fn note_answer(&mut self, worker: WorkerId, job: JobId, answer: Verdict) {
        if let Some(link) = self.workers.0.get_mut(&worker).filter(|_| self.jobs.contains_key(&job)) {
            link.answers.insert(job, answer);
        }
    }

    fn submit(&mut self, plan: JobPlan, job: Job, reply: Reply<Verdict>) {
        tracing::info!(job = %plan.id, maps = plan.map_weights.len(), reducers = plan.reducers, "submitted {:?}", plan.name);
        job.blobs.values().for_each(|blob| self.write(Write::Put(blob.clone())));
        self.workers.of(plan.id).for_each(|(_, link)| link.send(ToWorker::Job(job.spec.clone())));
        self.jobs.insert(plan.id, (job.into(), watch::Sender::new(())));
        self.confirm(Event::Submit(plan), reply);
    }

    /// Handles an event, and replies once what it changed is durable.
    fn confirm(&mut self, event: Event, reply: Reply<Verdict>) {
        self.handle(event);
        self.act();
        match self.sequence {
            (given, durable) if given > durable => self.waiting.push_back((given, reply)),
            _ => drop(reply.send(Ok(()))),
        }
    }

    fn write(&self, write: Write) {
        // A writer that has failed reports that itself.
        let _ = self.journal.as_ref().map(|journal| journal.send(write));
    }

    fn written(&mut self, written: crate::state::Written) {
        written.sequence.into_iter().for_each(|sequence| self.persisted(sequence));
        if written.wants_snapshot {
            self.act();
            self.write(Write::Snapshot(self.scheduler.snapshot()));
        }
    }

    fn persisted(&mut self, sequence: u64) {
        self.sequence.1 = sequence;
        self.handle(Event::Persisted { sequence });
        while let Some((_, reply)) = self.waiting.pop_front_if(|(needed, _)| *needed <= sequence) {
            let _ = reply.send(Ok(()));
        }
    }

    fn act(&mut self) {
        while let Some(action) = self.scheduler.poll_action() {
            match action {
                Action::Assign { worker, assignment } => {
                    let holders =
                        self.workers.0.iter().filter(|_| matches!(assignment.task, Task::Reduce(_)));
                    let peers = holders.map(|(&id, link)| (id, link.address.clone())).collect();
                    self.workers.send(worker, ToWorker::Assign(assignment, peers));
                }
                Action::Cancel { worker, attempt } => self.workers.send(worker, ToWorker::Cancel(attempt)),
                Action::Persist { sequence, entry } => {
                    self.sequence.0 = sequence;
                    match self.journal {
                        Some(_) => self.write(Write::Entry(sequence, entry)),
                        None => self.persisted(sequence),
                    }
                }
                Action::Publish { job, winners } => self.publish(job, winners),
                Action::Ended(status) => self.end(&status),
                Action::TimedOut { worker } => {
                    tracing::warn!("gave up worker {}: its lease ran out", self.workers.name(worker));
                    self.workers.0.remove(&worker);
                }
                Action::Exit { worker } => {
                    self.workers.0.remove(&worker).iter().for_each(|link| link.send(ToWorker::Exit))
                }
                Action::Notice(notice) => self.workers.log(&notice),
            }
        }
    }

    fn publish(&mut self, id: JobId, winners: Vec<Winner>) {
        let Some((job, _)) = self.jobs.get(&id) else { return };
        let (job, mut results) =
            (job.clone(), winners.into_iter().map(|winner| winner.result).collect::<Vec<_>>());
        if job.spec.skip_bad > 0 && job.spec.reducers > 0 {
            // Maps write the lists of skipped records, and their results are only in the journal.
            results.extend(self.scheduler.snapshot().into_iter().filter_map(|entry| match entry {
                Entry::Completed { job, task: Task::Map(_), output, .. } if job == id => Some(output.result),
                _ => None,
            }));
        }
        self.chores.spawn_blocking(move || Chore::Published(id, job.publish(&results)));
    }

    fn end(&mut self, status: &JobStatus) {
        let (id, has_failed) = (status.id, status.phase != Phase::Succeeded);
        tracing::info!(job = %id, "ended: {:?}", status.phase);
        let job = self.jobs.get(&id).map(|(job, _)| job.clone()).filter(|_| has_failed);
        self.chores.spawn_blocking(move || {
            if let Some(Err(error)) = job.map(|job| job.spec.destination.abort()) {
                tracing::warn!(job = %id, "{error}");
            }
            Chore::Tidied(id)
        });
    }

    fn finish(&mut self, chore: Chore) {
        match chore {
            Chore::Published(job, result) => self.handle(Event::Published { job, result }),
            Chore::Tidied(id) => {
                let ended = self.jobs.remove(&id);
                let unused = ended.iter().flat_map(|(job, _)| job.blobs.keys());
                let unused =
                    unused.filter(|blob| self.jobs.values().all(|(job, _)| !job.blobs.contains_key(blob)));
                unused.for_each(|&blob| self.write(Write::Delete(blob)));
                self.is_over = !self.is_standing;
                self.workers.end(id, self.is_over);
            }
        }
    }
}

fn unknown(job: JobId) -> String {
    format!("the coordinator knows no job {job}; `mr status` lists those that it does")
}
