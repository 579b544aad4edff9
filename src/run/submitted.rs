//! A run that an async program watches, waits for or cancels.

use std::pin::Pin;
use std::task::{Context, Poll};

use mr_core::{JobId, JobStatus};
use mr_view::Allowed;
use tokio::sync::{oneshot, watch};

use super::builder::Run;
use super::started::FinishedRun;
use super::summary::Summary;
use crate::error::RunError;
use crate::node::BackgroundWork;

/// A job that is under way.
///
/// It is a future for any executor, and ends with the job. The job goes on whether or not this is
/// polled. Dropping it stops the job, as Ctrl-C would.
#[must_use = "a job stops when this is dropped"]
pub struct Submitted {
    under_way: UnderWay,
    statuses: watch::Receiver<Option<JobStatus>>,
    background: BackgroundWork<FinishedRun>,
}

/// What is known once a coordinator has taken a job.
struct UnderWay {
    id: JobId,
    address: Option<String>,
}

impl Run {
    /// Starts the job, and returns once its coordinator has taken it.
    pub async fn submit(self) -> Result<Submitted, RunError> {
        let (report, under_way) = oneshot::channel();
        let (latest, statuses) = watch::channel(None);
        let mut background = self.spawn_reporting(Allowed::default(), report, latest)?;
        Ok(Submitted {
            under_way: background.await_start(under_way).await?,
            statuses,
            background,
        })
    }

    /// Starts the job for a caller that only waits for its end.
    pub(super) fn spawn(self, display: Allowed) -> Result<BackgroundWork<FinishedRun>, RunError> {
        let (report, _unheard) = oneshot::channel();
        self.spawn_reporting(display, report, watch::Sender::new(None))
    }

    fn spawn_reporting(
        self,
        display: Allowed,
        report: oneshot::Sender<UnderWay>,
        latest: watch::Sender<Option<JobStatus>>,
    ) -> Result<BackgroundWork<FinishedRun>, RunError> {
        // A program that forgot this call would otherwise start its job again on every worker.
        self.app.work_if_asked();
        BackgroundWork::start(async move |stop| {
            let mut started = self.launch(Box::pin(stop.cancelled())).await?;
            let _ = report.send(UnderWay {
                id: started.spec.id,
                address: started.address(),
            });
            let mut note = |status: &JobStatus| drop(latest.send(Some(status.clone())));
            let interrupted = Box::pin(stop.cancelled());
            let followed = started.follow(display, &mut note, interrupted).await;
            started.finish(followed.ended).await
        })
    }

    /// Runs the job under any executor. Dropping the future stops it, as Ctrl-C would.
    pub async fn run_async(self) -> Result<Summary, RunError> {
        self.submit().await?.await
    }
}

impl Submitted {
    /// The job's id.
    pub fn id(&self) -> JobId {
        self.under_way.id
    }

    /// The address that was bound, if the run [listens](Run::listen) for workers.
    pub fn address(&self) -> Option<&str> {
        self.under_way.address.as_deref()
    }

    /// Waits for a newer status than the last, of which there are a few each second. After the one
    /// that has the job's outcome, it gives nothing. It is cancel-safe.
    pub async fn progress(&mut self) -> Option<JobStatus> {
        self.statuses.changed().await.ok()?;
        self.statuses.borrow_and_update().clone()
    }

    /// Stops the job, and waits until it has tidied up. That gives [`RunError::Cancelled`], or
    /// [`RunError::Suspended`] if it can be resumed, unless the job had already ended.
    pub async fn cancel(self) -> Result<Summary, RunError> {
        self.background.stop();
        self.await
    }
}

impl Future for Submitted {
    type Output = Result<Summary, RunError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let ended = Pin::new(&mut self.background).poll(context);
        ended.map_ok(|finished| finished.summary)
    }
}

impl std::fmt::Debug for Submitted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Submitted").field(&self.id()).finish()
    }
}
