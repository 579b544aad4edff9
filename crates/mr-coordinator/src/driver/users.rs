//! What users ask, as events and answers.

use mr_core::{Event, JobId, JobPlan, Phase};
use mr_protocol::{ToWorker, Update};
use tokio::sync::watch;

use super::{Driver, Reply, Verdict};
use crate::job::Job;
use crate::state::Write;

/// How a job stands and, while it runs, a channel that closes at its end.
pub(crate) type Sighting = (Result<Update, String>, Option<watch::Receiver<()>>);

impl Driver {
    /// A job that is known already needs no second look, and may have no staging left to see.
    pub(super) fn submit(
        &mut self,
        plan: JobPlan,
        job: Result<Job, String>,
    ) -> Result<Event, String> {
        if self.phase(plan.id).is_none() {
            let job = job?;
            if !self.is_standing && (self.is_over || !self.jobs.is_empty()) {
                return Err(
                    "that coordinator runs one job only; start `mr coordinator` for more".into(),
                );
            }
            let (maps, reducers) = (plan.map_weights.len(), plan.reducers);
            tracing::info!(job = %plan.id, maps, reducers, "submitted {:?}", plan.name);
            let new = job.blobs.iter().filter(|(id, _)| self.blob(id).is_none());
            new.for_each(|(&id, blob)| self.write(Write::Put(id, blob.clone())));
            self.workers
                .of(plan.id)
                .for_each(|(_, link)| link.send(ToWorker::Job(job.spec.clone())));
            self.jobs
                .insert(plan.id, (job.into(), watch::Sender::new(())));
        }
        Ok(Event::Submit(plan))
    }

    pub(super) fn cancel(&self, job: JobId) -> Result<Event, String> {
        match self.phase(job).ok_or_else(|| unknown(job))? {
            Phase::Sample | Phase::Map | Phase::Reduce | Phase::Cancelled => {
                Ok(Event::Cancel { job })
            }
            _ => Err(format!("job {job} has finished, so it cannot be cancelled")),
        }
    }

    /// Handles an event, and replies once what it changed is durable.
    pub(super) fn confirm(&mut self, event: Result<Event, String>, reply: Reply<Verdict>) {
        let verdict = event.map(|event| self.handle(event));
        self.act();
        match self.sequence {
            (given, durable) if given > durable && verdict.is_ok() => {
                self.waiting.push_back((given, reply))
            }
            _ => drop(reply.send(verdict)),
        }
    }

    pub(super) fn watch(&mut self, id: JobId) -> Sighting {
        let ended = self.jobs.get(&id).map(|(_, ended)| ended.subscribe());
        let Some(mut job) = self.scheduler.job_status(id) else {
            return (Err(unknown(id)), None);
        };
        // The end is told only once the job's staging has been tidied away.
        job.outcome.take_if(|_| ended.is_some());
        (
            Ok(Update {
                job,
                workers: self.workers.ready_for(id),
                now: self.clock.now(),
            }),
            ended,
        )
    }
}

fn unknown(job: JobId) -> String {
    format!("the coordinator knows no job {job}; `mr status` lists those that it does")
}
