//! The state machine: its state, and the route from each event to the module that handles it.

mod attempts;
mod blame;
mod dispatch;
mod fetches;
mod heartbeats;
mod jobs;
mod recovery;
mod slots;
mod view;
mod workers;

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{
    Action, AttemptId, AttemptStatus, Config, Entry, Event, FailedAttempt, JobError, JobId,
    JobStatus, Millis, Notice, WorkerId, WorkerStatus, job::Job, recent::Recent, worker::Worker,
};

/// Decides which worker runs what, and which attempt wins.
///
/// Feed it with [`handle`](Self::handle), then carry out [`poll_action`](Self::poll_action) until it
/// is empty. The [crate's front page](crate) shows the loop.
#[derive(Debug)]
pub struct Scheduler {
    config: Config,
    now: Millis,
    /// The number of the event being handled.
    event: u64,
    actions: VecDeque<Action>,

    epoch: u32,
    next_attempt: AttemptId,
    /// The sequence numbers of the last journal entry issued, and of the last durable one.
    issued: u64,
    persisted: u64,

    jobs: BTreeMap<JobId, Job>,
    workers: BTreeMap<WorkerId, Worker>,
    /// For each host, present or not, the workers that run on its slots.
    guests: BTreeMap<WorkerId, BTreeSet<WorkerId>>,
    draining: BTreeSet<WorkerId>,
    /// When to look at each worker next. Heartbeats do not move these: a check that comes early does.
    deadlines: BTreeSet<(Millis, WorkerId)>,
    grace: recovery::Grace,

    ended: Recent<JobStatus>,
    departed: Recent<WorkerStatus>,
    timeline: Recent<AttemptStatus>,
    failures: Recent<FailedAttempt>,
}

impl Scheduler {
    /// A scheduler with an empty journal. Its first action is ready at once.
    pub fn new(config: Config) -> Self {
        Self::recover(config, [])
    }

    /// A scheduler that goes on from a journal. Its first action is ready at once.
    ///
    /// It knows no workers: each must join and be admitted again. Attempts that were running are
    /// forgotten, and so are the failures charged to tasks.
    pub fn recover(config: Config, journal: impl IntoIterator<Item = Entry>) -> Self {
        let mut scheduler = Self {
            now: 0,
            event: 0,
            actions: VecDeque::new(),
            epoch: 0,
            next_attempt: AttemptId(0),
            issued: 0,
            persisted: 0,
            jobs: BTreeMap::new(),
            workers: BTreeMap::new(),
            guests: BTreeMap::new(),
            draining: BTreeSet::new(),
            deadlines: BTreeSet::new(),
            grace: recovery::Grace::Over,
            ended: Recent::new(config.history),
            departed: Recent::new(config.history),
            timeline: Recent::new(config.timeline),
            failures: Recent::new(config.history),
            config,
        };
        journal
            .into_iter()
            .for_each(|entry| scheduler.replay(entry));
        scheduler.begin_epoch();
        scheduler
    }

    /// Takes in one event. Time never runs backwards: a `now` before the last one counts as that.
    pub fn handle(&mut self, now: Millis, event: Event) {
        self.now = self.now.max(now);
        self.event += 1;
        match event {
            Event::Submit(plan) => self.submit(plan),
            Event::Cancel { job } => self.stop(job, JobError::Cancelled),
            Event::Abort { job, reason } => self.stop(job, JobError::Aborted(reason)),
            Event::Join {
                worker,
                name,
                outputs,
            } => self.join(worker, name, outputs),
            Event::Guest { worker, host } => self.lodge(worker, host),
            Event::Admit {
                worker,
                job,
                preferred,
            } => self.admit(worker, job, preferred),
            Event::Request { worker } => self.request(worker),
            Event::Heartbeat { worker, attempts } => self.heartbeat(worker, attempts),
            Event::Report { worker, report } => self.report(worker, report),
            Event::Lost { worker } => self.lose(worker),
            Event::Drain { worker } => self.drain(worker),
            Event::Persisted { sequence } => self.open_gates(sequence),
            Event::Published { job, result } => self.published(job, result),
            Event::Tick => {
                self.check_leases();
                self.check_grace();
            }
        }
        self.dispatch();
        self.release_drained();
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When the next [`Event::Tick`] is due.
    ///
    /// Only a tick ends a lease. So a driver that has fallen behind should hand over the messages
    /// that are waiting before it ticks, and no worker pays for the driver's own delay.
    pub fn poll_timeout(&self) -> Option<Millis> {
        let lease = self.deadlines.first().map(|&(at, _)| at);
        lease.into_iter().chain(self.grace.end()).min()
    }

    /// Returns the entry's sequence number.
    fn persist(&mut self, entry: Entry) -> u64 {
        self.issued += 1;
        self.actions.push_back(Action::Persist {
            sequence: self.issued,
            entry,
        });
        self.issued
    }

    fn notify(&mut self, notice: Notice) {
        self.actions.push_back(Action::Notice(notice));
    }

    fn job(&mut self, id: JobId) -> &mut Job {
        self.jobs.get_mut(&id).expect("a job outlives its attempts")
    }
}
