//! What a failed fetch means. The reducer is never charged, so something else must end each chain
//! of them: damage is counted against the map, and every broken link sets a worker aside.

use super::Scheduler;
use crate::{
    AttemptStatus, Cause, FetchFault, JobError, JobId, Notice, Source, Task, WorkerId,
    job::Location,
};

/// A holder that serves this many damaged outputs is not trusted with the rest.
const DAMAGE_PER_HOLDER: u32 = 3;
/// A map may be remade this often for damage, however few attempts its job allows.
const DAMAGE_PER_MAP: u32 = 4;

impl Scheduler {
    pub(super) fn fetch_failed(
        &mut self,
        reducer: &AttemptStatus,
        map: u32,
        source: Source,
        fault: FetchFault,
    ) {
        let job = reducer.job;
        // Old news, unless reducers are still being sent there. A silent holder is left to its lease.
        if self
            .job(job)
            .task(Task::Map(map))
            .is_none_or(|state| state.location != Location::Held(source))
        {
            return;
        }
        if fault == FetchFault::Damaged || source.worker == reducer.worker {
            self.damaged(job, map, source);
        } else {
            self.unreachable(job, source.worker, reducer.worker);
        }
    }

    fn damaged(
        &mut self,
        id: JobId,
        map: u32,
        Source {
            worker: holder,
            attempt,
        }: Source,
    ) {
        self.notify(Notice::Damaged {
            job: id,
            map,
            holder,
        });
        let task = Task::Map(map);
        self.steer_away(id, task, holder);
        let job = self.job(id);
        job.relocate(task, Location::Nowhere);
        let attempts = job.update(task, |state| {
            state.damaged.push(attempt);
            state.damaged.len() as u32
        });
        if attempts >= job.plan.max_attempts.max(DAMAGE_PER_MAP) {
            return self.stop(
                id,
                JobError::Task {
                    task,
                    attempts,
                    cause: Cause::OutputDamaged,
                },
            );
        }
        let Some(record) = job.crew.record(holder) else {
            return;
        };
        record.damaged += 1;
        if record.damaged >= DAMAGE_PER_HOLDER && self.set_aside(id, holder) {
            self.job(id).relocate_held(holder, |_| Location::Nowhere);
        }
    }

    /// Either end may be at fault. The holder is presumed to be, unless the reader has already
    /// failed to reach another worker that has since proved to be alive.
    fn unreachable(&mut self, job: JobId, holder: WorkerId, reader: WorkerId) {
        self.notify(Notice::Unreachable {
            job,
            holder,
            from: reader,
        });
        let event = self.event;
        let crew = &mut self.job(job).crew;
        if !crew.is_usable(reader) {
            return;
        }
        let earlier = crew
            .record(reader)
            .and_then(|record| record.accused.replace((holder, event)));
        let reader_at_fault = earlier.is_some_and(|(other, when)| {
            other != holder
                && self
                    .workers
                    .get(&other)
                    .is_some_and(|it| it.last_event > when && !it.silent)
        });
        if !(reader_at_fault && self.set_aside(job, reader)) {
            self.set_aside(job, holder);
            self.job(job).relocate_held(holder, |_| Location::Nowhere);
        }
    }
}
