//! Tells a task that kills its workers from one that is only unlucky.
//!
//! A death is *unprovoked* if the worker was idle, or once all of the tasks that it was running have
//! succeeded elsewhere. That shows that workers die of their own accord, as on machines that are
//! taken away, so each such death forgives every task one of its own. A task that does kill its
//! workers never succeeds, and so never earns forgiveness for itself or for another killer.

use alloc::{collections::VecDeque, vec::Vec};

use crate::{AttemptId, AttemptStatus, JobId, Task, WorkerId, job::DeathCount};

/// How many deaths are remembered while their cause is open.
const MAX_OPEN: usize = 1_000;

#[derive(Debug, Default)]
pub struct Deaths {
    open: VecDeque<OpenDeath>,
    unprovoked: u64,
}

/// A death that may have been provoked.
#[derive(Debug)]
struct OpenDeath {
    worker: WorkerId,
    /// The attempts before this one had been assigned by then.
    next_attempt: AttemptId,
    /// The tasks that died then, and have not succeeded since.
    suspects: Vec<(JobId, Task)>,
}

impl Deaths {
    /// Notes the death of a worker that was running nothing.
    pub fn record_idle(&mut self) {
        self.unprovoked += 1;
    }

    /// Notes that an attempt died with its worker, or with its process there. If it was running
    /// when another attempt died on that worker, the two are taken for one death.
    pub fn record(&mut self, attempt: &AttemptStatus, next_attempt: AttemptId) {
        let suspect = (attempt.job, attempt.task);
        let last_there = self
            .open
            .iter_mut()
            .rfind(|death| death.worker == attempt.worker);
        if let Some(death) = last_there.filter(|death| attempt.attempt < death.next_attempt) {
            return death.suspects.push(suspect);
        }
        if self.open.len() == MAX_OPEN {
            self.open.pop_front();
        }
        self.open.push_back(OpenDeath {
            worker: attempt.worker,
            next_attempt,
            suspects: Vec::from([suspect]),
        });
    }

    /// Notes that a task which has died before has succeeded.
    pub fn acquit(&mut self, job: JobId, task: Task) {
        for death in &mut self.open {
            death.suspects.retain(|&suspect| suspect != (job, task));
        }
        let open_before = self.open.len();
        self.open.retain(|death| !death.suspects.is_empty());
        self.unprovoked += (open_before - self.open.len()) as u64;
    }

    /// Puts the deaths at which a task was present down to it. Returns the other tasks that died
    /// then, once for each death.
    pub fn convict(&mut self, job: JobId, task: Task) -> Vec<(JobId, Task)> {
        let killer = (job, task);
        let mut bystanders = Vec::new();
        self.open.retain(|death| {
            let was_present = death.suspects.contains(&killer);
            if was_present {
                bystanders.extend(death.suspects.iter().filter(|&&other| other != killer));
            }
            !was_present
        });
        bystanders
    }

    /// The deaths that a stopped job's tasks may have caused can no longer be explained.
    pub fn forget_job(&mut self, stopped: JobId) {
        self.open
            .retain(|death| death.suspects.iter().all(|&(job, _)| job != stopped));
    }

    /// Adds a death to a task's count, less those that it has been forgiven since its last.
    pub fn charge(&self, count: &mut DeathCount) {
        let forgiven = self.unprovoked - count.unprovoked_seen;
        count.charged = count
            .charged
            .saturating_sub(forgiven.try_into().unwrap_or(u32::MAX))
            + 1;
        count.unprovoked_seen = self.unprovoked;
        count.total += 1;
    }
}
