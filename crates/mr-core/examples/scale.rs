//! The scheduler alone, with 200,000 tasks on 2,000 workers as in the MapReduce paper:
//! `cargo run --release -p mr-core --example scale [sizes|stages|losses]`.
//!
//! Each attempt sends one heartbeat and then a report with four counters. The time includes making
//! the events and dropping the actions.

#![allow(clippy::disallowed_types, reason = "this measures real time")]

use std::{collections::VecDeque, process::ExitCode, time::Instant};

use mr_core::{
    Action, Assignment, Config, Edge, Event, JobId, JobPlan, Outcome, Output, PartitionSize,
    Progress, Scheduler, Sizes, StagePlan, WorkerId,
};

const JOB: JobId = JobId(1);
const WORKERS: u64 = 2_000;
const EVENTS_PER_MILLISECOND: u64 = 1_000;

struct Workload {
    plan: JobPlan,
    /// How many of its partitions' sizes each report names.
    named_sizes: u32,
    /// One worker is lost and replaced for this many attempts.
    attempts_per_loss: u64,
}

impl Workload {
    fn named(name: Option<&str>) -> Option<Self> {
        let mut workload = Self {
            plan: JobPlan::new(JOB, "scale", 200_000, 5_000),
            named_sizes: 0,
            attempts_per_loss: 5_000,
        };
        match name {
            None => {}
            Some("sizes") => workload.named_sizes = 64,
            Some("stages") => workload.plan = chain(100, 2_000),
            Some("losses") => workload.attempts_per_loss = 199,
            Some(_) => return None,
        }
        Some(workload)
    }

    fn output(&self, assignment: &Assignment) -> Output {
        let counters = ["records in", "records out", "bytes in", "bytes out"];
        let sizes = (0..self.named_sizes.min(assignment.partitions)).map(|rank| PartitionSize {
            partition: (assignment.task.index + 71 * rank) % assignment.partitions,
            bytes: 100_000 - u64::from(rank),
        });
        Output {
            counters: counters.map(|name| (name.into(), 1)).into(),
            sizes: Sizes::of(sizes),
            ..Output::default()
        }
    }
}

/// Stages of `width` tasks, of which each shuffles the one before.
fn chain(length: u32, width: u32) -> JobPlan {
    let mut stages = vec![StagePlan::new("first", width).with_partitions(width)];
    for position in 1..length {
        let partitions = if position + 1 < length { width } else { 0 };
        let stage = StagePlan::by_partition("next").reading(Edge::shuffle(position - 1));
        stages.push(stage.with_partitions(partitions));
    }
    JobPlan::of_stages(JOB, "scale", stages)
}

fn arrive(worker: WorkerId) -> [Event; 3] {
    [
        Event::Join {
            worker,
            name: worker.to_string(),
            outputs: Vec::new(),
        },
        Event::Admit {
            worker,
            job: JOB,
            preferred: true,
        },
        Event::Request { worker },
    ]
}

fn finish(worker: WorkerId, assignment: &Assignment, output: Output) -> [Event; 3] {
    let attempts = vec![Progress::new(assignment.attempt, 1)];
    let report = assignment.report(Outcome::Succeeded(output));
    [
        Event::Heartbeat { worker, attempts },
        Event::Report { worker, report },
        Event::Request { worker },
    ]
}

fn measure(workload: &Workload) {
    let mut scheduler = Scheduler::new(Config::default());
    let mut inbox = VecDeque::from([Event::Submit(workload.plan.clone())]);
    inbox.extend((0..WORKERS).map(WorkerId).flat_map(arrive));
    let mut events = 0;
    let mut attempts = 0;
    let start = Instant::now();

    while let Some(event) = inbox.pop_front() {
        events += 1;
        scheduler.handle(events / EVENTS_PER_MILLISECOND, event);
        while let Some(action) = scheduler.poll_action() {
            match action {
                Action::Assign { worker, assignment } => {
                    attempts += 1;
                    if attempts % workload.attempts_per_loss == 0 {
                        inbox.push_back(Event::Lost { worker });
                        inbox.extend(arrive(WorkerId(WORKERS + attempts)));
                    } else {
                        inbox.extend(finish(worker, &assignment, workload.output(&assignment)));
                    }
                }
                Action::Copy { worker, offer, .. } => {
                    inbox.push_back(Event::Copied { worker, offer });
                }
                Action::Persist { sequence, .. } => inbox.push_back(Event::Persisted { sequence }),
                Action::Publish { job, .. } => {
                    let start = Instant::now();
                    let shown = scheduler.status().timeline.len();
                    let took = start.elapsed();
                    println!("a status with {shown} attempts takes {took:.1?}");
                    let result = Ok(());
                    inbox.push_back(Event::Published { job, result });
                }
                _ => {}
            }
        }
    }

    let took = start.elapsed();
    let status = scheduler.job_status(JOB).expect("it was submitted");
    assert_eq!(status.outcome, Some(Ok(())));
    let rate = events as f64 / took.as_secs_f64() / 1e6;
    println!("{attempts} attempts, {events} events in {took:.2?}: {rate:.2} million a second");
}

fn main() -> ExitCode {
    let Some(workload) = Workload::named(std::env::args().nth(1).as_deref()) else {
        eprintln!("usage: scale [sizes|stages|losses]");
        return ExitCode::FAILURE;
    };
    measure(&workload);
    let process = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = process.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let peak = peak.map_or("known on Linux only", str::trim);
    println!("peak memory: {peak}");
    ExitCode::SUCCESS
}
