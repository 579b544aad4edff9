//! A run from its launch to its end.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use mr_core::{JobError, JobId, JobStatus};
use mr_protocol::Error::Refused;
use mr_protocol::{Client, HeldOutput, JobSpec, Update};

use super::options::Options;
use super::plan::{Draft, Planned};
use super::processes::Processes;
use super::shaping::Requested;
use super::spool::Spool;
use super::summary::Summary;
use super::{advice, leftovers, resume};
use crate::app::App;
use crate::error::RunError;
use crate::node::blocking;

/// How long an interrupted user waits for a cluster to confirm.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);
/// A job that has had no worker for this long says so.
const LONG_WAIT: Duration = Duration::from_secs(1);

/// Ends when the user wants the job to stop.
pub(crate) type Interrupted<'a> = LocalBoxFuture<'a, ()>;

/// A job that has been submitted.
pub(crate) struct Started {
    pub(crate) client: Client,
    pub(crate) spec: Arc<JobSpec>,
    options: Options,
    processes: Processes,
    spool: Spool,
    /// The output's place, if a cluster's coordinator holds it for this process.
    held: Option<HeldOutput>,
    _locks: Vec<mr_store::Lock>,
}

/// A job that has succeeded.
pub(crate) struct FinishedRun {
    pub(crate) summary: Summary,
    /// It has the output, if the user named no folder.
    pub(super) spool: Spool,
}

impl Started {
    /// Plans and submits a job, unless `interrupted` ends first. Everything that can be checked is
    /// checked before the output is touched.
    pub(super) async fn launch(
        app: App,
        job: Requested,
        mut options: Options,
        mut interrupted: Interrupted<'_>,
    ) -> Result<Self, RunError> {
        let drafting = async {
            let processes = Processes::open(&options).await?;
            let spool = Spool::fill(&mut options).await?;
            let names = spool.names();
            let mut fitted = options.clone();
            let drafted =
                blocking(move || Draft::new(job, &mut fitted, &names).map(|draft| (draft, fitted)));
            let (draft, fitted) = drafted.await?;
            options = fitted;
            let mut held = None;
            if options.is_on_cluster() && options.is_to_stdout() {
                let id = JobId(fastrand::u64(..));
                held = Some(HeldOutput::reserve(&processes.client, id).await?);
            }
            Ok::<_, RunError>((processes, spool, draft, held))
        };
        let (processes, spool, draft, held) = tokio::select! {
            drafted = drafting => drafted?,
            _ = &mut interrupted => return Err(RunError::Cancelled),
        };

        let same_options = options.clone();
        let Planned {
            spec,
            submission,
            state,
            locks,
        } = match &held {
            Some(held) => {
                let spec = draft.spec(held.job, held.destination.clone(), &options);
                blocking(move || draft.into_planned(spec, &same_options)).await
            }
            None => blocking(move || resume::plan(draft, &same_options)).await?,
        };
        let mut started = Self {
            client: processes.client.clone(),
            spec: spec.into(),
            options,
            processes,
            spool,
            held,
            _locks: locks,
        };
        let submitted = async {
            let dir = leftovers::scratch_dir(&started.options, started.spec.id);
            started.processes.start(app, &started.options, dir, state)?;
            tokio::select! {
                submitted = started.processes.supervise(started.client.submit(&submission)) => Ok(submitted??),
                _ = interrupted, if started.options.is_on_cluster() => Err(RunError::Cancelled),
            }
        };
        if let Err(error) = submitted.await {
            let is_staged_here = started.held.is_none();
            if let Some(held) = started.held {
                held.discard().await;
            }
            started.processes.dismiss().await;
            if is_staged_here && started.options.state.is_none() {
                let discard = move || leftovers::discard(&started.options, &started.spec);
                // Why the job did not start matters more than what it leaves behind.
                if let Err(error) = blocking(discard).await {
                    tracing::warn!("{error}");
                }
            }
            return Err(error);
        }
        Ok(started)
    }

    /// The address that was bound, if the user asked the run to listen.
    pub(crate) fn address(&self) -> Option<String> {
        self.options
            .listen
            .as_ref()
            .and(self.processes.address.clone())
    }

    /// Waits for the job's end, or stops it when `interrupted` ends first.
    pub(crate) async fn wait(
        &mut self,
        mut progress: impl FnMut(&Update),
        interrupted: Interrupted<'_>,
    ) -> Result<JobStatus, RunError> {
        let start = Instant::now();
        let mut warning = self.processes.no_workers_warning.clone();
        let ended = self.client.watch(self.spec.id, |update| {
            if update.job.workers == 0
                && start.elapsed() >= LONG_WAIT
                && let Some(warning) = warning.take()
            {
                tracing::warn!("{warning}");
            }
            progress(update);
        });
        let stopped = async {
            interrupted.await;
            stop(&self.client, &self.spec, self.options.is_on_cluster()).await?;
            // Stopped or past stopping, the job ends in a moment.
            pending().await
        };
        let advise = async {
            advice::watch_for_slow_map(&self.client, &self.spec).await;
            pending().await
        };
        tokio::select! {
            ended = self.processes.supervise(ended) => Ok(ended??),
            unconfirmed = stopped => unconfirmed,
            never = advise => never,
        }
    }

    /// Stops all that was started here, and removes what no later run can use.
    pub(crate) async fn finish(
        self,
        ended: Result<JobStatus, RunError>,
    ) -> Result<FinishedRun, RunError> {
        let Self {
            spec,
            options,
            processes,
            mut spool,
            held,
            _locks,
            ..
        } = self;
        let has_succeeded = ended.as_ref().is_ok_and(|job| job.outcome == Some(Ok(())));
        let mut fetched = Ok(());
        match held {
            Some(held) if has_succeeded => fetched = spool.fetch(held, &options).await,
            Some(held) => held.discard().await,
            None => {}
        }
        let has_work = ended.as_ref().map_or(true, leftovers::has_finished_tasks);
        let is_kept = options.state.is_some() && !has_succeeded && has_work;
        if !is_kept {
            processes.discard_outputs();
        }
        processes.dismiss().await;
        fetched?;

        if !is_kept && !options.is_on_cluster() {
            let spec = spec.clone();
            let tidied = if has_succeeded {
                blocking(move || leftovers::tidy_after_success(&options, &spec)).await
            } else {
                blocking(move || leftovers::discard(&options, &spec)).await
            };
            // How the job ended matters more than what it leaves behind.
            if let Err(error) = tidied {
                tracing::warn!("{error}");
            }
        }

        let status = ended?;
        match status.outcome {
            Some(Err(JobError::Cancelled)) if is_kept => Err(RunError::Suspended),
            Some(Err(JobError::Cancelled)) => Err(RunError::Cancelled),
            Some(Err(cause)) => {
                let mut message = advice::explain(&cause, &spec);
                if is_kept {
                    message +=
                        "\nThe finished tasks are kept, so the same command runs only the others.";
                }
                Err(RunError::Job {
                    cause: cause.into(),
                    message,
                })
            }
            _ => {
                let output = spool
                    .deliver(spec.destination.location().to_owned())
                    .await?;
                let summary = Summary::new(output, status);
                Ok(FinishedRun { summary, spool })
            }
        }
    }

    /// Leaves the job to its cluster.
    pub(crate) async fn detach(self) {
        self.processes.dismiss().await;
    }
}

/// Asks the coordinator to stop a job. One that is elsewhere may never answer.
async fn stop(client: &Client, spec: &JobSpec, is_on_cluster: bool) -> Result<(), RunError> {
    let job = spec.id;
    if !is_on_cluster {
        // It refuses only if the job is about to end anyway.
        let _ = client.cancel(job).await;
        return Ok(());
    }
    let answer = tokio::time::timeout(CANCEL_TIMEOUT, client.cancel(job)).await;
    if !matches!(answer, Ok(Ok(()) | Err(Refused(_)))) {
        let advice = format!("it may go on, so end it later with `mr cancel {job}`");
        return Err(Refused(format!("no coordinator confirmed the job's end; {advice}")).into());
    }
    Ok(())
}
