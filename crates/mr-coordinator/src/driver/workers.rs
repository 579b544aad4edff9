//! What workers say, as events.

use std::time::Duration;

use futures_util::FutureExt;
use mr_core::{Event, JobId, Offer, WorkerId};
use mr_protocol::{FromWorker, ToWorker};

use super::actions::Chore;
use super::{Driver, Verdict};
use crate::roster::Link;

/// After a change of leader, a worker that can run a job may take this long to be back.
const REJOINING: Duration = Duration::from_secs(3);

impl Driver {
    pub(super) fn join(&mut self, worker: WorkerId, link: Link, outputs: Vec<Offer>) {
        tracing::info!("worker {} joined", link.address);
        link.send(ToWorker::Welcome {
            jobs: self.jobs.keys().copied().collect(),
            is_standing: self.is_standing,
        });
        let jobs = self
            .jobs
            .values()
            .filter(|(job, _)| link.is_for(job.spec.id));
        jobs.for_each(|(job, _)| link.send(ToWorker::Job(job.spec.clone())));
        if self.is_dismissed(&link) {
            link.send(ToWorker::Exit);
        }
        self.handle(Event::Join {
            worker,
            name: link.address.clone(),
            outputs,
        });
        link.guest.into_iter().for_each(|guest| {
            self.handle(Event::Guest {
                worker,
                host: guest.host,
            })
        });
        self.workers.0.insert(worker, link);
    }

    fn is_dismissed(&self, link: &Link) -> bool {
        self.is_over
            || link
                .guest
                .is_some_and(|guest| !self.jobs.contains_key(&guest.job))
    }

    pub(super) fn hear(&mut self, worker: WorkerId, message: Option<FromWorker>) {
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
                Event::Admit {
                    worker,
                    job,
                    preferred: is_direct,
                }
            }
            Some(FromWorker::Refuse(job, reason)) => {
                let reason = format!(
                    "worker {} cannot run the job: {reason}",
                    self.workers.name(worker)
                );
                tracing::warn!("{reason}");
                self.note_answer(worker, job, Err(reason.clone()));
                // A one-job run waits for workers that can; a cluster's are all there is.
                if self.is_standing && self.workers.all_refuse(job) {
                    self.chores.spawn(
                        tokio::time::sleep(REJOINING).map(move |()| Chore::Refused(job, reason)),
                    );
                }
                return;
            }
            None => {
                if self
                    .workers
                    .0
                    .get(&worker)
                    .is_some_and(|link| !link.answers.is_empty())
                {
                    tracing::warn!("lost worker {}", self.workers.name(worker));
                }
                // One that was told to go has exited, and is not shown as lost.
                if self
                    .workers
                    .0
                    .get(&worker)
                    .is_some_and(|link| self.is_dismissed(link))
                {
                    self.handle(Event::Drain { worker });
                }
                self.handle(Event::Lost { worker });
                self.act();
                return drop(self.workers.0.remove(&worker));
            }
        };
        self.handle(event);
    }

    fn note_answer(&mut self, worker: WorkerId, job: JobId, answer: Verdict) {
        if let Some(link) = self
            .workers
            .0
            .get_mut(&worker)
            .filter(|_| self.jobs.contains_key(&job))
        {
            link.answers.insert(job, answer);
        }
    }
}
