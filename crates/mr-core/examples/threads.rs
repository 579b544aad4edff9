//! A driver on plain threads, for work that is not files: it counts the primes below a million.
//!
//! Each map counts one range. The job has no reducers, so the maps' results are final and come back
//! in `Action::Publish`. One map fails at its first try, and is retried.

#![allow(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "a driver owns the clock and threads"
)]

use std::{
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Instant,
};

use mr_core::{
    Action, Assignment, Config, Event, Failure, FailureKind, JobError, JobId, JobPlan, Outcome,
    Output, Scheduler, Task, WorkerId,
};

const RANGES: u32 = 20;
const RANGE: u32 = 50_000;
static JINXED: AtomicBool = AtomicBool::new(true);

fn count_primes(task: Task) -> Outcome {
    let Task::Map(index) = task else {
        unreachable!("the job has only maps")
    };
    if index == 7 && JINXED.swap(false, Ordering::Relaxed) {
        return Outcome::Failed(Failure::new(FailureKind::Retryable, "bad luck"));
    }
    let is_prime = |&n: &u32| n > 1 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    let count = (index * RANGE..(index + 1) * RANGE)
        .filter(is_prime)
        .count() as u64;
    Outcome::Succeeded(Output {
        result: count.to_le_bytes().into(),
        ..Output::default()
    })
}

fn work(worker: WorkerId, assignments: Receiver<Assignment>, events: Sender<Event>) -> Option<()> {
    loop {
        events.send(Event::Request { worker }).ok()?;
        let assignment = assignments.recv().ok()?;
        let report = assignment.report(count_primes(assignment.task));
        events.send(Event::Report { worker, report }).ok()?;
    }
}

fn drive(threads: u64) -> Result<u64, JobError> {
    let job = JobId(1);
    let clock = Instant::now();
    let now = || clock.elapsed().as_millis() as u64;
    // Threads cannot vanish as machines can, so this driver needs no heartbeats, leases or ticks.
    let mut scheduler = Scheduler::new(Config::default());
    scheduler.handle(now(), Event::Submit(JobPlan::new(job, "primes", RANGES, 0)));

    let (events, inbox) = mpsc::channel();
    let mut workers = Vec::new();
    for worker in (0..threads).map(WorkerId) {
        scheduler.handle(
            now(),
            Event::Join {
                worker,
                name: format!("thread {worker}"),
                outputs: Vec::new(),
            },
        );
        scheduler.handle(
            now(),
            Event::Admit {
                worker,
                job,
                preferred: true,
            },
        );
        let (sender, assignments) = mpsc::channel();
        let events = events.clone();
        thread::spawn(move || work(worker, assignments, events));
        workers.push(sender);
    }

    let mut primes = 0;
    loop {
        while let Some(action) = scheduler.poll_action() {
            match action {
                Action::Assign { worker, assignment } => {
                    workers[worker.0 as usize]
                        .send(assignment)
                        .expect("workers outlive the job");
                }
                // Nothing here outlives the process, so there is no journal to wait for.
                Action::Persist { sequence, .. } => {
                    scheduler.handle(now(), Event::Persisted { sequence })
                }
                Action::Publish { job, winners } => {
                    let counts = winners
                        .into_iter()
                        .map(|winner| winner.result.try_into().expect("eight bytes"));
                    primes = counts.map(u64::from_le_bytes).sum();
                    scheduler.handle(
                        now(),
                        Event::Published {
                            job,
                            result: Ok(()),
                        },
                    );
                }
                Action::Ended(status) => {
                    return status.outcome.expect("it has ended").map(|()| primes);
                }
                Action::Notice(notice) => eprintln!("{notice}"),
                Action::Cancel { .. } | Action::TimedOut { .. } | Action::Exit { .. } => {}
            }
        }
        let event = inbox.recv().expect("this function holds a sender");
        scheduler.handle(now(), event);
    }
}

fn main() -> Result<(), JobError> {
    println!("{} primes", drive(4)?);
    Ok(())
}

#[test]
fn counts_the_primes_below_a_million() {
    assert_eq!(drive(4), Ok(78_498));
}
