//! Carries out what the scheduler decides.

use mr_core::{Action, Entry, Event, JobId, JobStatus, Phase, Task, Winner};
use mr_protocol::ToWorker;

use super::{Driver, Verdict};
use crate::state::{Write, Written};

/// Something that took time, and has finished.
pub(super) enum Chore {
    Published(JobId, Verdict),
    Tidied(JobId),
    /// Every worker had refused a job a moment ago.
    Refused(JobId, String),
}

impl Driver {
    pub(super) fn act(&mut self) {
        while let Some(action) = self.scheduler.poll_action() {
            match action {
                Action::Assign { worker, assignment } => {
                    let holders = self
                        .workers
                        .0
                        .iter()
                        .filter(|_| matches!(assignment.task, Task::Reduce(_)));
                    let peers = holders
                        .map(|(&id, link)| (id, link.address.clone()))
                        .collect();
                    self.workers
                        .send(worker, ToWorker::Assign(assignment, peers));
                }
                Action::Cancel { worker, attempt } => {
                    self.workers.send(worker, ToWorker::Cancel(attempt))
                }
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
                    tracing::warn!(
                        "gave up worker {}: its lease ran out",
                        self.workers.name(worker)
                    );
                    self.workers.0.remove(&worker);
                }
                Action::Exit { worker } => self
                    .workers
                    .0
                    .remove(&worker)
                    .iter()
                    .for_each(|link| link.send(ToWorker::Exit)),
                Action::Notice(notice) => self.workers.log(&notice),
            }
        }
    }

    fn publish(&mut self, id: JobId, winners: Vec<Winner>) {
        let Some((job, _)) = self.jobs.get(&id) else {
            return;
        };
        let (job, mut results) = (
            job.clone(),
            winners
                .into_iter()
                .map(|winner| winner.result)
                .collect::<Vec<_>>(),
        );
        if job.spec.skip_bad > 0 && job.spec.reducers > 0 {
            // Maps write the lists of skipped records, and their results are only in the journal.
            results.extend(
                self.scheduler
                    .snapshot()
                    .into_iter()
                    .filter_map(|entry| match entry {
                        Entry::Completed {
                            job,
                            task: Task::Map(_),
                            output,
                            ..
                        } if job == id => Some(output.result),
                        _ => None,
                    }),
            );
        }
        self.chores
            .spawn_blocking(move || Chore::Published(id, job.publish(&results)));
    }

    fn end(&mut self, status: &JobStatus) {
        let (id, has_failed) = (status.id, status.phase != Phase::Succeeded);
        tracing::info!(job = %id, "ended: {:?}", status.phase);
        let job = self
            .jobs
            .get(&id)
            .map(|(job, _)| job.clone())
            .filter(|_| has_failed);
        self.chores.spawn_blocking(move || {
            if let Some(Err(error)) = job.map(|job| job.spec.destination.abort()) {
                tracing::warn!(job = %id, "{error}");
            }
            Chore::Tidied(id)
        });
    }

    pub(super) fn finish(&mut self, chore: Chore) {
        match chore {
            Chore::Published(job, result) => self.handle(Event::Published { job, result }),
            Chore::Refused(job, reason) if self.workers.all_refuse(job) => {
                self.handle(Event::Abort { job, reason })
            }
            Chore::Refused(..) => {}
            Chore::Tidied(id) => {
                let ended = self.jobs.remove(&id);
                let unused = ended.iter().flat_map(|(job, _)| job.blobs.keys());
                unused
                    .filter(|id| self.blob(id).is_none())
                    .for_each(|&id| self.write(Write::Delete(id)));
                self.is_over = !self.is_standing;
                self.workers.end(id, self.is_over);
            }
        }
    }

    pub(super) fn write(&self, write: Write) {
        // A writer that has failed reports that itself.
        if let Some(journal) = &self.journal {
            let _ = journal.send(write);
        }
    }

    pub(super) fn written(&mut self, written: Written) {
        written
            .sequence
            .into_iter()
            .for_each(|sequence| self.persisted(sequence));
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
}
