//! Where the page gets what it shows.

use std::pin::Pin;
use std::sync::Arc;

use mr_core::{JobId, Status, Task};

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

    pub(super) fn document(&self, status: &Status) -> Document {
        match &self.only {
            Some(job) => Document::of_job(status, job.id, &*job.input_of),
            None => Document::new(status, None),
        }
    }
}
