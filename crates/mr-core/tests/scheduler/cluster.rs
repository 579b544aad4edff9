//! A driver for tests. Its workers heartbeat by themselves, and finish attempts only when told to.

use std::{collections::BTreeSet, fmt::Write};

use mr_core::*;

pub const JOB: JobId = JobId(1);

pub fn plan(maps: u32, reducers: u32) -> JobPlan {
    JobPlan::new(JOB, "test", maps, reducers)
}

/// A job whose maps have these weights.
pub fn weighted(weights: &[u64], reducers: u32) -> JobPlan {
    let mut plan = plan(0, reducers);
    plan.stages[0].tasks = Tasks::Listed(weights.into());
    plan
}

pub fn staged(stages: impl Into<Vec<StagePlan>>) -> JobPlan {
    JobPlan::of_stages(JOB, "test", stages.into())
}

pub fn map(index: u32) -> Task {
    Task::new(0, index)
}

pub fn reduce(index: u32) -> Task {
    Task::new(1, index)
}

pub fn success(digest: u64) -> Outcome {
    let counters = [("tasks".into(), 1)].into();
    Outcome::Succeeded(Output {
        digest,
        result: vec![digest as u8],
        counters,
        ..Output::default()
    })
}

pub fn failure(kind: FailureKind) -> Outcome {
    Outcome::Failed(Failure::new(kind, "boom"))
}

pub struct Cluster {
    pub scheduler: Scheduler,
    pub now: Millis,
    pub running: Vec<(u64, Assignment)>,
    pub actions: Vec<Action>,
    pub journal: Vec<Entry>,
    pub story: String,
    pub beating: BTreeSet<u64>,
    /// What every heartbeat says of its attempts.
    pub progressing: bool,
    pub waiting_on: Option<WorkerId>,
    /// Whether journal writes and publishing finish at once.
    pub prompt: bool,
}

impl Cluster {
    /// Single-slot workers numbered from 1, and one job.
    pub fn new(plan: JobPlan, workers: u64) -> Self {
        let mut cluster = Self::recover(Vec::new());
        cluster.send(Event::Submit(plan));
        for worker in 1..=workers {
            cluster.join(worker, 1, &[]);
        }
        cluster
    }

    pub fn recover(journal: Vec<Entry>) -> Self {
        Self::with_config(Config::default(), journal)
    }

    pub fn with_config(config: Config, journal: Vec<Entry>) -> Self {
        Self {
            scheduler: Scheduler::recover(config, journal.clone()),
            now: 0,
            running: Vec::new(),
            actions: Vec::new(),
            journal,
            story: String::new(),
            beating: BTreeSet::new(),
            progressing: true,
            waiting_on: None,
            prompt: true,
        }
    }

    pub fn send(&mut self, event: Event) {
        self.scheduler.handle(self.now, event);
        while let Some(action) = self.scheduler.poll_action() {
            self.actions.push(action.clone());
            match action {
                Action::Assign { worker, assignment } => {
                    let task = self.name(&assignment);
                    self.tell(format!("  assign {task} to worker {worker}"));
                    self.running.push((worker.0, assignment));
                }
                Action::Cancel { worker, attempt } => {
                    let Some(at) = self
                        .running
                        .iter()
                        .position(|(_, it)| it.attempt == attempt)
                    else {
                        continue;
                    };
                    let (_, assignment) = self.running.remove(at);
                    let task = self.name(&assignment);
                    self.tell(format!("  cancel {task} on worker {worker}"));
                    if self.beating.contains(&worker.0) {
                        self.scheduler.handle(self.now, Event::Request { worker });
                    }
                }
                Action::Persist { sequence, entry } if self.prompt => {
                    self.journal
                        .push(postcard::from_bytes(&postcard::to_stdvec(&entry).unwrap()).unwrap());
                    self.scheduler
                        .handle(self.now, Event::Persisted { sequence });
                }
                Action::Publish { job, .. } if self.prompt => {
                    self.tell("  publish".into());
                    self.scheduler.handle(
                        self.now,
                        Event::Published {
                            job,
                            result: Ok(()),
                        },
                    );
                }
                Action::Ended(status) => self.tell(format!("  ended: {:?}", status.phase)),
                Action::Notice(notice) => {
                    self.tell(format!("  ({})", self.scheduler.describe(&notice)))
                }
                _ => {}
            }
        }
    }

    pub fn join(&mut self, id: u64, slots: u32, outputs: &[Offer]) {
        let worker = WorkerId(id);
        self.tell(format!("worker {id} joins with {} outputs", outputs.len()));
        self.beating.insert(id);
        self.send(Event::Join {
            worker,
            name: id.to_string(),
            outputs: outputs.into(),
        });
        for job in Vec::from_iter(self.scheduler.plans().map(|plan| plan.id)) {
            self.send(Event::Admit {
                worker,
                job,
                preferred: false,
            });
        }
        (0..slots).for_each(|_| self.send(Event::Request { worker }));
    }

    pub fn kill(&mut self, id: u64) {
        self.tell(format!("worker {id} dies"));
        self.beating.remove(&id);
        self.running.retain(|(worker, _)| *worker != id);
        self.send(Event::Lost {
            worker: WorkerId(id),
        });
    }

    /// Ends the worker's oldest attempt, and offers the slot again.
    pub fn report(&mut self, id: u64, outcome: Outcome) -> Assignment {
        let at = self
            .running
            .iter()
            .position(|(worker, _)| *worker == id)
            .expect("the worker is idle");
        let worker = WorkerId(id);
        let assignment = self.running.remove(at).1;
        let verb = if let Outcome::Succeeded(_) = outcome {
            "finishes"
        } else {
            "fails"
        };
        self.tell(format!("worker {id} {verb} {}", self.name(&assignment)));
        self.send(Event::Report {
            worker,
            report: assignment.report(outcome),
        });
        self.send(Event::Request { worker });
        assignment
    }

    /// Succeeds, and returns what a successor could offer of its output.
    pub fn finish(&mut self, id: u64) -> Offer {
        let Assignment {
            job, task, attempt, ..
        } = self.report(id, success(0));
        Offer {
            job,
            task,
            attempt,
            digest: 0,
        }
    }

    pub fn fail_fetch(&mut self, id: u64, index: u32, fault: FetchFault) {
        let (_, assignment) = self
            .running
            .iter()
            .find(|(worker, _)| *worker == id)
            .expect("the worker is idle");
        self.report(
            id,
            Outcome::FetchFailed {
                task: map(index),
                source: assignment.inputs[0].sources[index as usize],
                fault,
            },
        );
    }

    pub fn finish_all(&mut self) -> JobStatus {
        while let Some(&(worker, _)) = self.running.first() {
            self.finish(worker);
        }
        assert_eq!(self.job().outcome, Some(Ok(())), "{}", self.story);
        self.job()
    }

    pub fn wait(&mut self, span: Millis) {
        for _ in 0..span / 250 {
            self.now += 250;
            for id in self.beating.clone() {
                let done = if self.progressing { self.now } else { 0 };
                let progress = |it: &Assignment| Progress {
                    waiting_on: self.waiting_on,
                    ..Progress::new(it.attempt, done)
                };
                let attempts = self
                    .running
                    .iter()
                    .filter(|it| it.0 == id)
                    .map(|it| progress(&it.1))
                    .collect();
                self.send(Event::Heartbeat {
                    worker: WorkerId(id),
                    attempts,
                });
            }
            if self
                .scheduler
                .poll_timeout()
                .is_some_and(|at| at <= self.now)
            {
                self.send(Event::Tick);
            }
        }
    }

    /// Which worker runs what, by worker.
    pub fn tasks(&self) -> Vec<(u64, Task)> {
        let mut tasks: Vec<_> = self
            .running
            .iter()
            .map(|(worker, it)| (*worker, it.task))
            .collect();
        tasks.sort();
        tasks
    }

    pub fn job(&self) -> JobStatus {
        self.scheduler.job_status(JOB).unwrap()
    }

    pub fn error(&self) -> String {
        self.job()
            .outcome
            .expect("the job goes on")
            .unwrap_err()
            .to_string()
    }

    /// Hands over an event, and returns why it was rejected, if it was.
    pub fn rejection(&mut self, event: Event) -> Option<Rejection> {
        let before = self.actions.len();
        self.send(event);
        self.actions[before..]
            .iter()
            .find_map(|action| match action {
                Action::Rejected(rejection) => Some(rejection.clone()),
                _ => None,
            })
    }

    pub fn has_released(&self, offer: Offer) -> bool {
        self.actions.iter().any(|action| {
            matches!(action, Action::Release { attempts, .. } if attempts.contains(&offer.attempt))
        })
    }

    pub fn noticed(&self, notice: Notice) -> bool {
        self.actions.contains(&Action::Notice(notice))
    }

    fn name(&self, assignment: &Assignment) -> String {
        let plan = self
            .scheduler
            .plans()
            .find(|plan| plan.id == assignment.job);
        let Task { stage, index } = assignment.task;
        match plan {
            Some(plan) => format!("{} {index}", plan.stages[stage as usize].name),
            None => assignment.task.to_string(),
        }
    }

    fn tell(&mut self, line: String) {
        writeln!(self.story, "{:>5} {line}", self.now).unwrap();
    }
}
