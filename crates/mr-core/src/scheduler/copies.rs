//! Keeps each output on two workers, once a job has lost outputs repeatedly.
//!
//! A task starts only while all of its input is at hand. If workers die more often than their
//! outputs can be remade, that moment never comes. A copy takes no slot and is quicker than a rerun,
//! so with copies the job advances as long as most workers outlive one task.

use alloc::vec::Vec;

use super::Scheduler;
use crate::{
    Action, JobId, Notice, Offer, Task, WorkerId,
    job::{Job, JobState, Transfer},
};

/// One lost worker is bad luck, and is cheaper to make up for than to insure against.
const LEAST_LOSSES: usize = 2;
/// The same goes for a few of very many: a job bears one loss for this many of its workers.
const WORKERS_PER_LOSS: usize = 10;
/// How many copies may be under way for each of a job's workers.
const COPIES_PER_WORKER: usize = 4;

impl Job {
    /// The output of a task and the worker that has it, if it is needed and just one can serve it.
    fn only_copy(&self, task: Task) -> Option<(Offer, WorkerId)> {
        let state = self.task(task)?;
        if state.heard_holders() != 1 || !self.stage(task.stage).demand.is_needed {
            return None;
        }
        let source = state.source()?;
        let offer = Offer {
            job: self.plan.id,
            task,
            attempt: source.attempt,
            digest: state.winner.as_ref()?.digest,
        };
        Some((offer, source.worker))
    }
}

impl Scheduler {
    /// Counts the loss of a worker, if it holds outputs that the job needs. The job begins to keep
    /// copies when it has lost many workers, or loses them faster than it makes up for them.
    pub(super) fn note_loss(&mut self, id: JobId, worker: WorkerId) {
        let job = self.job(id);
        if job.copies.are_kept {
            return;
        }
        let mut is_hit = false;
        let mut is_falling_behind = false;
        for stage in job.stages() {
            if stage.demand.is_needed && !stage.held_by(worker).is_empty() {
                is_hit = true;
                is_falling_behind |= stage.all_won() && stage.counts().completed < stage.len();
            }
        }
        job.copies.losses += usize::from(is_hit);
        let has_lost_many = job.copies.losses >= job.admissions.len() / WORKERS_PER_LOSS;
        if is_hit && job.copies.losses >= LEAST_LOSSES && (has_lost_many || is_falling_behind) {
            self.begin_copying(id);
        }
    }

    fn begin_copying(&mut self, id: JobId) {
        self.job(id).copies.are_kept = true;
        self.notify(Notice::Copying { job: id });
        for stage in 0..self.jobs[&id].stage_count() {
            for index in 0..self.jobs[&id].stage(stage).len() {
                if !self.jobs[&id].stage(stage).task(index).holders().is_empty() {
                    self.job(id).copies.due.push_back(Task::new(stage, index));
                }
            }
        }
    }

    /// Notes that a task's holders have changed, so that it may need a copy.
    pub(super) fn want_copy(&mut self, id: JobId, task: Task) {
        let job = self.job(id);
        if job.copies.are_kept && job.only_copy(task).is_some() {
            job.copies.due.push_back(task);
        }
    }

    pub(super) fn order_copies(&mut self, id: JobId) {
        let job = self.jobs.get_mut(&id).expect("the job is open");
        while let Some(&task) = job.copies.due.front()
            && job.state == JobState::Running
            && job.copies.under_way.len() < COPIES_PER_WORKER * job.admissions.len()
        {
            if let Some((offer, from)) = job.only_copy(task)
                && !job.copies.under_way.contains_key(&task)
            {
                // The workers take turns, so that the copies spread evenly.
                let last = job.copies.last_worker.unwrap_or(from);
                let state = job.stage(task.stage).task(task.index);
                let can_copy = |worker: &WorkerId| {
                    state.held_by(*worker).is_none() && !self.workers[worker].is_silent
                };
                let Some(worker) = job.admissions.usable_after(last).find(can_copy) else {
                    return;
                };
                job.copies.last_worker = Some(worker);
                job.copies
                    .under_way
                    .insert(task, Transfer { from, to: worker });
                self.actions.push_back(Action::Copy {
                    worker,
                    offer,
                    from,
                });
            }
            job.copies.due.pop_front();
        }
    }

    pub(super) fn copied(&mut self, worker: WorkerId, offer: Offer) {
        self.end_copy(worker, offer.job, offer.task);
        self.take_offer(worker, offer);
    }

    /// A copy that has failed is ordered again only when another worker serves the output.
    pub(super) fn end_copy(&mut self, worker: WorkerId, id: JobId, task: Task) {
        let Some(job) = self.jobs.get_mut(&id) else {
            return;
        };
        if let Some(&transfer) = job.copies.under_way.get(&task)
            && transfer.to == worker
        {
            job.copies.under_way.remove(&task);
            if job
                .only_copy(task)
                .is_some_and(|(_, holder)| holder != transfer.from)
            {
                job.copies.due.push_back(task);
            }
        }
    }

    /// Orders the copies again that a worker was making when it left or went silent.
    pub(super) fn abandon_copies_to(&mut self, id: JobId, worker: WorkerId) {
        let copies = &mut self.job(id).copies;
        let abandoned = copies
            .under_way
            .extract_if(.., |_, transfer| transfer.to == worker);
        let tasks: Vec<Task> = abandoned.map(|(task, _)| task).collect();
        copies.due.extend(tasks);
    }
}
