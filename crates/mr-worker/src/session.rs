//! A worker's time with one leader. Its attempts end with it; its jobs and map outputs stay.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Fuse, FusedFuture, FutureExt};
use mr_core::{Assignment, AttemptId, Failure, FailureKind, JobId, Offer, Outcome, Task, WorkerId};
use mr_data::Body;
use mr_protocol::{FromWorker, Join, Leader, Request, ToWorker};
use mr_transport::Sender;
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use crate::attempt::Attempt;
use crate::files::Relay;
use crate::job::Unprepared;
use crate::jobs::Jobs;
use crate::{Error, Shared, address};

const HEARTBEAT: Duration = Duration::from_millis(250);
/// After this many unanswered heartbeats another leader is looked for, and after that many this one
/// is given up. They are counted, not timed, so that a worker that was frozen blames nobody.
const DOUBT: u32 = 8;
const DESPAIR: u32 = 48;

pub(crate) enum End {
    Exit,
    Replaced(Box<Leader>),
    Lost { is_standing: bool },
}

/// What an attempt's thread ends with.
type Done = (AttemptId, Outcome, Option<Arc<Body>>);

pub(crate) struct Session<'a> {
    shared: &'a Arc<Shared>,
    jobs: &'a mut Jobs,
    running: HashMap<AttemptId, Arc<Attempt>>,
    outbox: Vec<FromWorker>,
    /// It holds at most one message for each attempt.
    done: mpsc::UnboundedSender<Done>,
    address: String,
    peer: String,
    is_standing: bool,
    left: CancellationToken,
}

impl<'a> Session<'a> {
    /// `bound` is where this worker serves its outputs.
    pub(crate) async fn run(
        shared: &'a Arc<Shared>,
        leader: Leader,
        bound: &str,
        jobs: &'a mut Jobs,
    ) -> Result<End, Error> {
        let Leader {
            stream,
            address,
            id,
        } = leader;
        let config = &shared.config;
        let advertised = address::advertised(config.advertise.as_deref(), bound, stream.local_ip());
        tracing::info!(
            "joined {address} as {advertised}, with {} slots",
            config.slots
        );
        let join = Join {
            worker: shared.id,
            address: advertised,
            guest: config.guest,
            outputs: shared.shelf.offers(),
        };
        let (done, mut finished) = mpsc::unbounded_channel();
        let (peer, (mut sender, mut receiver)) = (stream.peer().to_owned(), stream.split());
        let (running, left) = Default::default();
        let outbox = (0..config.slots).map(|_| FromWorker::Request).collect();
        let mut session = Self {
            shared,
            jobs,
            running,
            outbox,
            done,
            address,
            peer,
            is_standing: true,
            left,
        };

        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut successor = Box::pin(Fuse::terminated());
        let (mut unanswered, mut is_draining) = (0, false);
        let mut link = sender.feed(&Request::Join(join)).await;
        while link.is_ok() && unanswered < DESPAIR {
            if !is_draining && shared.drain.is_cancelled() {
                is_draining = true;
                session.outbox.push(FromWorker::Drain);
            }
            // A failed send shows at the receiver too, after what the leader said last.
            let _ = session.flush(&mut sender).await;
            tokio::select! {
                message = receiver.recv() => match message {
                    Ok(ToWorker::Exit) => return Ok(End::Exit),
                    Ok(message) => {
                        unanswered = 0;
                        session.obey(message);
                    }
                    Err(error) => link = Err(error),
                },
                Some(done) = finished.recv() => session.report(done),
                news = session.jobs.next(shared) => match news {
                    Ok(ready) => session.outbox.push(ready),
                    Err((job, Unprepared::Refused(reason))) => session.refuse(job, reason, &mut sender).await?,
                    Err((_, Unprepared::Interrupted(cause))) => {
                        link = Err(mr_transport::Error::connect(&session.address, cause));
                    }
                },
                _ = heartbeat.tick() => {
                    unanswered += 1;
                    let attempts = session.running.values().map(|attempt| attempt.progress());
                    session.outbox.push(FromWorker::Heartbeat(attempts.collect()));
                }
                () = shared.drain.cancelled(), if !shared.drain.is_cancelled() => {}
                found = &mut successor => return Ok(End::Replaced(Box::new(found?))),
            }
            if (unanswered >= DOUBT) == successor.is_terminated() {
                successor.set(if unanswered >= DOUBT {
                    config.cluster.find_leader(Some(id)).fuse()
                } else {
                    Fuse::terminated()
                });
            }
        }
        tracing::warn!(
            "{}",
            link.map_or_else(
                |error| error.to_string(),
                |()| format!("{} is silent", session.address)
            )
        );
        Ok(End::Lost {
            is_standing: session.is_standing && config.guest.is_none(),
        })
    }

    async fn flush(&mut self, sender: &mut Sender) -> mr_transport::Result<()> {
        for message in self.outbox.drain(..) {
            sender.feed(&message).await?;
        }
        sender.flush().await
    }

    fn obey(&mut self, message: ToWorker) {
        match message {
            ToWorker::Welcome { jobs, is_standing } => {
                self.is_standing = is_standing;
                self.retain(|job| jobs.contains(&job));
            }
            ToWorker::Job(spec) => {
                let relay = self.relay(spec.id);
                self.outbox.extend(self.jobs.take_on(spec, relay));
            }
            ToWorker::Assign(assignment, peers) => self.start(assignment, peers),
            ToWorker::Cancel(attempt) => {
                // Its thread may be in a call that never returns, so the slot does not wait for it.
                if let Some(attempt) = self.running.remove(&attempt) {
                    attempt.context.cancel();
                    self.outbox.push(FromWorker::Request);
                }
            }
            ToWorker::Forget(ended) => self.retain(|job| job != ended),
            ToWorker::Alive | ToWorker::Exit => {}
        }
    }

    fn retain(&mut self, keep: impl Fn(JobId) -> bool) {
        let jobs = self.jobs.retain(&keep);
        let outputs = self.shared.shelf.retain(keep);
        // Removing large files takes longer than a heartbeat can wait.
        tokio::task::spawn_blocking(|| drop((jobs, outputs)));
    }

    fn relay(&self, job: JobId) -> Relay {
        Relay {
            shared: self.shared.clone(),
            job,
            address: self.address.clone(),
            left: self.left.clone(),
        }
    }

    fn start(&mut self, assignment: Assignment, peers: Vec<(WorkerId, String)>) {
        // The scheduler assigns only jobs that this worker said it was ready for.
        let Some(job) = self.jobs.loaded(assignment.job) else {
            return;
        };
        let peers = peers
            .into_iter()
            .map(|(worker, at)| (worker, address::reachable(at, &self.peer)))
            .collect();
        let (id, name) = (assignment.attempt, assignment.task.to_string());
        tracing::debug!(job = %assignment.job, attempt = %id, "starting {name}");
        let attempt = Arc::new(Attempt::new(
            job.clone(),
            self.relay(assignment.job),
            assignment,
            peers,
        ));
        self.running.insert(id, attempt.clone());
        let done = self.done.clone();
        // Job code may expect the stack of a main thread.
        let thread = std::thread::Builder::new()
            .name(name)
            .stack_size(8 << 20)
            .spawn(move || {
                let _runtime = attempt.shared.runtime.enter();
                let (outcome, body) = attempt.run();
                let _ = done.send((id, outcome, body));
            });
        if let Err(error) = thread {
            let failure = Failure::new(
                FailureKind::Worker,
                format!("cannot start a thread: {error}"),
            );
            let _ = self.done.send((id, Outcome::Failed(failure), None));
        }
    }

    fn report(&mut self, (id, outcome, body): Done) {
        let Some(attempt) = self.running.remove(&id) else {
            return;
        };
        if let (Task::Map(map), Some(body)) = (attempt.assignment.task, body) {
            let offer = Offer {
                job: attempt.assignment.job,
                map,
                attempt: id,
                digest: body.digest(),
            };
            self.shared.shelf.insert(offer, body);
        }
        self.outbox.extend([
            FromWorker::Report(attempt.assignment.report(outcome)),
            FromWorker::Request,
        ]);
    }

    /// A worker that came for this one job has nothing to stay for.
    async fn refuse(
        &mut self,
        job: JobId,
        reason: String,
        sender: &mut Sender,
    ) -> Result<(), Error> {
        self.outbox.push(FromWorker::Refuse(job, reason.clone()));
        if self.is_standing && self.shared.config.guest.is_none() {
            tracing::warn!(%job, "refused: {reason}");
            return Ok(());
        }
        let _ = self.flush(sender).await;
        let _ = tokio::time::timeout(HEARTBEAT, sender.close()).await;
        Err(Error::Refused(reason))
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.running
            .values()
            .for_each(|attempt| attempt.context.cancel());
        self.jobs.stop_preparing();
        self.left.cancel();
        self.shared.links.clear();
    }
}
