//! A worker's jobs, attempts and outputs.

use alloc::{collections::BTreeSet, string::String, vec::Vec};

use bytes::Bytes;

use super::{Exit, KnownJob, OwnAttempt, Readiness, Worker, WorkerAction, limits};
use crate::{
    Assignment, AttemptId, Event, Failure, FailureKind, JobId, Offer, OpenJob, Outcome, Progress,
    Report, WorkerId,
};

impl Worker {
    /// Forgets every job but these.
    pub(super) fn keep_only(&mut self, open: &[OpenJob]) {
        let mut ended: BTreeSet<JobId> = self
            .jobs
            .keys()
            .chain(self.outputs.keys())
            .copied()
            .collect();
        self.unresumable_jobs.clear();
        for &job in open {
            ended.remove(&job.id);
            self.note_open(job);
        }
        for job in ended {
            self.forget(job);
        }
    }

    fn note_open(&mut self, job: OpenJob) {
        if job.resumable {
            self.unresumable_jobs.remove(&job.id);
        } else {
            self.unresumable_jobs.insert(job.id);
        }
    }

    pub(super) fn forget(&mut self, job: JobId) {
        self.unload(job);
        self.unresumable_jobs.remove(&job);
        self.copying.retain(|&(copied_for, _)| copied_for != job);
        if let Some(outputs) = self.outputs.remove(&job) {
            let attempts = outputs.into_keys().collect();
            self.actions.push_back(WorkerAction::Free { job, attempts });
        }
    }

    pub(super) fn unload(&mut self, job: JobId) {
        if self.jobs.remove(&job).is_some() {
            self.actions.push_back(WorkerAction::Unload { job });
        }
    }

    pub(super) fn prepare(&mut self, open: OpenJob, spec: Bytes) {
        self.note_open(open);
        let job = open.id;
        // A resumed job may come with another spec, and is then prepared afresh.
        let known = self.jobs.get(&job).filter(|known| known.spec == spec);
        match known.map(|known| known.readiness) {
            Some(Readiness::Ready { preferred }) => {
                self.send(Event::Admit {
                    worker: self.id(),
                    job,
                    preferred,
                });
            }
            Some(Readiness::Preparing) => {}
            None => {
                self.unload(job);
                let readiness = Readiness::Preparing;
                self.jobs.insert(
                    job,
                    KnownJob {
                        spec: spec.clone(),
                        readiness,
                    },
                );
                self.actions.push_back(WorkerAction::Prepare { job, spec });
            }
        }
    }

    pub(super) fn prepared(&mut self, job: JobId, preferred: bool) {
        if let Some(known) = self.jobs.get_mut(&job)
            && known.readiness == Readiness::Preparing
        {
            known.readiness = Readiness::Ready { preferred };
            self.send(Event::Admit {
                worker: self.id(),
                job,
                preferred,
            });
        }
    }

    pub(super) fn refuse(&mut self, job: JobId, reason: String) {
        if self.readiness(job) != Some(Readiness::Preparing) {
            return;
        }
        self.unload(job);
        let reason = limits::message(reason);
        self.send(Event::Refuse {
            worker: self.id(),
            job,
            reason: reason.clone(),
        });
        if self.is_for_one_job {
            self.exit(Exit::Refused(reason));
        }
    }

    fn readiness(&self, job: JobId) -> Option<Readiness> {
        self.jobs.get(&job).map(|known| known.readiness)
    }

    pub(super) fn start(&mut self, assignment: Assignment) {
        // Neither happens unless a message came twice or out of turn. The scheduler takes back an
        // attempt that heartbeats omit.
        let is_stale = Some(assignment.attempt) <= self.last_attempt;
        if is_stale || self.running.len() >= self.config.slots as usize {
            return;
        }
        self.last_attempt = Some(assignment.attempt);
        if !matches!(
            self.readiness(assignment.job),
            Some(Readiness::Ready { .. })
        ) {
            let failure = Failure::new(FailureKind::Worker, "the worker is not ready for the job");
            return self.report(assignment.report(Outcome::Failed(failure)));
        }
        let attempt = OwnAttempt {
            task: assignment.task,
            leaves_output: assignment.partitions > 0,
            progress: Progress::new(assignment.attempt, 0),
        };
        self.running.insert(assignment.attempt, attempt);
        self.actions.push_back(WorkerAction::Run(assignment));
    }

    /// The attempt may be in a call that never returns, so its slot does not wait for it.
    pub(super) fn cancel(&mut self, attempt: AttemptId) {
        if self.running.remove(&attempt).is_some() {
            self.actions.push_back(WorkerAction::Stop { attempt });
            self.request_work();
        }
    }

    pub(super) fn progressed(&mut self, progress: Progress) {
        if let Some(attempt) = self.running.get_mut(&progress.attempt) {
            attempt.progress = limits::progress(progress);
        }
    }

    pub(super) fn finished(&mut self, job: JobId, attempt: AttemptId, outcome: Outcome) {
        let has_succeeded = matches!(outcome, Outcome::Succeeded(_));
        let Some(own) = self.running.remove(&attempt) else {
            if has_succeeded {
                self.free_unless_held(job, attempt);
            }
            return;
        };
        let task = own.task;
        let outcome = limits::outcome(outcome);
        match &outcome {
            Outcome::Succeeded(output) if own.leaves_output => {
                self.keep(Offer {
                    job,
                    task,
                    attempt,
                    digest: output.digest,
                });
            }
            Outcome::Failed(_) if has_succeeded => self.free_unless_held(job, attempt),
            _ => {}
        }
        self.report(Report {
            job,
            task,
            attempt,
            outcome,
        });
    }

    fn report(&mut self, report: Report) {
        self.send(Event::Report {
            worker: self.id(),
            report,
        });
        self.request_work();
    }

    pub(super) fn copy(&mut self, offer: Offer, from: WorkerId) {
        if self.holds(offer.job, offer.attempt) {
            self.send(Event::Copied {
                worker: self.id(),
                offer,
            });
        } else if self.copying.insert((offer.job, offer.attempt)) {
            self.actions.push_back(WorkerAction::Copy { offer, from });
        }
    }

    pub(super) fn copied(&mut self, offer: Offer) {
        if self.copying.remove(&(offer.job, offer.attempt)) {
            self.keep(offer);
            self.send(Event::Copied {
                worker: self.id(),
                offer,
            });
        } else {
            self.free_unless_held(offer.job, offer.attempt);
        }
    }

    pub(super) fn copy_failed(&mut self, offer: Offer) {
        let Offer {
            job, task, attempt, ..
        } = offer;
        if self.copying.remove(&(job, attempt)) {
            self.send(Event::CopyFailed {
                worker: self.id(),
                job,
                task,
            });
        }
    }

    pub(super) fn release(&mut self, job: JobId, attempts: Vec<AttemptId>) {
        if let Some(outputs) = self.outputs.get_mut(&job) {
            for attempt in &attempts {
                outputs.remove(attempt);
            }
        }
        self.actions.push_back(WorkerAction::Free { job, attempts });
    }

    fn holds(&self, job: JobId, attempt: AttemptId) -> bool {
        self.outputs
            .get(&job)
            .is_some_and(|outputs| outputs.contains_key(&attempt))
    }

    /// Frees an output that came too late to be wanted.
    fn free_unless_held(&mut self, job: JobId, attempt: AttemptId) {
        if !self.holds(job, attempt) {
            let attempts = Vec::from([attempt]);
            self.actions.push_back(WorkerAction::Free { job, attempts });
        }
    }
}
