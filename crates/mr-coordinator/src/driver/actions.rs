//! Carries out what the scheduler decides.

use mr_core::{Action, Event, JobId, JobStatus, Notice, Phase, Rejection};

use super::Driver;
use crate::command::Acceptance;
use crate::journal::{Write, WrittenBatch};

/// Something that took time, and has finished.
pub(super) enum Completion {
    Published(JobId, Acceptance),
    /// What an ended job had staged is gone.
    Tidied(JobId),
}

impl Driver {
    /// Carries out every action that waits, and returns the last rejection among them.
    pub(super) fn act(&mut self) -> Option<Rejection> {
        let mut last_rejection = None;
        while let Some(action) = self.scheduler.poll_action() {
            match action {
                Action::Persist { sequence, entry } => {
                    self.issued = sequence;
                    match self.journal {
                        Some(_) => self.write(Write::Entry(sequence, entry)),
                        None => self.persisted(sequence),
                    }
                }
                Action::Publish { job, .. } => self.publish(job),
                Action::Ended(status) => self.end(&status),
                Action::Notice(notice) => self.log(&notice),
                // The worker may be frozen or cut off, so its connection is closed from this end.
                Action::TimedOut { worker } => {
                    let address = self.workers.address(worker);
                    tracing::warn!("gave up worker {address}: its lease ran out");
                    self.workers.disconnect(worker);
                }
                action => match (action.recipient(), action) {
                    (Some(worker), action) => self.workers.send(worker, action),
                    (None, Action::Rejected(rejection)) => {
                        tracing::debug!("{rejection}");
                        last_rejection = Some(rejection);
                    }
                    (None, action) => unreachable!("{action:?} is for a worker"),
                },
            }
        }
        last_rejection
    }

    fn log(&self, notice: &Notice) {
        let text = self.scheduler.describe(notice);
        match notice {
            // A failure that ends the job is its error, and one that a retry cures is no news.
            Notice::AttemptFailed(_) | Notice::BackupStarted { .. } | Notice::Copying { .. } => {
                tracing::info!("{text}");
            }
            _ => tracing::warn!("{text}"),
        }
    }

    /// A task of any stage may have staged files: maps write the lists of skipped records.
    fn publish(&mut self, id: JobId) {
        let Some(job) = self.job(id) else { return };
        let stages = 0..job.spec.stages.len() as u32;
        let winners = stages
            .flat_map(|stage| self.scheduler.results(id, stage))
            .flatten()
            .collect();
        self.background
            .spawn_blocking(move || Completion::Published(id, job.publish(winners)));
    }

    fn end(&mut self, status: &JobStatus) {
        let id = status.id;
        tracing::info!(job = %id, "ended: {:?}", status.phase);
        if status.is_waiting {
            // All that it has staged and stored stays for the run that resumes it.
            self.jobs.remove(&id);
            return;
        }
        let failed = self.job(id).filter(|_| status.phase != Phase::Succeeded);
        self.background.spawn_blocking(move || {
            if let Some(job) = failed
                && let Err(error) = job.spec.destination.abort()
            {
                tracing::warn!(job = %id, "{error}");
            }
            Completion::Tidied(id)
        });
    }

    pub(super) fn finish(&mut self, completion: Completion) {
        match completion {
            Completion::Published(job, result) => self.handle(Event::Published { job, result }),
            Completion::Tidied(job) => self.remove_job(job),
        }
    }

    /// Lets go of a job, and of the stored files that no other needs.
    pub(super) fn remove_job(&mut self, id: JobId) {
        let Some(removed) = self.jobs.remove(&id) else {
            return;
        };
        for blob in removed.job.blobs.keys() {
            if self.blob(blob).is_none() {
                self.write(Write::Delete(*blob));
            }
        }
    }

    pub(super) fn write(&self, write: Write) {
        // A writer that has failed reports that itself.
        if let Some(journal) = &self.journal {
            let _ = journal.send(write);
        }
    }

    pub(super) fn written(&mut self, written: WrittenBatch) {
        if let Some(sequence) = written.sequence {
            self.persisted(sequence);
        }
        if written.wants_snapshot {
            self.act();
            self.write(Write::Snapshot(self.scheduler.snapshot()));
        }
    }

    fn persisted(&mut self, sequence: u64) {
        self.persisted = sequence;
        self.handle(Event::Persisted { sequence });
        while let Some(confirmation) = self
            .confirmations
            .pop_front_if(|confirmation| confirmation.sequence <= sequence)
        {
            let _ = confirmation.reply.send(Ok(()));
        }
    }
}
