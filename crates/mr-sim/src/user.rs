//! The model users, who submit their jobs until those have ended for good.

use mr_core::{Event, JobError, JobStatus, Millis};

use crate::{
    Behaviour,
    graph::one_in,
    leader::ToLeader,
    oracle::{Checked, ensure},
    world::{Happening, World},
};

/// A user discards a job that has stopped this often.
const MAX_STOPS: u8 = 3;
const MAX_REACTION_TIME: Millis = 1_500;

#[derive(Clone, Default)]
pub struct User {
    has_submitted: bool,
    /// How often the job has stopped and waited to be resumed.
    stops: u8,
    /// The job's last status, once it has ended for good.
    pub status: Option<Box<JobStatus>>,
}

impl World<'_> {
    pub fn submit(&mut self, number: usize) {
        let user = &mut self.users[number];
        user.has_submitted = true;
        let mut plan = self.scenario.jobs[number].0.clone();
        // The second resumption comes with another spec, for which workers must prepare afresh.
        if user.stops > 1 {
            plan.spec = vec![user.stops].into();
        }
        self.tell_leader(0, Event::Submit(plan));
    }

    /// Users cannot know what the last leader recorded, so they ask the new one again.
    pub fn resubmit_all(&mut self) {
        for number in 0..self.users.len() {
            if self.users[number].has_submitted {
                let delay = self.rng.u64(..=MAX_REACTION_TIME);
                self.after(delay, Happening::Submit(number));
            }
        }
    }

    pub fn announce(&mut self, status: Box<JobStatus>) {
        let job = status.id;
        let number = self.scenario.position(job);
        let user = &mut self.users[number];
        if !status.is_waiting {
            user.status = Some(status);
            return;
        }
        user.stops = user.stops.saturating_add(1);
        let delay = self.rng.u64(..=MAX_REACTION_TIME);
        if user.stops >= MAX_STOPS || one_in(5, &mut self.rng) {
            self.tell_leader(delay, Event::Discard { job });
        } else {
            self.oracle.summary.resumed += 1;
            self.after(delay, Happening::Submit(number));
        }
    }

    /// Users talk to the newest leader.
    pub fn tell_leader(&mut self, delay: Millis, event: Event) {
        let newest = self.leaders.len() - 1;
        self.after(delay, Happening::Leader(newest, ToLeader::Local(event)));
    }

    /// Counts the successes. Without faults, a job fails if and only if one of its own tasks kills.
    pub fn check_outcomes(&mut self) -> Checked {
        let jobs = &self.scenario.jobs;
        let is_harmless = |behaviour| {
            matches!(
                behaviour,
                Behaviour::Steady | Behaviour::Slow { .. } | Behaviour::Varying
            )
        };
        let is_peaceful = jobs.iter().all(|&(_, behaviour)| is_harmless(behaviour));
        for ((plan, behaviour), user) in jobs.iter().zip(&self.users) {
            let status = user.status.as_ref().expect("every job has ended");
            let outcome = &status.outcome;
            let has_succeeded = *outcome == Some(Ok(()));
            self.oracle.summary.succeeded += u64::from(has_succeeded);
            if self.oracle.summary.faults > 0 || !plan.counter_limits.is_empty() {
                continue;
            }
            let is_right = match *behaviour {
                Behaviour::Deadly(killer) => {
                    matches!(outcome, Some(Err(JobError::Task { task, .. })) if *task == killer)
                }
                Behaviour::Steady | Behaviour::Slow { .. } | Behaviour::Varying => has_succeeded,
                Behaviour::Crashing => true,
            };
            ensure!(
                is_right,
                "job {} ended as {outcome:?} without faults",
                plan.id
            );
            ensure!(
                !is_peaceful || status.retries == 0,
                "job {} had retries without faults",
                plan.id
            );
        }
        Ok(())
    }
}
