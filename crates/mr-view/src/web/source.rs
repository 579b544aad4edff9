//! Where the page gets what it shows.

use std::pin::Pin;
use std::sync::Arc;

use mr_core::{JobId, JobStatus, Status, Task};

use super::content::Content;
use crate::Document;

type StatusFuture = Pin<Box<dyn Future<Output = Option<Status>> + Send>>;

/// A way to get the scheduler's status, and which of its jobs to show.
#[derive(Clone)]
pub struct StatusSource {
    ask: Arc<dyn Fn() -> StatusFuture + Send + Sync>,
    only: Option<ShownJob>,
}

#[derive(Clone)]
struct ShownJob {
    id: JobId,
    input_of: Arc<dyn Fn(Task) -> Option<String> + Send + Sync>,
}

impl StatusSource {
    /// Shows all jobs. `ask` gives nothing while no coordinator leads. It must not wait for one,
    /// because `/healthz` waits for it.
    pub fn new<F>(ask: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<Status>> + Send + 'static,
    {
        Self {
            ask: Arc::new(move || Box::pin(ask())),
            only: None,
        }
    }

    /// Shows only this job, and names the input of its tasks.
    pub fn only_job(
        self,
        id: JobId,
        input_of: impl Fn(Task) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let input_of = Arc::new(input_of);
        let only = Some(ShownJob { id, input_of });
        Self { only, ..self }
    }

    pub(super) async fn status(&self) -> Option<Status> {
        (self.ask)().await
    }

    /// What the page says while there is no status.
    pub(super) fn silence(&self) -> &'static str {
        match self.only {
            Some(_) => "The job's coordinator does not answer",
            None => "Not leading: this coordinator stands by, or is too busy to answer",
        }
    }

    /// What the page shows of the job with the id `asked`. Without one, it shows the newest job
    /// that runs, or else the newest.
    pub(super) fn content(&self, status: &Status, asked: Option<&str>) -> Content {
        let is_own = |job: &&JobStatus| self.only.as_ref().is_none_or(|only| only.id == job.id);
        let mut newest_first = status.jobs.iter().rev().filter(is_own);
        let job = match asked {
            Some(id) => newest_first.find(|job| job.id.to_string() == id),
            // Of equal keys the first is taken, and `false` is the smaller.
            None => newest_first.min_by_key(|job| job.ended.is_some()),
        };
        let is_shown = |id| job.is_some_and(|job| job.id == id);
        let input_of = |task| (self.only.as_ref()?.input_of)(task);
        let mut content = Content::new(&Document::build(status, &is_shown, &input_of), asked);
        match self.only {
            Some(_) => content.is_final = job.is_some_and(|job| job.ended.is_some()),
            None => content.list_jobs(status),
        }
        content
    }

    /// Whether its one job has failed or was cancelled.
    pub(super) fn shows_failure(&self, status: &Status) -> bool {
        let own = self.only.as_ref().map(|only| only.id);
        let mut jobs = status.jobs.iter();
        jobs.any(|job| Some(job.id) == own && matches!(job.outcome, Some(Err(_))))
    }

    pub(super) fn document(&self, status: &Status) -> Document {
        match &self.only {
            Some(job) => Document::of_job(status, job.id, &*job.input_of),
            None => Document::new(status, None),
        }
    }
}
