//! A whole driver on plain threads, for work that is not files: it finds the commonest gap between
//! neighbouring primes below a million.
//!
//! The job has three stages. The first sieves ranges of numbers and shuffles the gaps, the second
//! finds the commonest gap of each partition, and the third picks the commonest of those. The last
//! two make only small results, which travel with their reports and are kept in the journal.

#![allow(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "a driver owns the clock and threads"
)]

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use mr_core::{
    Action, Assignment, AttemptId, Config, Edge, Entry, Event, JobId, JobPlan, JobStatus, Outcome,
    Output, Rejection, Scheduler, StagePlan, Worker, WorkerAction, WorkerConfig, WorkerEvent,
    WorkerId,
};

const JOB: JobId = JobId(1);
const THREADS: u32 = 4;
const TICK: Duration = Duration::from_millis(100);

/// The driver. It runs a job to its end, and appends to `journal` on the way.
fn drive(plan: JobPlan, journal: &mut Vec<Entry>) -> JobStatus {
    let clock = Instant::now();
    let outputs = Outputs::default();
    let (finished, inbox) = mpsc::channel();
    let mut worker = Worker::new(WorkerConfig::new(WorkerId(1), THREADS), []);
    let mut scheduler = Scheduler::recover(Config::default(), journal.clone());
    scheduler.handle(0, Event::Submit(plan));
    loop {
        let now = clock.elapsed().as_millis() as u64;
        if let Some(action) = scheduler.poll_action() {
            match action {
                Action::Persist { sequence, entry } => {
                    journal.push(entry);
                    scheduler.handle(now, Event::Persisted { sequence });
                }
                Action::Publish { job, .. } => {
                    let result = Ok(());
                    scheduler.handle(now, Event::Published { job, result });
                }
                Action::Ended(status) => return *status,
                Action::Rejected(Rejection::BadPlan(fault)) => panic!("{fault}"),
                message => worker.handle(now, WorkerEvent::Received(message)),
            }
        } else if let Some(action) = worker.poll_action() {
            match action {
                WorkerAction::Send(event) => scheduler.handle(now, event),
                WorkerAction::Connect => {
                    let name = "threads".into();
                    worker.handle(now, WorkerEvent::Connected { name });
                }
                WorkerAction::Prepare { job, .. } => {
                    let preferred = true;
                    worker.handle(now, WorkerEvent::Prepared { job, preferred });
                }
                WorkerAction::Run(assignment) => {
                    let outputs = outputs.clone();
                    let finished = finished.clone();
                    thread::spawn(move || finished.send(run(&assignment, &outputs)).is_ok());
                }
                WorkerAction::Free { attempts, .. } => {
                    let mut outputs = outputs.lock().unwrap();
                    outputs.retain(|attempt, _| !attempts.contains(attempt));
                }
                _ => {}
            }
        } else {
            worker.handle(now, inbox.recv_timeout(TICK).unwrap_or(WorkerEvent::Tick));
            scheduler.handle(now, Event::Tick);
        }
    }
}

const SIEVE: u32 = 0;
const COUNT: u32 = 1;
const PICK: u32 = 2;

const RANGES: u32 = 20;
const RANGE_LENGTH: u32 = 50_000;
const PARTITIONS: u32 = 5;

/// The gaps that each attempt of the first stage has found, by partition.
type Outputs = Arc<Mutex<BTreeMap<AttemptId, Vec<Vec<u32>>>>>;

/// A gap, and how often it occurs. The commoner one is the greater.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
struct Frequency {
    times: u32,
    gap: u32,
}

fn plan() -> JobPlan {
    let stages = vec![
        StagePlan::new("sieve", RANGES).with_partitions(PARTITIONS),
        StagePlan::by_partition("count").reading(Edge::shuffle(SIEVE)),
        StagePlan::new("pick", 1).reading(Edge::broadcast(COUNT)),
    ];
    JobPlan::of_stages(JOB, "prime gaps", stages)
}

fn run(assignment: &Assignment, outputs: &Outputs) -> WorkerEvent {
    let mut output = Output::default();
    match assignment.task.stage {
        SIEVE => {
            let gaps = sieve(assignment.task.index);
            outputs.lock().unwrap().insert(assignment.attempt, gaps);
        }
        COUNT => output.result = postcard::to_stdvec(&count(assignment, outputs)).unwrap(),
        _ => output.result = postcard::to_stdvec(&pick(assignment)).unwrap(),
    }
    WorkerEvent::Finished {
        job: assignment.job,
        attempt: assignment.attempt,
        outcome: Outcome::Succeeded(output),
    }
}

/// The gap after each prime of one range, by partition.
fn sieve(range: u32) -> Vec<Vec<u32>> {
    let is_prime = |&n: &u32| n > 1 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    let mut partitions = vec![Vec::new(); PARTITIONS as usize];
    let mut primes = (range * RANGE_LENGTH..).filter(is_prime).peekable();
    while let Some(prime) = primes.next_if(|&prime| prime < (range + 1) * RANGE_LENGTH) {
        let gap = primes.peek().expect("the primes never end") - prime;
        partitions[(gap % PARTITIONS) as usize].push(gap);
    }
    partitions
}

fn count(assignment: &Assignment, outputs: &Outputs) -> Frequency {
    let input = &assignment.inputs[0];
    let outputs = outputs.lock().unwrap();
    let mut times_by_gap = BTreeMap::new();
    for (_, source) in input.outputs() {
        for partition in input.partitions.clone() {
            for &gap in &outputs[&source.attempt][partition as usize] {
                *times_by_gap.entry(gap).or_insert(0) += 1;
            }
        }
    }
    let frequencies = times_by_gap
        .into_iter()
        .map(|(gap, times)| Frequency { times, gap });
    frequencies.max().unwrap_or_default()
}

fn pick(assignment: &Assignment) -> Frequency {
    let results = assignment.inputs[0].results.iter();
    let frequencies = results.map(|result| postcard::from_bytes(result).unwrap());
    frequencies.max().unwrap_or_default()
}

fn commonest_gap() -> Frequency {
    let mut journal = Vec::new();
    let status = drive(plan(), &mut journal);
    assert_eq!(status.outcome, Some(Ok(())));

    // The scheduler that ran the job is gone. Another reads the answer from its journal.
    let recovered = Scheduler::recover(Config::default(), journal);
    let winners = recovered.results(JOB, PICK).expect("the job succeeded");
    postcard::from_bytes(&winners[0].result).unwrap()
}

fn main() {
    let Frequency { times, gap } = commonest_gap();
    println!("{times} of the primes below a million are {gap} short of the next");
}

#[test]
fn the_commonest_gap_below_a_million_is_six() {
    let Frequency { times, gap } = commonest_gap();
    assert_eq!((times, gap), (13_549, 6));
}
