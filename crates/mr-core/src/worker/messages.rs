//! A worker's input and output.

use alloc::{string::String, vec::Vec};

use bytes::Bytes;

use crate::{
    Action, Assignment, AttemptId, Event, JobId, Millis, Offer, Outcome, Progress, WorkerId,
};

/// How a worker is set up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerConfig {
    /// Its id. A new process takes a new one.
    pub id: WorkerId,
    /// How many attempts it runs at once.
    pub slots: u32,
    /// The time between its heartbeats. Default 250 ms.
    pub heartbeat: Millis,
    /// After this many unanswered heartbeats it looks for another scheduler. Default 8.
    ///
    /// They are counted and not timed, so that a worker that was frozen blames nobody.
    pub heartbeats_before_search: u32,
    /// After this many it gives its scheduler up. Default 48.
    pub heartbeats_before_leaving: u32,
    /// How long it waits for a scheduler of [one job](crate::Config::one_job) to come back.
    /// Default 30 s.
    pub grace: Millis,
}

impl WorkerConfig {
    /// A worker with the default times.
    pub fn new(id: WorkerId, slots: u32) -> Self {
        Self {
            id,
            slots,
            heartbeat: 250,
            heartbeats_before_search: 8,
            heartbeats_before_leaving: 48,
            grace: 30_000,
        }
    }
}

/// Something that happened to a worker. An answer that is no longer awaited is harmless.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerEvent {
    /// It has reached a scheduler, as [`WorkerAction::Connect`] asked. Any earlier connection is
    /// over.
    Connected {
        /// What that scheduler is to call it.
        name: String,
    },
    /// Its scheduler has sent an action whose [`recipient`](Action::recipient) it is.
    Received(Action),
    /// Its connection has ended.
    Disconnected,
    /// It is ready for a job, as [`WorkerAction::Prepare`] asked.
    Prepared {
        /// The job.
        job: JobId,
        /// Whether to serve it before workers that are not preferred.
        preferred: bool,
    },
    /// It cannot get ready for a job.
    Unprepared {
        /// The job.
        job: JobId,
        /// Why, for a person.
        reason: String,
    },
    /// An attempt has come this far. The next heartbeat says so.
    Progressed(Progress),
    /// An attempt has ended. If it made partitions, the worker holds them now.
    Finished {
        /// The job.
        job: JobId,
        /// The attempt.
        attempt: AttemptId,
        /// How it ended.
        outcome: Outcome,
    },
    /// It holds the copy that [`WorkerAction::Copy`] asked for.
    Copied(Offer),
    /// It could not make the copy that [`WorkerAction::Copy`] asked for.
    CopyFailed(Offer),
    /// It is to take no new tasks, and to exit once no job needs it.
    Drain,
    /// Time passed. It is due at [`Worker::poll_timeout`](crate::Worker::poll_timeout), and harmless
    /// at any time.
    Tick,
}

/// Something for a worker's driver to do, in the order given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerAction {
    /// Look for a scheduler other than the one that it is connected to, if any, and answer
    /// [`WorkerEvent::Connected`].
    Connect,
    /// Stop looking, since its scheduler has answered after all.
    StopConnecting,
    /// Close its connection.
    Disconnect,
    /// Hand this to its scheduler.
    Send(Event),
    /// Get ready to run a job's tasks, and answer [`WorkerEvent::Prepared`] or
    /// [`WorkerEvent::Unprepared`].
    Prepare {
        /// The job.
        job: JobId,
        /// The job's [`spec`](crate::JobPlan::spec).
        spec: Bytes,
    },
    /// Drop what was prepared for a job, or stop preparing without an answer.
    Unload {
        /// The job.
        job: JobId,
    },
    /// Run an attempt, and answer [`WorkerEvent::Finished`].
    Run(Assignment),
    /// Stop an attempt as soon as that can be done. Its slot counts as free already.
    Stop {
        /// The attempt.
        attempt: AttemptId,
    },
    /// Fetch a whole output and keep it, and answer [`WorkerEvent::Copied`] or
    /// [`WorkerEvent::CopyFailed`].
    Copy {
        /// The output.
        offer: Offer,
        /// A worker that holds it.
        from: WorkerId,
    },
    /// Free the outputs of these attempts, if it has them.
    Free {
        /// The job.
        job: JobId,
        /// The attempts.
        attempts: Vec<AttemptId>,
    },
    /// Stop, since nothing more will come. [`Worker::lasting_outputs`](crate::Worker::lasting_outputs)
    /// says what is worth leaving for a successor.
    Exit(Exit),
}

/// Why a worker is done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// No job needs it any more.
    Done,
    /// It cannot run the one job that it came for, for this reason.
    Refused(String),
    /// The scheduler of the one job that it came for has not come back.
    Abandoned,
}
