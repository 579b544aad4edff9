//! Finding a scheduler, knowing that it lives, and leaving it.
//!
//! A worker's attempts end with its connection, because the scheduler gives them up then. Its
//! outputs and its prepared jobs stay for the next one.

use alloc::{string::String, vec::Vec};
use core::mem;

use super::{Exit, LinkState, Readiness, Worker, WorkerAction};
use crate::{Event, JobId};

impl Worker {
    pub(super) fn join(&mut self, name: String) {
        self.abandon_work();
        self.link = LinkState::Connected {
            next_heartbeat: self.now.saturating_add(self.config.heartbeat),
            unanswered: 0,
        };
        let worker = self.id();
        let outputs = self.offers().collect();
        self.send(Event::Join {
            worker,
            name,
            outputs,
        });
        if self.is_draining {
            return self.send(Event::Drain { worker });
        }
        for _ in 0..self.config.slots {
            self.request_work();
        }
    }

    /// Notes a message from the scheduler, and returns whether the worker is connected to one.
    pub(super) fn hear_scheduler(&mut self) -> bool {
        let was_searching = self.doubts_scheduler();
        let LinkState::Connected { unanswered, .. } = &mut self.link else {
            return false;
        };
        *unanswered = 0;
        if was_searching {
            self.actions.push_back(WorkerAction::StopConnecting);
        }
        true
    }

    /// Whether it is connected, but looks for a successor because its scheduler is silent.
    fn doubts_scheduler(&self) -> bool {
        matches!(self.link, LinkState::Connected { unanswered, .. }
            if unanswered >= self.config.heartbeats_before_search)
    }

    pub(super) fn tick(&mut self) {
        if self.poll_timeout().is_none_or(|due| due > self.now) {
            return;
        }
        let LinkState::Connected { unanswered, .. } = self.link else {
            return self.exit(Exit::Abandoned);
        };
        let unanswered = unanswered + 1;
        if unanswered >= self.config.heartbeats_before_leaving {
            return self.leave_scheduler();
        }
        self.link = LinkState::Connected {
            next_heartbeat: self.now.saturating_add(self.config.heartbeat),
            unanswered,
        };
        let attempts = self
            .running
            .values()
            .map(|attempt| attempt.progress.clone())
            .collect();
        self.send(Event::Heartbeat {
            worker: self.id(),
            attempts,
        });
        if unanswered == self.config.heartbeats_before_search {
            self.actions.push_back(WorkerAction::Connect);
        }
    }

    pub(super) fn leave_scheduler(&mut self) {
        self.actions.push_back(WorkerAction::Disconnect);
        self.search_again();
    }

    pub(super) fn search_again(&mut self) {
        if !matches!(self.link, LinkState::Connected { .. }) {
            return;
        }
        if self.is_draining {
            return self.exit(Exit::Done);
        }
        self.abandon_work();
        let give_up_at = self
            .is_for_one_job
            .then(|| self.now.saturating_add(self.config.grace));
        self.link = LinkState::Searching { give_up_at };
        self.actions.push_back(WorkerAction::Connect);
    }

    pub(super) fn drain(&mut self) {
        if mem::replace(&mut self.is_draining, true) {
            return;
        }
        match self.link {
            LinkState::Connected { .. } => self.send(Event::Drain { worker: self.id() }),
            LinkState::Searching { .. } | LinkState::Exited => self.exit(Exit::Done),
        }
    }

    pub(super) fn exit(&mut self, exit: Exit) {
        self.abandon_work();
        self.link = LinkState::Exited;
        self.actions.push_back(WorkerAction::Exit(exit));
    }

    /// Stops all that it was doing for its last scheduler.
    fn abandon_work(&mut self) {
        for attempt in mem::take(&mut self.running).into_keys() {
            self.actions.push_back(WorkerAction::Stop { attempt });
        }
        self.last_attempt = None;
        self.copying.clear();
        let unready = self
            .jobs
            .iter()
            .filter(|(_, job)| job.readiness == Readiness::Preparing);
        let unready: Vec<JobId> = unready.map(|(&id, _)| id).collect();
        for job in unready {
            self.unload(job);
        }
    }
}
