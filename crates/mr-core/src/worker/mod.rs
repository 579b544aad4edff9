//! The worker's end of the protocol, as a state machine like the scheduler.

mod connection;
mod limits;
mod messages;
mod work;

use alloc::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    vec::Vec,
};

use bytes::Bytes;

pub use messages::{Exit, WorkerAction, WorkerConfig, WorkerEvent};

use crate::{Action, AttemptId, Event, JobId, Millis, Offer, Progress, Rejection, Task, WorkerId};

/// Decides what one worker says to its scheduler, and which outputs it keeps.
///
/// Feed it with [`handle`](Self::handle), and carry out what [`poll_action`](Self::poll_action)
/// gives. The [crate's front page](crate) shows the loop.
#[derive(Debug)]
pub struct Worker {
    config: WorkerConfig,
    now: Millis,
    actions: VecDeque<WorkerAction>,
    link: LinkState,
    /// Whether its last scheduler takes one job only.
    is_for_one_job: bool,
    is_draining: bool,

    jobs: BTreeMap<JobId, KnownJob>,
    running: BTreeMap<AttemptId, OwnAttempt>,
    /// The latest attempt that this scheduler has assigned to it.
    last_attempt: Option<AttemptId>,
    outputs: BTreeMap<JobId, BTreeMap<AttemptId, Offer>>,
    /// The outputs that it has been asked to copy.
    copying: BTreeSet<(JobId, AttemptId)>,
    /// The jobs that end for good if they are interrupted, so that their outputs need not last.
    unresumable_jobs: BTreeSet<JobId>,
}

/// How a worker stands with a scheduler.
#[derive(Clone, Copy, Debug)]
enum LinkState {
    Searching {
        give_up_at: Option<Millis>,
    },
    Connected {
        next_heartbeat: Millis,
        unanswered: u32,
    },
    Exited,
}

/// A job that the worker has been asked to prepare for. It outlasts any one scheduler.
#[derive(Debug)]
struct KnownJob {
    spec: Bytes,
    readiness: Readiness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Readiness {
    Preparing,
    Ready { preferred: bool },
}

/// An attempt that the worker runs.
#[derive(Debug)]
struct OwnAttempt {
    task: Task,
    leaves_output: bool,
    progress: Progress,
}

impl Worker {
    /// A worker that holds `outputs`, such as those that a predecessor left. Its first action is
    /// [`WorkerAction::Connect`].
    pub fn new(config: WorkerConfig, outputs: impl IntoIterator<Item = Offer>) -> Self {
        let mut worker = Self {
            config,
            now: 0,
            actions: VecDeque::from([WorkerAction::Connect]),
            link: LinkState::Searching { give_up_at: None },
            is_for_one_job: false,
            is_draining: false,
            jobs: BTreeMap::new(),
            running: BTreeMap::new(),
            last_attempt: None,
            outputs: BTreeMap::new(),
            copying: BTreeSet::new(),
            unresumable_jobs: BTreeSet::new(),
        };
        for offer in outputs {
            worker.keep(offer);
        }
        worker
    }

    /// Its id.
    pub fn id(&self) -> WorkerId {
        self.config.id
    }

    /// Takes in one event. Time never runs backwards: a `now` before the last one counts as that.
    pub fn handle(&mut self, now: Millis, event: WorkerEvent) {
        self.now = self.now.max(now);
        if let LinkState::Exited = self.link {
            return;
        }
        match event {
            WorkerEvent::Connected { name } => self.join(name),
            WorkerEvent::Received(action) => self.obey(action),
            WorkerEvent::Disconnected => self.search_again(),
            WorkerEvent::Prepared { job, preferred } => self.prepared(job, preferred),
            WorkerEvent::Unprepared { job, reason } => self.refuse(job, reason),
            WorkerEvent::Progressed(progress) => self.progressed(progress),
            WorkerEvent::Finished {
                job,
                attempt,
                outcome,
            } => self.finished(job, attempt, outcome),
            WorkerEvent::Copied(offer) => self.copied(offer),
            WorkerEvent::CopyFailed(offer) => self.copy_failed(offer),
            WorkerEvent::Drain => self.drain(),
            WorkerEvent::Tick => self.tick(),
        }
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<WorkerAction> {
        self.actions.pop_front()
    }

    /// When the next [`WorkerEvent::Tick`] is due.
    pub fn poll_timeout(&self) -> Option<Millis> {
        match self.link {
            LinkState::Searching { give_up_at } => give_up_at,
            LinkState::Connected { next_heartbeat, .. } => Some(next_heartbeat),
            LinkState::Exited => None,
        }
    }

    /// The outputs to leave for a successor if the worker stops now: those of
    /// [resumable](crate::JobPlan::resumable) jobs, and those of which no scheduler has spoken yet.
    pub fn lasting_outputs(&self) -> Vec<Offer> {
        let offers = self.offers();
        offers
            .filter(|offer| !self.unresumable_jobs.contains(&offer.job))
            .collect()
    }

    fn obey(&mut self, action: Action) {
        if action.recipient() != Some(self.id()) || !self.hear_scheduler() {
            return;
        }
        match action {
            Action::Welcome { jobs, one_job, .. } => {
                self.is_for_one_job = one_job;
                self.keep_only(&jobs);
            }
            Action::Prepare { job, spec, .. } => self.prepare(job, spec),
            Action::Assign { assignment, .. } => self.start(assignment),
            Action::Cancel { attempt, .. } => self.cancel(attempt),
            Action::Copy { offer, from, .. } => self.copy(offer, from),
            Action::Release { job, attempts, .. } => self.release(job, attempts),
            Action::Forget { job, .. } => self.forget(job),
            Action::TimedOut { .. } | Action::Rejected(Rejection::UnknownWorker(_)) => {
                self.leave_scheduler();
            }
            Action::Exit { .. } => self.exit(Exit::Done),
            _ => {}
        }
    }

    fn offers(&self) -> impl Iterator<Item = Offer> {
        self.outputs.values().flat_map(BTreeMap::values).copied()
    }

    fn keep(&mut self, offer: Offer) {
        self.outputs
            .entry(offer.job)
            .or_default()
            .insert(offer.attempt, offer);
    }

    fn send(&mut self, event: Event) {
        self.actions.push_back(WorkerAction::Send(event));
    }

    fn request_work(&mut self) {
        self.send(Event::Request { worker: self.id() });
    }
}
