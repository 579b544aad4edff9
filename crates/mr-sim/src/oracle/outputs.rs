//! Checks that outputs are kept while they are needed, and no longer.

use std::collections::BTreeSet;

use mr_core::{AttemptId, JobId, Offer, Task, WorkerId};

use super::{
    Checked, ensure,
    knowledge::{Knowledge, KnownOutput, Occasion},
    ledger::OpenJob,
};

impl Knowledge {
    pub fn check_release(&mut self, worker: WorkerId, attempt: AttemptId) -> Checked {
        let Some(position) = self.position(worker, attempt) else {
            return Ok(());
        };
        let held = self.outputs.swap_remove(position);
        let Offer { job: id, task, .. } = held.offer;
        let job = self.issued.job(id)?;
        if !is_winning(job, held.offer) || self.is_dispensable(job, held) {
            return Ok(());
        }
        ensure!(
            !self.is_needed(job, task.stage),
            "the output of {task} was freed while an unfinished task may read it"
        );
        let durable = self.durable.job(id)?;
        ensure!(
            durable
                .readers(task.stage)
                .all(|reader| durable.is_finished(reader)),
            "the output of {task} was freed before its readers' winners were durable"
        );
        Ok(())
    }

    /// Whether the event being handled is a reason to free a winning output, needed or not.
    fn is_dispensable(&self, job: &OpenJob, held: KnownOutput) -> bool {
        let Offer { task, attempt, .. } = held.offer;
        match self.occasion {
            Occasion::FetchFailure(holder) if holder == held.worker => true,
            Occasion::Success(new)
                if new.job == held.offer.job
                    && !is_winning(job, new)
                    && job.win(new.task).is_some() =>
            {
                new.task == task || job.descendants(new.task.stage).contains(&task.stage)
            }
            _ => {
                let facts = self.jobs.get(&held.offer.job);
                let was_damaged = facts.is_some_and(|facts| facts.damaged.contains(&attempt));
                held.is_news && (was_damaged || self.is_available(job, task))
            }
        }
    }

    /// Once the journal has caught up, every output that the leader knows of must be needed.
    pub fn check_nothing_is_left(&self, unrepeatable: &BTreeSet<JobId>) -> Checked {
        if !self.unconfirmed.is_empty() {
            return Ok(());
        }
        for (id, job) in &self.issued.open {
            let mut outputs = self.outputs.iter().filter(|held| held.offer.job == *id);
            if let Some(held) = outputs.clone().find(|held| !is_winning(job, held.offer)) {
                return Err(format!("{held:?} was left, though it is no winner's data"));
            }
            // While an unrepeatable job remakes an output, it cannot tell what it will need again.
            if unrepeatable.contains(id)
                && job
                    .stage_numbers()
                    .any(|stage| self.is_remaking(job, stage))
            {
                continue;
            }
            let unneeded: Vec<u32> = job
                .stage_numbers()
                .filter(|&stage| !self.is_needed(job, stage))
                .collect();
            if let Some(held) = outputs.find(|held| unneeded.contains(&held.offer.task.stage)) {
                return Err(format!("{held:?} was left, though nothing needs it"));
            }
        }
        Ok(())
    }

    fn is_remaking(&self, job: &OpenJob, stage: u32) -> bool {
        let mut tasks = (0..job.tasks(stage).len() as u32).map(|index| Task::new(stage, index));
        tasks.any(|task| job.win(task).is_some() && !self.is_available(job, task))
            && self.is_needed(job, stage)
    }
}

fn is_winning(job: &OpenJob, offer: Offer) -> bool {
    job.win(offer.task)
        .is_some_and(|win| win.digest == offer.digest)
}
