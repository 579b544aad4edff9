//! What one leader can know, from the events that it has had and the actions that it has given.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use mr_core::{
    AttemptId, Entry, Event, FailureKind, FetchFault, JobId, Offer, Outcome, Report, Task, WorkerId,
};

use super::{
    Checked,
    blame::{Blame, JobTask},
    ledger::{Ledger, OpenJob},
};

/// A job may fail when this many workers have died before any admitted it.
const FALSE_STARTS: u32 = 5;

#[derive(Default)]
pub struct Knowledge {
    /// The journal with every entry that the leader has issued.
    pub issued: Ledger,
    /// The journal as far as the leader has been told that it is durable.
    pub durable: Ledger,
    pub unconfirmed: VecDeque<(u64, Entry)>,
    pub workers: BTreeMap<WorkerId, KnownWorker>,
    /// The outputs that workers have said they hold, and that the leader has not released.
    pub outputs: Vec<KnownOutput>,
    pub blame: Blame,
    pub jobs: BTreeMap<JobId, JobFacts>,
    pub occasion: Occasion,
}

#[derive(Default)]
pub struct KnownWorker {
    pub requests: u32,
    pub is_silent: bool,
    pub is_draining: bool,
    pub admitted: BTreeSet<JobId>,
    pub refused: BTreeSet<JobId>,
    pub running: Vec<(AttemptId, JobTask)>,
}

#[derive(Clone, Copy, Debug)]
pub struct KnownOutput {
    pub worker: WorkerId,
    pub offer: Offer,
    /// Whether the event being handled brought word of it.
    pub is_news: bool,
}

/// What has happened to a job that excuses something.
#[derive(Default)]
pub struct JobFacts {
    pub was_cancelled: bool,
    pub was_discarded: bool,
    pub was_refused_by_all: bool,
    pub false_starts: u32,
    pub has_failed_to_publish: bool,
    pub damaged: Vec<AttemptId>,
}

impl JobFacts {
    pub fn may_be_aborted(&self) -> bool {
        self.was_refused_by_all || self.false_starts >= FALSE_STARTS
    }
}

/// What the event being handled entitles the leader to.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Occasion {
    #[default]
    Ordinary,
    /// A running attempt succeeded, and may become its task's winner.
    Success(Offer),
    /// A running attempt could not fetch from this worker, whose outputs may be given up.
    FetchFailure(WorkerId),
}

impl Knowledge {
    pub fn new(journal: Ledger) -> Self {
        Self {
            issued: journal.clone(),
            durable: journal,
            ..Self::default()
        }
    }

    pub fn observe(&mut self, event: &Event) -> Checked {
        self.occasion = Occasion::Ordinary;
        for output in &mut self.outputs {
            output.is_news = false;
        }
        if let Some(sender) = event.sender() {
            self.hear(sender, event);
        }
        match *event {
            Event::Cancel { job } => self.facts(job).was_cancelled = true,
            Event::Discard { job } => self.facts(job).was_discarded = true,
            Event::Published {
                job,
                result: Err(_),
            } => self.facts(job).has_failed_to_publish = true,
            Event::Lost { worker } => self.lose(worker),
            Event::Persisted { sequence } => {
                while let Some((_, entry)) =
                    self.unconfirmed.pop_front_if(|(at, _)| *at <= sequence)
                {
                    self.durable.apply(&entry)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn hear(&mut self, sender: WorkerId, event: &Event) {
        if let Event::Join { outputs, .. } = event {
            self.lose(sender);
            self.workers.insert(sender, KnownWorker::default());
            for &offer in outputs {
                self.hold(sender, offer);
            }
        }
        let Some(worker) = self.workers.get_mut(&sender) else {
            return;
        };
        worker.is_silent = false;
        match event {
            Event::Request { .. } => worker.requests += 1,
            Event::Admit { job, .. } => _ = worker.admitted.insert(*job),
            Event::Refuse { job, .. } => {
                worker.refused.insert(*job);
                self.note_refusals();
            }
            Event::Drain { .. } => {
                worker.is_draining = true;
                self.note_refusals();
            }
            Event::Copied { offer, .. } => self.hold(sender, *offer),
            Event::Report { report, .. } => self.report(sender, report),
            _ => {}
        }
    }

    fn report(&mut self, worker: WorkerId, report: &Report) {
        let Report {
            job, task, attempt, ..
        } = *report;
        let was_running = self.end_attempt(worker, attempt);
        match report.outcome {
            Outcome::Succeeded(ref output) => {
                let digest = output.digest;
                let offer = Offer {
                    job,
                    task,
                    attempt,
                    digest,
                };
                self.hold(worker, offer);
                if was_running {
                    self.occasion = Occasion::Success(offer);
                    self.blame.success((job, task));
                }
            }
            _ if !was_running => {}
            Outcome::Failed(ref failure) if failure.kind == FailureKind::Crash => {
                self.blame.crash(worker, (job, task));
            }
            Outcome::Failed(_) => self.blame.fault((job, task)),
            Outcome::FetchFailed {
                task,
                source,
                fault,
            } => {
                self.occasion = Occasion::FetchFailure(source.worker);
                if fault == FetchFault::Damaged {
                    self.blame.damage((job, task));
                    self.facts(job).damaged.push(source.attempt);
                }
            }
        }
    }

    fn hold(&mut self, worker: WorkerId, offer: Offer) {
        let job = self.issued.open.get(&offer.job);
        let leaves_output = job.is_some_and(|job| job.has_partitions(offer.task.stage));
        if leaves_output && self.position(worker, offer.attempt).is_none() {
            let is_news = true;
            self.outputs.push(KnownOutput {
                worker,
                offer,
                is_news,
            });
        }
    }

    pub fn position(&self, worker: WorkerId, attempt: AttemptId) -> Option<usize> {
        let mut outputs = self.outputs.iter();
        outputs.position(|held| held.worker == worker && held.offer.attempt == attempt)
    }

    /// Returns whether the attempt was running.
    pub fn end_attempt(&mut self, worker: WorkerId, attempt: AttemptId) -> bool {
        let Some(worker) = self.workers.get_mut(&worker) else {
            return false;
        };
        let mut ended = worker
            .running
            .extract_if(.., |(running, _)| *running == attempt);
        ended.next().is_some()
    }

    pub fn lose(&mut self, id: WorkerId) {
        let Some(worker) = self.remove_worker(id) else {
            return;
        };
        let tasks = worker.running.into_iter().map(|(_, task)| task);
        self.blame.worker_death(id, tasks.collect());
        for job in self.issued.open.keys() {
            let is_unadmitted = worker.is_draining || !worker.admitted.contains(job);
            self.jobs.entry(*job).or_default().false_starts += u32::from(is_unadmitted);
        }
    }

    pub fn remove_worker(&mut self, id: WorkerId) -> Option<KnownWorker> {
        let worker = self.workers.remove(&id)?;
        self.outputs.retain(|held| held.worker != id);
        self.note_refusals();
        Some(worker)
    }

    fn note_refusals(&mut self) {
        for job in self.workers.values().flat_map(|worker| &worker.refused) {
            let mut workers = self.workers.values();
            if workers.all(|worker| worker.is_draining || worker.refused.contains(job)) {
                self.jobs.entry(*job).or_default().was_refused_by_all = true;
            }
        }
    }

    pub fn facts(&mut self, job: JobId) -> &mut JobFacts {
        self.jobs.entry(job).or_default()
    }

    /// Whether a task's winning output can be read now.
    pub fn is_available(&self, job: &OpenJob, task: Task) -> bool {
        let Some(win) = job.win(task) else {
            return false;
        };
        let serves = |held: &KnownOutput| {
            held.offer.digest == win.digest
                && held.offer.task == task
                && held.offer.job == job.plan.id
                && !self.workers[&held.worker].is_silent
        };
        !job.has_partitions(task.stage) || self.outputs.iter().any(serves)
    }

    /// Whether some task of a stage has yet to run, or has lost its output while that is needed.
    pub fn may_run(&self, job: &OpenJob, stage: u32) -> bool {
        let is_missing = |index| !self.is_available(job, Task::new(stage, index as u32));
        !job.is_finished(stage)
            || (0..job.tasks(stage).len()).any(is_missing) && self.is_needed(job, stage)
    }

    /// Whether a stage is unfinished, or an unfinished task depends on its outputs.
    pub fn is_needed(&self, job: &OpenJob, stage: u32) -> bool {
        !job.is_finished(stage) || job.readers(stage).any(|reader| self.may_run(job, reader))
    }
}
