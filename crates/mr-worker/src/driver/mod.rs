//! Drives [`mr_core::Worker`]: tells it what happens, and carries out what it decides.

mod link;
mod work;

use std::collections::HashMap;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mr_core::{
    Action, Assignment, AttemptId, Exit, JobId, Millis, Offer, WorkerAction, WorkerConfig,
    WorkerEvent, WorkerId,
};
use mr_protocol::{Cluster, Leader};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::address;
use crate::attempt::Attempt;
use crate::config::Config;
use crate::dialer::Dialer;
use crate::error::Error;
use crate::memory::TaskMemory;
use crate::outputs::WorkerOutputs;
use crate::peers::Peers;
use crate::prepare::{PreparedJob, Unprepared, WorkerServices};
use link::LeaderLink;

/// A search for a coordinator that lasts this long is worth a line in the log.
const LONG_SEARCH: Duration = Duration::from_secs(1);

pub(crate) struct Driver {
    machine: mr_core::Worker,
    started: Instant,
    config: Config,
    services: Arc<WorkerServices>,

    link: Option<LeaderLink>,
    /// At most one search for a leader.
    search: JoinSet<Result<Leader, mr_protocol::Error>>,
    jobs: HashMap<JobId, Arc<PreparedJob>>,
    /// The jobs that are being prepared. Dropping a guard stops that.
    preparing: HashMap<JobId, DropGuard>,
    preparations: JoinSet<Preparation>,
    attempts: HashMap<AttemptId, Arc<Attempt>>,
    /// Attempts and copies, each of which ends in an event for the machine.
    work: JoinSet<WorkerEvent>,
}

/// What getting ready for a job came to.
struct Preparation {
    job: JobId,
    /// It has fired if the answer is no longer wanted.
    stop: CancellationToken,
    result: Result<PreparedJob, Unprepared>,
}

impl Driver {
    pub(crate) fn new(config: &Config, outputs: Arc<WorkerOutputs>) -> Self {
        let settings = WorkerConfig {
            grace: config.grace.as_millis().try_into().unwrap_or(Millis::MAX),
            ..WorkerConfig::new(outputs.worker, config.slots as u32)
        };
        let dialer = Arc::new(Dialer::new(config.cluster.transport.clone()));
        Self {
            machine: mr_core::Worker::new(settings, outputs.adopted.iter().copied()),
            started: Instant::now(),
            config: config.clone(),
            services: Arc::new(WorkerServices {
                catalog: config.catalog.clone(),
                outputs,
                slots: config.slots,
                memory: TaskMemory::new(config.memory, config.slots),
                peers: Arc::new(Peers::new(dialer.clone())),
                dialer,
            }),
            link: None,
            search: JoinSet::new(),
            jobs: HashMap::new(),
            preparing: HashMap::new(),
            preparations: JoinSet::new(),
            attempts: HashMap::new(),
            work: JoinSet::new(),
        }
    }

    /// Runs until the machine exits. `bound` is where this worker serves its outputs.
    pub(crate) async fn run(
        &mut self,
        bound: &str,
        drain: &CancellationToken,
    ) -> Result<(), Error> {
        let mut is_draining = false;
        loop {
            while let Some(action) = self.machine.poll_action() {
                if let Some(exit) = self.carry_out(action) {
                    return self.leave(exit).await;
                }
            }
            let tick_at = self
                .machine
                .poll_timeout()
                .and_then(|at| self.started.checked_add(Duration::from_millis(at)));
            tokio::select! {
                received = receive(&mut self.link) => self.received(received),
                Some(event) = self.work.join_next() => {
                    self.work_ended(event.expect("job code runs on threads of its own"));
                }
                Some(done) = self.preparations.join_next() => {
                    self.prepared(done.expect("a panic of job code is caught as it is built"));
                }
                Some(found) = self.search.join_next() => {
                    self.follow(found.expect("a search does not panic")?, bound);
                }
                () = drain.cancelled(), if !is_draining => {
                    is_draining = true;
                    self.handle(WorkerEvent::Drain);
                }
                () = sleep_until(tick_at.unwrap_or(self.started)), if tick_at.is_some() => {
                    self.tick();
                }
            }
        }
    }

    fn handle(&mut self, event: WorkerEvent) {
        self.machine
            .handle(self.started.elapsed().as_millis() as Millis, event);
    }

    fn tick(&mut self) {
        let progress: Vec<_> = self
            .attempts
            .values()
            .map(|attempt| attempt.progress.lock().clone())
            .collect();
        for progress in progress {
            self.handle(WorkerEvent::Progressed(progress));
        }
        self.handle(WorkerEvent::Tick);
    }

    fn follow(&mut self, leader: Leader, bound: &str) {
        let advertise = self.config.advertise.as_deref();
        let name = address::advertised(advertise, bound, leader.stream.local_ip());
        tracing::info!(
            "joined {} as {name}, with {} slots",
            leader.address,
            self.config.slots
        );
        self.services.dialer.follow(&leader);
        self.services.peers.close_idle();
        self.link = Some(LeaderLink::new(leader));
        self.handle(WorkerEvent::Connected { name });
    }

    fn received(&mut self, received: mr_transport::Result<Action>) {
        match (received, &self.link) {
            (Ok(action), Some(link)) => {
                self.services.dialer.set_workers(link.addresses());
                self.handle(WorkerEvent::Received(action));
            }
            (Ok(_), None) => {}
            (Err(error), _) => self.lose_leader(&error),
        }
    }

    fn lose_leader(&mut self, cause: &dyn std::error::Error) {
        tracing::warn!("{cause}");
        self.link = None;
        self.handle(WorkerEvent::Disconnected);
    }

    fn prepared(&mut self, Preparation { job, stop, result }: Preparation) {
        if stop.is_cancelled() {
            return drop_elsewhere(result);
        }
        self.preparing.remove(&job);
        match result {
            Ok(prepared) => {
                let preferred = prepared.sight.is_direct();
                self.jobs.insert(job, prepared.into());
                self.handle(WorkerEvent::Prepared { job, preferred });
            }
            Err(Unprepared::Refused(reason)) => {
                tracing::info!(%job, "refused: {reason}");
                self.handle(WorkerEvent::Unprepared { job, reason });
            }
            Err(Unprepared::Interrupted(cause)) => self.lose_leader(&cause),
        }
    }

    fn work_ended(&mut self, event: WorkerEvent) {
        if let WorkerEvent::Finished { attempt, .. } = &event {
            self.attempts.remove(attempt);
        }
        self.handle(event);
    }

    /// Carries out one action, and returns the machine's exit if that is what it is.
    fn carry_out(&mut self, action: WorkerAction) -> Option<Exit> {
        match action {
            WorkerAction::Connect => {
                let except = self.link.as_ref().map(|link| link.leader_id);
                self.search = JoinSet::new();
                self.search
                    .spawn(find_leader(self.config.cluster.clone(), except));
            }
            WorkerAction::StopConnecting => self.search = JoinSet::new(),
            WorkerAction::Disconnect => {
                if let Some(link) = self.link.take() {
                    tracing::warn!("{} is silent", link.address);
                }
            }
            WorkerAction::Send(event) => {
                if let Some(link) = &self.link {
                    link.send(event);
                }
            }
            WorkerAction::Prepare { job, spec } => self.prepare(job, spec),
            WorkerAction::Unload { job } => {
                self.preparing.remove(&job);
                drop_elsewhere(self.jobs.remove(&job));
            }
            WorkerAction::Run(assignment) => self.start(assignment),
            WorkerAction::Stop { attempt } => {
                if let Some(attempt) = self.attempts.remove(&attempt) {
                    attempt.stop.cancel();
                }
            }
            WorkerAction::Copy { offer, from } => self.copy(offer, from),
            WorkerAction::Free { job, attempts } => {
                drop_elsewhere(self.services.outputs.remove(job, &attempts))
            }
            WorkerAction::Exit(exit) => return Some(exit),
        }
        None
    }

    fn prepare(&mut self, job: JobId, spec: Bytes) {
        let stop = CancellationToken::new();
        self.preparing.insert(job, stop.clone().drop_guard());
        let services = self.services.clone();
        self.preparations.spawn_blocking(move || {
            let result = services.prepare(&spec, stop.clone());
            Preparation { job, stop, result }
        });
    }

    fn start(&mut self, assignment: Assignment) {
        let Assignment {
            job, attempt: id, ..
        } = assignment;
        let prepared = self.jobs[&job].clone();
        let attempt = Arc::new(Attempt::new(assignment, prepared.budget.working));
        self.attempts.insert(id, attempt.clone());
        let running = work::run(self.services.clone(), prepared, attempt);
        self.work.spawn(async move {
            WorkerEvent::Finished {
                job,
                attempt: id,
                outcome: running.await,
            }
        });
    }

    fn copy(&mut self, offer: Offer, from: WorkerId) {
        let services = self.services.clone();
        self.work
            .spawn_blocking(move || match work::copy(&services, offer, from) {
                Ok(()) => WorkerEvent::Copied(offer),
                Err(error) => {
                    tracing::debug!("cannot copy an output: {error}");
                    WorkerEvent::CopyFailed(offer)
                }
            });
    }

    async fn leave(&mut self, exit: Exit) -> Result<(), Error> {
        match exit {
            Exit::Done => Ok(()),
            Exit::Refused(reason) => {
                if let Some(link) = self.link.take() {
                    link.close().await;
                }
                Err(Error::Refused(reason))
            }
            Exit::Abandoned => {
                let addresses = self.config.cluster.addresses.join(",");
                Err(mr_protocol::Error::NoLeader { addresses }.into())
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        for attempt in self.attempts.values() {
            attempt.stop.cancel();
        }
        self.jobs.clear();
        self.services.outputs.close(&self.machine.lasting_outputs());
    }
}

/// The leader's next action, if there is a leader.
async fn receive(link: &mut Option<LeaderLink>) -> mr_transport::Result<Action> {
    match link {
        Some(link) => link.receive().await,
        None => pending().await,
    }
}

async fn find_leader(cluster: Cluster, except: Option<u64>) -> Result<Leader, mr_protocol::Error> {
    let say_so = async {
        sleep(LONG_SEARCH).await;
        if except.is_none() {
            let addresses = cluster.addresses.join(",");
            tracing::info!("waiting for a coordinator at {addresses}, with the same `--transport`");
        }
        pending().await
    };
    tokio::select! {
        found = cluster.find_leader(except) => found,
        never = say_so => never,
    }
}

/// Removing large files takes longer than a heartbeat can wait.
fn drop_elsewhere(value: impl Send + 'static) {
    tokio::task::spawn_blocking(|| drop(value));
}
