//! The model coordinator: a driver around the real scheduler.

use std::collections::BTreeMap;

use mr_core::{Action, Entry, Event, JobId, Millis, Scheduler, Winner, WorkerId};

use crate::{
    machine::ToMachine,
    oracle::Shadow,
    world::{Checked, Happening, Link, World},
};

const WRITE_TIME: Millis = 60;
const PUBLISH_TIME: Millis = 200;
const RESTART_TIME: Millis = 500;

pub struct Leader {
    pub alive: bool,
    pub frozen_until: Millis,
    pub compact: bool,
    scheduler: Scheduler,
    shadow: Shadow,
    links: BTreeMap<WorkerId, Link>,
    unwritten: Vec<Entry>,
    sequence: u64,
    next_segment: u64,
    alarm: Option<Millis>,
}

#[derive(Clone)]
pub enum ToLeader {
    Message(Link, Event),
    Local(Event),
    Submit(usize),
    Write,
    Publish(JobId, Vec<Winner>),
    Alarm(Millis),
}

impl World<'_> {
    pub fn start_leader(&mut self) -> Checked {
        let (journal, next_segment) = self.log.read();
        let number = self.leaders.len();
        self.note(format_args!(
            "leader {number} starts from {} entries",
            journal.len()
        ));
        self.leaders.push(Leader {
            alive: true,
            frozen_until: 0,
            compact: false,
            shadow: self.oracle.shadow(&journal)?,
            scheduler: Scheduler::recover(self.scenario.config.clone(), journal),
            links: BTreeMap::new(),
            unwritten: Vec::new(),
            sequence: 0,
            next_segment,
            alarm: None,
        });
        // Clients cannot know what the last leader recorded, so they ask again.
        (0..self.submitted).for_each(|job| self.tell_leader(ToLeader::Submit(job)));
        self.handle(number, Event::Tick)
    }

    /// Stops a leader for good. If it was the newest, another is started.
    pub fn depose(&mut self, leader: usize) {
        if std::mem::take(&mut self.leaders[leader].alive) && leader + 1 == self.leaders.len() {
            let delay = self.rng.u64(..=RESTART_TIME);
            self.after(delay, Happening::NewLeader);
        }
    }

    pub fn lead(&mut self, number: usize, message: ToLeader) -> Checked {
        let leader = &mut self.leaders[number];
        if !leader.alive {
            return Ok(());
        }
        match message {
            ToLeader::Message(link, event) => self.receive(link, event),
            ToLeader::Local(event) => self.handle(number, event),
            ToLeader::Submit(job) => {
                let plan = self.scenario.jobs[job].0.clone();
                let (job, workers) = (plan.id, Vec::from_iter(leader.links.keys().copied()));
                self.handle(number, Event::Submit(plan))?;
                workers
                    .into_iter()
                    .try_for_each(|worker| self.admit(number, worker, job))
            }
            ToLeader::Write => {
                let sequence = leader.sequence;
                if !self.write_journal(number) {
                    self.note(format_args!(
                        "leader {number} finds that another has taken over"
                    ));
                    self.depose(number);
                    return Ok(());
                }
                self.handle(number, Event::Persisted { sequence })?;
                let leader = &self.leaders[number];
                leader.shadow.check_status(&leader.scheduler.status())
            }
            ToLeader::Publish(job, winners) => {
                self.oracle.publish(job, winners)?;
                self.handle(
                    number,
                    Event::Published {
                        job,
                        result: Ok(()),
                    },
                )
            }
            ToLeader::Alarm(at) if leader.alarm == Some(at) => {
                leader.alarm = None;
                self.handle(number, Event::Tick)
            }
            ToLeader::Alarm(_) => Ok(()),
        }
    }

    /// Returns whether the leader still leads.
    pub fn write_journal(&mut self, number: usize) -> bool {
        let leader = &mut self.leaders[number];
        let batch = std::mem::take(&mut leader.unwritten);
        let compact = std::mem::take(&mut leader.compact);
        let segment = if compact {
            leader.scheduler.snapshot()
        } else {
            batch.clone()
        };
        let leads = leader.alive && self.log.create(leader.next_segment, segment, compact);
        if leads {
            leader.next_segment += 1;
            self.oracle.made_durable(&mut leader.shadow, &batch);
        }
        leads
    }

    fn receive(&mut self, link: Link, event: Event) -> Checked {
        let leader = &mut self.leaders[link.leader];
        if let Event::Join { worker, .. } = event {
            leader.links.insert(worker, link);
            let jobs = Vec::from_iter(leader.scheduler.plans().map(|plan| plan.id));
            // Every third machine runs on the slots of the one before it.
            let host = (link.machine % 3 == 2)
                .then(|| self.machines[link.machine - 1].worker)
                .flatten();
            self.handle(link.leader, event)?;
            host.into_iter()
                .try_for_each(|host| self.handle(link.leader, Event::Guest { worker, host }))?;
            return jobs
                .into_iter()
                .try_for_each(|job| self.admit(link.leader, worker, job));
        }
        if !leader.links.values().any(|&open| open == link) {
            self.send_down(link, ToMachine::Closed(link));
            return Ok(());
        }
        if let Event::Lost { worker } = event {
            leader.links.remove(&worker);
        }
        self.handle(link.leader, event)
    }

    fn admit(&mut self, leader: usize, worker: WorkerId, job: JobId) -> Checked {
        let preferred = self.rng.bool();
        self.handle(
            leader,
            Event::Admit {
                worker,
                job,
                preferred,
            },
        )
    }

    fn handle(&mut self, number: usize, event: Event) -> Checked {
        self.summary.events += 1;
        self.note(format_args!("leader {number} <- {event:?}"));
        let leader = &mut self.leaders[number];
        self.oracle.observe(&mut leader.shadow, &event);
        leader.scheduler.handle(self.now, event);
        while let Some(action) = self.leaders[number].scheduler.poll_action() {
            self.note(format_args!("leader {number} -> {action:?}"));
            self.oracle
                .check(&mut self.leaders[number].shadow, &action)?;
            self.act(number, action);
        }

        let leader = &mut self.leaders[number];
        if let Some(at) = leader.scheduler.poll_timeout()
            && leader.alarm.is_none_or(|alarm| at < alarm)
        {
            leader.alarm = Some(at);
            self.after(
                at.saturating_sub(self.now),
                Happening::Leader(number, ToLeader::Alarm(at)),
            );
        }
        Ok(())
    }

    fn act(&mut self, number: usize, action: Action) {
        let leader = &mut self.leaders[number];
        match action {
            Action::Assign { worker, assignment } => {
                let link = leader.links[&worker];
                self.send_down(link, ToMachine::Assign(link, assignment));
            }
            Action::Cancel { worker, attempt } => {
                let link = leader.links[&worker];
                self.send_down(link, ToMachine::Cancel(link, attempt));
            }
            Action::Persist { sequence, entry } => {
                leader.sequence = sequence;
                leader.unwritten.push(entry);
                if leader.unwritten.len() == 1 {
                    let delay = self.rng.u64(1..=WRITE_TIME);
                    self.after(delay, Happening::Leader(number, ToLeader::Write));
                }
            }
            Action::Publish { job, winners } => {
                let delay = self.rng.u64(1..=PUBLISH_TIME);
                self.after(
                    delay,
                    Happening::Leader(number, ToLeader::Publish(job, winners)),
                );
            }
            Action::TimedOut { worker } => {
                let link = leader
                    .links
                    .remove(&worker)
                    .expect("the scheduler knew the worker");
                self.send_down(link, ToMachine::Closed(link));
            }
            Action::Exit { worker } => {
                let link = leader
                    .links
                    .remove(&worker)
                    .expect("the scheduler knew the worker");
                self.send_down(link, ToMachine::Exit(link));
            }
            Action::Ended(_) | Action::Notice(_) => {}
        }
    }
}
