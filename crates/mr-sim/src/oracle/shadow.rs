//! What one leader must know, worked out from its events and actions alone.

use std::collections::{BTreeMap, BTreeSet};

use mr_core::{Action, AttemptId, Entry, Event, JobId, Outcome, Phase, Status, Task, WorkerId};

use crate::{ledger::Ledger, world::Checked};

pub struct Shadow {
    /// The journal with every entry that this leader has issued, and with those that it has written.
    pub issued: Ledger,
    pub durable: Ledger,
    workers: BTreeMap<WorkerId, Standing>,
    running: BTreeMap<AttemptId, (WorkerId, JobId, Task)>,
    /// The running attempt whose success is the event being handled.
    succeeded: Option<AttemptId>,
}

#[derive(Default)]
struct Standing {
    requests: u32,
    admitted: BTreeSet<JobId>,
    draining: bool,
}

impl Shadow {
    pub fn new(ledger: Ledger) -> Self {
        Self {
            issued: ledger.clone(),
            durable: ledger,
            workers: BTreeMap::new(),
            running: BTreeMap::new(),
            succeeded: None,
        }
    }

    pub fn observe(&mut self, event: &Event) {
        self.succeeded = None;
        match event {
            Event::Join { worker, .. } => {
                self.forget(*worker);
                self.workers.insert(*worker, Standing::default());
            }
            Event::Lost { worker } => self.forget(*worker),
            Event::Admit { worker, job, .. } => {
                self.update(*worker, |it| _ = it.admitted.insert(*job))
            }
            Event::Request { worker } => self.update(*worker, |it| it.requests += 1),
            Event::Drain { worker } => self.update(*worker, |it| it.draining = true),
            Event::Report { report, .. } => {
                let running = self.running.remove(&report.attempt).is_some();
                let succeeded = matches!(report.outcome, Outcome::Succeeded(_));
                self.succeeded = (running && succeeded).then_some(report.attempt);
            }
            _ => {}
        }
    }

    pub fn check(&mut self, action: &Action) -> Checked {
        match action {
            Action::Assign { worker, assignment } => {
                let (job, task) = (assignment.job, assignment.task);
                let gone = assignment
                    .sources
                    .iter()
                    .find(|source| !self.workers.contains_key(&source.worker));
                ensure!(
                    gone.is_none(),
                    "{task} was sent to fetch from a lost worker: {gone:?}"
                );
                let standing = self
                    .workers
                    .get_mut(worker)
                    .filter(|it| it.requests > 0 && !it.draining);
                let standing = standing
                    .ok_or_else(|| format!("{task} went to a worker that wants no task"))?;
                ensure!(
                    standing.admitted.contains(&job),
                    "{task} went to a worker that was not admitted"
                );
                standing.requests -= 1;
                let place = (*worker, job, task);
                ensure!(
                    !self.running.values().any(|&other| other == place),
                    "{task} runs twice on one worker"
                );
                self.running.insert(assignment.attempt, place);
            }
            Action::Cancel { attempt, .. } => _ = self.running.remove(attempt),
            Action::Persist { entry, .. } => {
                if let Entry::Completed { task, attempt, .. } = entry {
                    ensure!(
                        self.succeeded == Some(*attempt),
                        "attempt {attempt} won {task} after it had ended"
                    );
                }
                self.issued.apply(entry);
            }
            Action::TimedOut { worker } => self.forget(*worker),
            Action::Exit { worker } => {
                let busy = self.running.values().any(|(host, ..)| host == worker);
                let draining = self.workers.remove(worker).is_some_and(|it| it.draining);
                ensure!(
                    draining && !busy,
                    "worker {worker} was told to exit too soon"
                );
            }
            Action::Publish { .. } | Action::Ended(_) | Action::Notice(_) => {}
        }
        Ok(())
    }

    pub fn check_status(&self, status: &Status) -> Checked {
        let shown = status
            .timeline
            .iter()
            .filter(|attempt| attempt.ended.is_none());
        let shown: BTreeMap<_, _> = shown
            .map(|it| (it.attempt, (it.worker, it.job, it.task)))
            .collect();
        ensure!(
            shown == self.running,
            "the status shows {shown:?} running, not {:?}",
            self.running
        );
        for job in status.jobs.iter().filter(|job| job.phase == Phase::Reduce) {
            let (mut running, mut won) = (0, 0);
            for task in (0..job.reduces.total()).map(Task::Reduce) {
                running += u32::from(
                    self.running
                        .values()
                        .any(|&(_, id, other)| (id, other) == (job.id, task)),
                );
                won += u32::from(self.issued.winner(job.id, task).is_some());
            }
            let counts = job.reduces;
            ensure!(
                (counts.running, counts.completed) == (running, won),
                "the status miscounts: {counts:?}"
            );
            ensure!(
                job.weight_done <= job.weight_total,
                "the status shows more weight done than there is"
            );
        }
        Ok(())
    }

    fn update(&mut self, worker: WorkerId, change: impl FnOnce(&mut Standing)) {
        if let Some(standing) = self.workers.get_mut(&worker) {
            change(standing);
        }
    }

    fn forget(&mut self, worker: WorkerId) {
        self.workers.remove(&worker);
        self.running.retain(|_, (host, ..)| *host != worker);
    }
}
