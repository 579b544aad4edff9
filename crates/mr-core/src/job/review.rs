//! What follows for a job when the standing of one of its stages changes.

use super::{Job, JobState, demand};

impl Job {
    /// Brings each stage's demand, and which stages are runnable, up to date.
    pub fn update_demand(&mut self) {
        let mut has_changed = false;
        while let Some(stage) = self.touched.pop() {
            let standing = self.stage(stage).standing();
            has_changed |= standing != self.standings[stage as usize];
            self.standings[stage as usize] = standing;
        }
        if has_changed {
            self.work_out_demand();
        }
    }

    pub(super) fn work_out_demand(&mut self) {
        let demands = demand::of_stages(&self.plan.stages, &self.standings);
        self.runnable.clear();
        for (position, demand) in demands.into_iter().enumerate() {
            self.stages[position].demand = demand;
            let mut inputs = self.plan.stages[position].inputs.iter();
            if demand.is_wanted
                && self.standings[position].wants_slots
                && inputs.all(|edge| self.standings[edge.stage as usize].all_available)
            {
                self.runnable.push(position as u32);
            }
        }
        self.needs_review = true;
    }

    /// Whether it waits for anything but slots, reports and users. Most events find that it does not.
    pub fn has_steps_pending(&self) -> bool {
        self.needs_review
            || matches!(
                self.state,
                JobState::Computed | JobState::Stopping | JobState::Ending
            )
            || !self.releases.is_empty()
            || !self.copies.due.is_empty()
    }

    /// Notes which stages are to be released once the journal is durable up to `gate`.
    pub fn schedule_releases(&mut self, gate: u64) {
        // A rerun with other data voids finished stages, which then need their other inputs again.
        // If those could be released meanwhile, two stages might void each other's readers for ever.
        let mut stages = self.stages.iter().zip(&self.standings);
        let may_be_voided = self.is_unrepeatable
            && stages.any(|(stage, standing)| stage.demand.is_needed && standing.misses_outputs);
        for (position, stage) in (0..).zip(&self.stages) {
            if may_be_voided || stage.demand.is_needed || !stage.standing().is_in_use {
                self.releases.remove(&position);
            } else {
                self.releases.entry(position).or_insert(gate);
            }
        }
    }
}
