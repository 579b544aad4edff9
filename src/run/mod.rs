//! Running one job: planning it, starting what runs it, and waiting for its end.

mod builder;
mod crew;
mod options;
mod plan;
mod resume;
mod side_files;
pub(crate) mod splits;
mod spool;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use mr_core::{Cause, JobError, JobStatus, Task};
use mr_protocol::Error::Refused;
use mr_protocol::{Client, JobSpec, Update};

pub use builder::Run;
pub(crate) use options::Options;

use crate::RunError;
use crate::node::blocking;
use crew::Crew;
use plan::Draft;
use spool::Spool;

/// How long an interrupted user waits for a cluster to confirm.
const PATIENCE: Duration = Duration::from_secs(2);

/// What a job that succeeded came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The output folder.
    pub output: PathBuf,
    /// The job's own counters, and the engine's, whose names start with `mr.`.
    pub counters: BTreeMap<String, u64>,
    /// The time from its submission to its end.
    pub elapsed: Duration,
    /// All that the scheduler knows of it.
    pub status: JobStatus,
}

impl Summary {
    /// A counter's total, which is 0 if nothing was added to it.
    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).copied().unwrap_or(0)
    }
}

/// What a user's interruption does to a job.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    Cancel,
    /// Keeps a job that can be resumed, and cancels any other.
    Suspend,
}

/// A job that has been submitted.
pub(crate) struct Started {
    pub(crate) client: Client,
    pub(crate) spec: JobSpec,
    crew: Crew,
    spool: Spool,
    state: Option<PathBuf>,
    _locks: Vec<mr_store::Lock>,
}

impl Run {
    /// Everything that can be checked is checked before the output is touched.
    pub(crate) async fn launch(
        self,
        is_detached: bool,
        stop: impl Future<Output = Stop>,
    ) -> Result<Started, RunError> {
        let Self {
            app,
            name,
            job_options,
            mut options,
            transport,
            is_bare,
        } = self;
        options.check()?;
        if is_bare && (!options.is_local() || options.workers.is_some() || options.state.is_some())
        {
            let cure =
                "for workers, a cluster or a journal, add the job to an `App` and call `start`";
            return Err(RunError::Usage(format!(
                "`Run::new` runs a job in this process only; {cure}"
            )));
        }
        let mut stop = std::pin::pin!(stop);
        let job_options = job_options.map_err(RunError::Usage)?;
        let (runner, version) = app.build(&name, &job_options).map_err(RunError::Usage)?;
        let code = mr_protocol::Code {
            name,
            version,
            options: job_options,
            executable: None,
        };
        let drafting = async {
            let crew = Crew::open(&options, transport).await?;
            let spool = Spool::fill(&mut options, is_detached).await?;
            let (options, names) = (options.clone(), spool.names());
            let draft =
                blocking(move || Draft::new(code, &runner.shape(), &options, &names)).await?;
            Ok::<_, RunError>((crew, spool, draft))
        };
        let (mut crew, spool, draft) = tokio::select! {
            drafted = drafting => drafted?,
            _ = &mut stop => return Err(RunError::Cancelled),
        };
        let planned = options.clone();
        let (spec, submission, state, locks) = blocking(move || {
            let (mut state, lock) = resume::open(&planned)?.unzip();
            let (spec, submission, tie) = draft.commit(&planned, state.as_mut())?;
            Ok::<_, RunError>((
                spec,
                submission,
                state,
                lock.into_iter().chain(tie).collect(),
            ))
        })
        .await?;
        let submitted = async {
            let client = crew.start(app, &options, state)?;
            tokio::select! {
                submitted = crew.watch(client.submit(&submission)) => submitted??,
                _ = stop, if !options.coordinator.is_empty() => return Err(RunError::Cancelled),
            }
            Ok(client)
        };
        match submitted.await {
            Ok(client) => Ok(Started {
                client,
                spec,
                crew,
                spool,
                state: options.state,
                _locks: locks,
            }),
            Err(error) => {
                crew.disband().await;
                if options.state.is_none() {
                    blocking(move || spec.destination.abort()).await?;
                }
                Err(error)
            }
        }
    }
}

impl Started {
    /// Waits for the job's end, or ends it when `stop` comes first.
    pub(crate) async fn wait(
        &mut self,
        mut progress: impl FnMut(&Update),
        stop: impl Future<Output = Stop>,
    ) -> Result<JobStatus, RunError> {
        let (client, job, is_resumable) = (&self.client, self.spec.id, self.state.is_some());
        let is_here = self.crew.coordinates();
        let interrupted = async {
            if stop.await == Stop::Suspend && is_resumable {
                return RunError::Suspended;
            }
            let patience = if is_here { Duration::MAX } else { PATIENCE };
            let answer = tokio::time::timeout(patience, client.cancel(job)).await;
            if !is_here && !matches!(answer, Ok(Ok(()) | Err(Refused(_)))) {
                let cure = format!("it may go on, so end it later with `mr cancel {job}`");
                return Refused(format!("no coordinator confirmed the job's end; {cure}")).into();
            }
            // Cancelled or past cancelling, the job ends in a moment.
            std::future::pending().await
        };
        let (start, mut has_said, hint) = (Instant::now(), false, self.crew.hint().to_owned());
        let ended = client.watch(job, |update| {
            if update.workers == 0
                && start.elapsed().as_secs() > 0
                && !std::mem::replace(&mut has_said, true)
            {
                tracing::warn!("waiting for workers{hint}");
            }
            progress(update);
        });
        tokio::select! {
            ended = self.crew.watch(ended) => Ok(ended??),
            error = interrupted => Err(error),
        }
    }

    /// Stops all that was started here, and removes what is no longer needed.
    pub(crate) async fn finish(
        self,
        ended: Result<JobStatus, RunError>,
    ) -> Result<Summary, RunError> {
        let Self {
            spec,
            crew,
            spool,
            state,
            _locks,
            ..
        } = self;
        let (is_here, destination) = (crew.coordinates(), spec.destination.clone());
        match (&ended, state) {
            (Err(_), Some(_)) => crew.abandon().await,
            (_, state) => {
                crew.disband().await;
                let is_orphaned = ended.is_err() && is_here;
                blocking(move || {
                    state
                        .as_deref()
                        .map(mr_coordinator::State::remove)
                        .transpose()?;
                    Ok::<_, RunError>(is_orphaned.then(|| destination.abort()).transpose()?)
                })
                .await?;
            }
        }
        let status = ended?;
        if let Some(Err(cause)) = status.outcome {
            return Err(explain(cause, &spec));
        }
        Ok(Summary {
            output: spool
                .deliver(spec.destination.location().to_owned())
                .await?,
            counters: status.counters.clone(),
            elapsed: Duration::from_millis(
                status
                    .ended
                    .unwrap_or(status.started)
                    .saturating_sub(status.started),
            ),
            status,
        })
    }

    /// Leaves the job to its cluster.
    pub(crate) async fn detach(self) {
        self.crew.disband().await;
    }
}

/// Adds what the scheduler cannot know: the input that a task stands for, and the options to try.
fn explain(cause: JobError, spec: &JobSpec) -> RunError {
    let message = match &cause {
        JobError::Cancelled => return RunError::Cancelled,
        JobError::Task {
            cause: Cause::Reported(failure),
            attempts: 1,
            ..
        } => failure.message.clone(),
        JobError::Task {
            task: task @ Task::Map(map),
            attempts,
            cause,
        } if !matches!(cause, Cause::Reported(_)) => {
            format!(
                "{task} ({}) failed on attempt {attempts}: {cause}",
                spec.describe_split(*map)
            )
        }
        JobError::CounterLimit { limit, .. } => {
            format!(
                "more than {limit} rows are bad; raise `--skip-bad`, or leave it out to see the first"
            )
        }
        cause => cause.to_string(),
    };
    RunError::Job {
        cause: cause.into(),
        message,
    }
}
