//! What users ask, as events and answers.

use mr_core::{Event, JobId, JobPlan, Phase, Rejection};
use mr_protocol::Update;

use super::{Confirmation, Driver, RunningJob};
use crate::command::{Acceptance, Reply, WatchReply};
use crate::job::SubmittedJob;
use crate::journal::Write;

impl Driver {
    pub(super) fn submit(
        &mut self,
        plan: JobPlan,
        job: SubmittedJob,
        visibility: Acceptance,
    ) -> Acceptance {
        let id = plan.id;
        let known = self.scheduler.job_status(id);
        // A job that is known already may have been published, and have no staging left to see.
        if known.is_none() {
            visibility?;
        }
        if known.is_none_or(|known| known.is_waiting) {
            let maps: usize = job.spec.splits.iter().map(Vec::len).sum();
            let reducers = job.spec.reducers;
            tracing::info!(job = %id, maps, reducers, "submitted {:?}", plan.name);
            // The files are stored first, so that no journal names one that it lacks.
            for (&blob, contents) in &job.blobs {
                if self.blob(&blob).is_none() {
                    self.write(Write::Put(blob, contents.clone()));
                }
            }
            self.jobs.insert(id, RunningJob::new(job));
        }
        self.handle(Event::Submit(plan));
        let Some(rejection) = self.act() else {
            return Ok(());
        };
        self.remove_job(id);
        Err(explain_rejection(rejection))
    }

    pub(super) fn cancel(&mut self, job: JobId) -> Acceptance {
        self.handle(Event::Cancel { job });
        match self.act() {
            Some(rejection) if self.phase(job) != Some(Phase::Cancelled) => {
                Err(explain_rejection(rejection))
            }
            _ => Ok(()),
        }
    }

    /// Replies to a request once what it changed is durable.
    pub(super) fn confirm(&mut self, verdict: Acceptance, reply: Reply<Acceptance>) {
        if verdict.is_ok() && self.issued > self.persisted {
            self.confirmations.push_back(Confirmation {
                sequence: self.issued,
                reply,
            });
        } else {
            let _ = reply.send(verdict);
        }
    }

    pub(super) fn watch(&mut self, id: JobId) -> WatchReply {
        let Some(mut job) = self.scheduler.job_status(id) else {
            let update = Err(explain_rejection(Rejection::UnknownJob(id)));
            return WatchReply { update, end: None };
        };
        let end = self.jobs.get(&id).map(|running| running.end.subscribe());
        // The end is told only once the job's staging has been tidied away.
        if end.is_some() {
            job.outcome = None;
        }
        let now = self.clock.now();
        self.clock.correct_job(&mut job);
        let update = Ok(Update {
            job,
            now: self.clock.time_of_day(now),
        });
        WatchReply { update, end }
    }
}

/// Why a request was rejected, and what its user can do about that.
pub fn explain_rejection(rejection: Rejection) -> String {
    match rejection {
        Rejection::UnknownJob(job) => {
            format!("the coordinator knows no job {job}; `mr status` lists those that it does")
        }
        Rejection::NotRunning(job) => format!("job {job} has finished, so it cannot be cancelled"),
        Rejection::OneJobOnly => {
            "that coordinator runs one job only; start `mr coordinator` for more".into()
        }
        other => other.to_string(),
    }
}
