//! The connected workers, and what each has said of each job.

use std::collections::HashMap;

use mr_core::{JobId, Notice, WorkerId};
use mr_protocol::{Guest, ToWorker};
use tokio::sync::mpsc;

/// One connection of a worker. Dropping it closes the connection.
pub(crate) struct Link {
    /// Tells this connection from an earlier one of the same worker.
    pub(crate) serial: u64,
    pub(crate) address: String,
    pub(crate) guest: Option<Guest>,
    /// It holds at most a few messages for each of the worker's slots, heartbeats and jobs.
    pub(crate) outbox: mpsc::UnboundedSender<ToWorker>,
    /// Whether it is ready for a job, or why not.
    pub(crate) answers: HashMap<JobId, Result<(), String>>,
}

impl Link {
    pub(crate) fn is_for(&self, job: JobId) -> bool {
        self.guest.is_none_or(|guest| guest.job == job)
    }

    pub(crate) fn send(&self, message: ToWorker) {
        // A closed connection is reported by its own task.
        let _ = self.outbox.send(message);
    }
}

#[derive(Default)]
pub(crate) struct Roster(pub(crate) HashMap<WorkerId, Link>);

impl Roster {
    pub(crate) fn send(&self, worker: WorkerId, message: ToWorker) {
        self.0
            .get(&worker)
            .into_iter()
            .zip([message])
            .for_each(|(link, message)| link.send(message));
    }

    pub(crate) fn of(&self, job: JobId) -> impl Iterator<Item = (&WorkerId, &Link)> {
        self.0.iter().filter(move |(_, link)| link.is_for(job))
    }

    pub(crate) fn ready_for(&self, job: JobId) -> usize {
        self.of(job)
            .filter(|(_, link)| link.answers.get(&job).is_some_and(Result::is_ok))
            .count()
    }

    pub(crate) fn all_refuse(&self, job: JobId) -> bool {
        self.of(job)
            .all(|(_, link)| link.answers.get(&job).is_some_and(Result::is_err))
    }

    /// Tells each worker that a job has ended, and lets go of those that came only for it.
    pub(crate) fn end(&mut self, job: JobId, is_last: bool) {
        for link in self.0.values_mut().filter(|link| link.is_for(job)) {
            link.answers.remove(&job);
            link.send(if is_last || link.guest.is_some() {
                ToWorker::Exit
            } else {
                ToWorker::Forget(job)
            });
        }
    }

    pub(crate) fn name(&self, worker: WorkerId) -> String {
        self.0
            .get(&worker)
            .map_or(worker.to_string(), |link| link.address.clone())
    }

    /// Logs a notice with the workers' addresses in place of their ids.
    pub(crate) fn log(&self, notice: &Notice) {
        let (text, workers) = (
            notice.to_string(),
            match *notice {
                Notice::AttemptFailed(ref failed) => vec![failed.worker],
                Notice::Unreachable { holder, from, .. } => vec![holder, from],
                Notice::Silent { worker }
                | Notice::SetAside { worker, .. }
                | Notice::BackupStarted { worker, .. } => vec![worker],
                Notice::Damaged { holder, .. } => vec![holder],
                _ => Vec::new(),
            },
        );
        let text = workers.into_iter().fold(text, |text, worker| {
            text.replacen(&worker.to_string(), &self.name(worker), 1)
        });
        match notice {
            // A failure that ends the job is its error, and one that a retry cures is no news.
            Notice::AttemptFailed(_) | Notice::BackupStarted { .. } => tracing::info!("{text}"),
            _ => tracing::warn!("{text}"),
        }
    }
}
