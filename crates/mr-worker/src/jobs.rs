//! The jobs that a worker has taken on. They outlast any one leader.

use std::collections::HashMap;
use std::sync::Arc;

use mr_core::JobId;
use mr_protocol::{FromWorker, Guest, JobSpec};
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Shared;
use crate::files::Relay;
use crate::job::{Job, PROGRAM, Prepared, Unprepared};

#[derive(Default)]
pub(crate) struct Jobs {
    held: HashMap<JobId, Held>,
    preparing: JoinSet<(JobId, Result<Prepared, Unprepared>)>,
    guests: JoinSet<(JobId, Result<(), String>)>,
}

enum Held {
    Preparing,
    /// This worker runs the job's tasks.
    Loaded(Arc<Job>),
    /// It runs the job's own program, which does. Dropping this tells it to quit.
    Hosted {
        _quit: DropGuard,
    },
}

impl Jobs {
    /// Starts to get ready for a job, or gives the message that says that this worker is.
    pub(crate) fn take_on(&mut self, spec: Arc<JobSpec>, relay: Relay) -> Option<FromWorker> {
        let id = spec.id;
        self.held.entry(id).or_insert_with(|| {
            self.preparing
                .spawn_blocking(move || (id, Job::prepare(spec, &relay)));
            Held::Preparing
        });
        self.loaded(id).map(|job| job.ready())
    }

    pub(crate) fn loaded(&self, job: JobId) -> Option<&Arc<Job>> {
        if let Held::Loaded(job) = self.held.get(&job)? {
            Some(job)
        } else {
            None
        }
    }

    /// Waits until this worker is ready for one more job, or finds that it cannot be. It is cancel-safe.
    pub(crate) async fn next(
        &mut self,
        shared: &Shared,
    ) -> Result<FromWorker, (JobId, Unprepared)> {
        loop {
            let (id, prepared) = tokio::select! {
                Some(prepared) = self.preparing.join_next() => prepared.expect("preparing catches panics"),
                Some(ended) = self.guests.join_next() => match ended {
                    Ok((id, Err(reason))) => (id, Err(Unprepared::Refused(reason))),
                    _ => continue,
                },
                else => std::future::pending().await,
            };
            let Some(held) = self.held.get_mut(&id) else {
                continue;
            };
            match prepared {
                Ok(Prepared::Loaded(job)) => {
                    let ready = job.ready();
                    *held = Held::Loaded(job.into());
                    return Ok(ready);
                }
                Ok(Prepared::Foreign(folder)) => {
                    let program = folder.path().join(PROGRAM);
                    let loan = shared.pool.lend_half();
                    let guest = Guest {
                        job: id,
                        host: shared.id,
                        pool: loan.size(),
                    };
                    let (drain, quit) = (shared.drain.clone(), CancellationToken::new());
                    let hosted = shared.config.catalog.host(
                        &program,
                        guest,
                        folder.path(),
                        drain,
                        quit.clone(),
                    );
                    *held = Held::Hosted {
                        _quit: quit.drop_guard(),
                    };
                    self.guests.spawn(async move {
                        let _kept = (folder, loan);
                        (id, hosted.await)
                    });
                }
                Err(cause) => {
                    self.held.remove(&id);
                    return Err((id, cause));
                }
            }
        }
    }

    /// Lets go of the other jobs. Dropping what it returns removes their files.
    pub(crate) fn retain(&mut self, keep: impl Fn(JobId) -> bool) -> Vec<Arc<Job>> {
        let ended = self
            .held
            .extract_if(|&job, _| !keep(job))
            .filter_map(|(_, held)| match held {
                Held::Loaded(job) => Some(job),
                Held::Hosted { .. } | Held::Preparing => None,
            });
        ended.collect()
    }

    /// Forgets what was being fetched from a leader that has been left.
    pub(crate) fn stop_preparing(&mut self) {
        self.held.retain(|_, held| !matches!(held, Held::Preparing));
        self.preparing.detach_all();
    }

    pub(crate) async fn outlive_guests(&mut self) {
        while self.guests.join_next().await.is_some() {}
    }
}
