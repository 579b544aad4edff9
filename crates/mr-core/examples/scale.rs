//! The scheduler alone, at the size in the MapReduce paper: `cargo run --release -p mr-core --example scale`.
//!
//! Each attempt sends one heartbeat and then a report with four counters. One worker is lost for every
//! 5,000 attempts. The time includes making the events and dropping the actions.

#![allow(clippy::disallowed_types, reason = "this measures real time")]

use std::{collections::VecDeque, time::Instant};

use mr_core::{
    Action, Config, Event, JobId, JobPlan, Outcome, Output, Progress, Scheduler, WorkerId,
};

const JOB: JobId = JobId(1);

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

fn main() {
    let mut scheduler = Scheduler::new(Config::default());
    let mut inbox = VecDeque::from([Event::Submit(JobPlan::new(JOB, "scale", 200_000, 5_000))]);
    inbox.extend((0..2_000).map(WorkerId).flat_map(arrive));
    let (mut events, mut attempts, mut succeeded) = (0, 0, false);
    let start = Instant::now();

    while let Some(event) = inbox.pop_front() {
        events += 1;
        scheduler.handle(events / 1_000, event);
        while let Some(action) = scheduler.poll_action() {
            match action {
                Action::Assign { worker, assignment } => {
                    attempts += 1;
                    if attempts % 5_000 == 0 {
                        inbox.push_back(Event::Lost { worker });
                        inbox.extend(arrive(WorkerId(attempts)));
                        continue;
                    }
                    let counters = ["records in", "records out", "bytes in", "bytes out"]
                        .map(|it| (it.into(), 1));
                    let output = Output {
                        counters: counters.into(),
                        ..Output::default()
                    };
                    inbox.extend([
                        Event::Heartbeat {
                            worker,
                            attempts: vec![Progress::new(assignment.attempt, 1)],
                        },
                        Event::Report {
                            worker,
                            report: assignment.report(Outcome::Succeeded(output)),
                        },
                        Event::Request { worker },
                    ]);
                }
                Action::Persist { sequence, .. } => inbox.push_back(Event::Persisted { sequence }),
                Action::Publish { job, .. } => {
                    let start = Instant::now();
                    let shown = scheduler.status().timeline.len();
                    println!(
                        "a status with {shown} attempts takes {:.1?}",
                        start.elapsed()
                    );
                    inbox.push_back(Event::Published {
                        job,
                        result: Ok(()),
                    });
                }
                Action::Ended(status) => succeeded = status.outcome == Some(Ok(())),
                _ => {}
            }
        }
    }

    let took = start.elapsed();
    assert!(succeeded);
    let rate = events as f64 / took.as_secs_f64() / 1e6;
    println!("{attempts} attempts, {events} events in {took:.2?}: {rate:.2} million a second");
    let process = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = process.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!(
        "peak memory: {}",
        peak.map_or("known on Linux only", str::trim)
    );
}
