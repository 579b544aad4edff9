//! The scheduler's state, and the route from each event to the module that handles it.

mod attempts;
mod blame;
mod copies;
mod deaths;
mod dispatch;
mod fetches;
mod heartbeats;
mod jobs;
mod member;
mod outputs;
mod preparation;
mod recovery;
mod view;
mod workers;

use alloc::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    vec::Vec,
};

use crate::{
    Action, AttemptId, AttemptStatus, Config, Entry, Event, FailedAttempt, JobError, JobId,
    JobStatus, Millis, Notice, Rejection, Task, WorkerId, WorkerStatus, job::Job,
    journal::EndedRecord, recent::Recent,
};
use deaths::Deaths;
use member::Member;

/// Decides which worker runs what, and which attempt wins.
///
/// Feed it with [`handle`](Self::handle), and carry out what [`poll_action`](Self::poll_action)
/// gives. The [crate's front page](crate) shows the loop.
#[derive(Debug)]
pub struct Scheduler {
    config: Config,
    now: Millis,
    /// The number of the event being handled, which orders what one millisecond cannot.
    event: u64,
    actions: VecDeque<Action>,
    timers: BTreeSet<(Millis, Timer)>,

    epoch: u32,
    next_attempt: AttemptId,
    /// The sequence number of the last journal entry that was given to the driver.
    issued: u64,
    /// The sequence number of the last one that is durable.
    persisted: u64,
    /// Whether it has recovered jobs, and no worker has joined since.
    awaits_first_worker: bool,
    /// Whether it takes one job only, and that job has ended.
    is_over: bool,

    jobs: BTreeMap<JobId, Job>,
    workers: BTreeMap<WorkerId, Member>,
    draining: BTreeSet<WorkerId>,
    deaths: Deaths,

    ended: Recent<EndedJob>,
    departed: Recent<WorkerStatus>,
    timeline: Recent<AttemptStatus>,
    failures: Recent<FailedAttempt>,
}

/// Something to look at when its time comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    /// A worker may have been unheard for too long. Heartbeats do not move this timer: it is set
    /// again when it turns out to be early.
    Lease(WorkerId),
    /// A task's delay before its retry is over.
    Retry(JobId, Task),
    /// Every worker had refused a job a while ago.
    Refusals(JobId),
    /// The outputs that no worker has offered since a recovery are given up.
    RecoveryGrace,
}

#[derive(Debug)]
struct EndedJob {
    record: EndedRecord,
    status: JobStatus,
}

/// What handling an event comes to.
type Handled = Result<(), Rejection>;

impl Scheduler {
    /// A scheduler with an empty journal.
    pub fn new(config: Config) -> Self {
        Self::recover(config, [])
    }

    /// A scheduler that goes on from a journal.
    ///
    /// It knows no workers, so each must join again. Attempts that were running are forgotten, and
    /// so are the failures charged to tasks.
    pub fn recover(config: Config, journal: impl IntoIterator<Item = Entry>) -> Self {
        let mut scheduler = Self {
            now: 0,
            event: 0,
            actions: VecDeque::new(),
            timers: BTreeSet::new(),
            epoch: 0,
            next_attempt: AttemptId(0),
            issued: 0,
            persisted: 0,
            awaits_first_worker: false,
            is_over: false,
            jobs: BTreeMap::new(),
            workers: BTreeMap::new(),
            draining: BTreeSet::new(),
            deaths: Deaths::default(),
            ended: Recent::new(config.history),
            departed: Recent::new(config.history),
            timeline: Recent::new(config.timeline),
            failures: Recent::new(config.history),
            config,
        };
        for entry in journal {
            scheduler.replay(entry);
        }
        scheduler.begin_epoch();
        scheduler.advance();
        scheduler
    }

    /// Takes in one event. Time never runs backwards: a `now` before the last one counts as that.
    pub fn handle(&mut self, now: Millis, event: Event) {
        self.now = self.now.max(now);
        self.event += 1;
        if let Err(rejection) = self.route(event) {
            self.actions.push_back(Action::Rejected(rejection));
        }
        self.advance();
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When the next [`Event::Tick`] is due.
    ///
    /// Only a tick ends a lease. So with a driver that waits for a message or else for this time,
    /// no worker pays for the driver's own delay.
    pub fn poll_timeout(&self) -> Option<Millis> {
        self.timers.first().map(|&(at, _)| at)
    }

    fn route(&mut self, event: Event) -> Handled {
        if let Some(worker) = event.sender()
            && !matches!(event, Event::Join { .. })
        {
            self.hear(worker)?;
        }
        match event {
            Event::Submit(plan) => self.submit(plan)?,
            Event::Cancel { job } => self.request_stop(job, JobError::Cancelled)?,
            Event::Abort { job, reason } => self.request_stop(job, JobError::Aborted(reason))?,
            Event::Discard { job } => self.discard(job)?,
            Event::Join {
                worker,
                name,
                outputs,
            } => self.join(worker, name, outputs),
            Event::Admit {
                worker,
                job,
                preferred,
            } => self.admit(worker, job, preferred)?,
            Event::Refuse {
                worker,
                job,
                reason,
            } => self.refuse(worker, job, reason)?,
            Event::Request { worker } => self.request(worker),
            Event::Heartbeat { worker, attempts } => self.heartbeat(worker, attempts),
            Event::Report { worker, report } => self.report(worker, report)?,
            Event::Copied { worker, offer } => self.copied(worker, offer),
            Event::CopyFailed { worker, job, task } => self.end_copy(worker, job, task),
            Event::Drain { worker } => self.drain(worker),
            Event::Lost { worker } => self.lose(worker),
            Event::Persisted { sequence } => self.note_persisted(sequence)?,
            Event::Published { job, result } => self.published(job, result)?,
            Event::Tick => self.fire_timers(),
        }
        Ok(())
    }

    fn fire_timers(&mut self) {
        while let Some(&(at, timer)) = self.timers.first()
            && at <= self.now
        {
            self.timers.pop_first();
            match timer {
                Timer::Lease(worker) => self.check_lease(worker),
                Timer::Retry(job, task) => self.end_retry_delay(job, task),
                Timer::Refusals(job) => self.check_refusals(job),
                Timer::RecoveryGrace => self.give_up_awaited_outputs(),
            }
        }
    }

    /// Takes every step that the last event has made possible.
    fn advance(&mut self) {
        let mut busy = Vec::new();
        for (&id, job) in &mut self.jobs {
            job.update_demand();
            if job.has_steps_pending() {
                busy.push(id);
            }
        }
        for id in busy {
            if self.jobs[&id].needs_review {
                self.review(id);
            }
            self.release_unneeded(id);
            self.order_copies(id);
            self.pass_gate(id);
        }
        self.dispatch();
        self.release_drained();
    }

    fn set_timer(&mut self, delay: Millis, timer: Timer) {
        self.timers.insert((self.now.saturating_add(delay), timer));
    }

    /// Returns the entry's sequence number.
    fn persist(&mut self, entry: Entry) -> u64 {
        self.issued += 1;
        let sequence = self.issued;
        self.actions.push_back(Action::Persist { sequence, entry });
        sequence
    }

    fn note_persisted(&mut self, sequence: u64) -> Handled {
        if sequence > self.issued {
            return Err(Rejection::NotIssued(sequence));
        }
        self.persisted = self.persisted.max(sequence);
        Ok(())
    }

    fn notify(&mut self, notice: Notice) {
        self.actions.push_back(Action::Notice(notice));
    }

    /// A job that is known to be open, as that of a running attempt is.
    fn job(&mut self, id: JobId) -> &mut Job {
        self.jobs.get_mut(&id).expect("the job is open")
    }

    /// The job that an event names, if it has not ended for good.
    fn open_job(&mut self, id: JobId) -> Result<&mut Job, Rejection> {
        let has_ended = !self.jobs.contains_key(&id) && self.ended_job(id).is_some();
        match self.jobs.get_mut(&id) {
            Some(job) => Ok(job),
            None if has_ended => Err(Rejection::NotRunning(id)),
            None => Err(Rejection::UnknownJob(id)),
        }
    }

    fn ended_job(&self, id: JobId) -> Option<&EndedJob> {
        self.ended.iter().find(|ended| ended.record.job == id)
    }
}
