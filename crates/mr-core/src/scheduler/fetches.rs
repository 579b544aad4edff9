//! What a failed fetch means.
//!
//! The reader is never charged, so something else must end each chain of them: damage is counted
//! against the task that made the output, and every broken link sets a worker aside.

use super::Scheduler;
use crate::{
    AttemptStatus, Cause, FetchFault, JobId, Notice, Source, Task, WorkerId, job::Complaint,
};

/// A holder that serves this many damaged outputs is not trusted with the rest.
const DAMAGE_PER_HOLDER: u32 = 3;
/// An output may be found damaged this often, however few attempts its job allows.
const DAMAGE_PER_TASK: u32 = 4;

impl Scheduler {
    pub(super) fn fetch_failed(
        &mut self,
        reader: &AttemptStatus,
        task: Task,
        source: Source,
        fault: FetchFault,
    ) {
        // The failure matters only if the next reader would be sent to the same place. It is not if
        // the output has moved, or if its holder has gone silent and is left to its lease.
        let job = reader.job;
        if self.jobs[&job].task(task).and_then(|state| state.source()) != Some(source) {
            return;
        }
        if fault == FetchFault::Damaged || source.worker == reader.worker {
            self.damaged(job, task, source);
        } else {
            self.unreachable(job, source.worker, reader.worker);
        }
    }

    fn damaged(&mut self, id: JobId, task: Task, source: Source) {
        let holder = source.worker;
        self.notify(Notice::Damaged {
            job: id,
            task,
            holder,
        });
        self.steer_away(id, task, holder);
        self.release_output(id, task, source);

        let job = self.job(id);
        let damaged = job
            .stage_mut(task.stage)
            .damaged
            .entry(task.index)
            .or_default();
        damaged.push(source.attempt);
        let times = damaged.len() as u32;
        if times >= job.plan.max_attempts.max(DAMAGE_PER_TASK) {
            return self.fail_task(id, task, times, Cause::OutputDamaged);
        }
        let Some(conduct) = job.admissions.conduct(holder) else {
            return;
        };
        conduct.damaged += 1;
        if conduct.damaged >= DAMAGE_PER_HOLDER && self.set_aside(id, holder) {
            self.release_outputs_of(id, holder);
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
        let complaint = Complaint {
            holder,
            event: self.event,
        };
        let admissions = &mut self.job(job).admissions;
        if !admissions.is_usable(reader) {
            return;
        }
        let earlier = admissions
            .conduct(reader)
            .and_then(|it| it.last_complaint.replace(complaint));
        let is_readers_fault = earlier.is_some_and(|earlier| {
            let accused = self.workers.get(&earlier.holder);
            earlier.holder != holder
                && accused.is_some_and(|it| it.last_event > earlier.event && !it.is_silent)
        });
        if is_readers_fault && self.set_aside(job, reader) {
            return;
        }
        self.set_aside(job, holder);
        self.note_loss(job, holder);
        self.release_outputs_of(job, holder);
    }
}
