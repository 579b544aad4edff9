//! A standing cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mr_core::{Action, Event, JobId, JobPlan, OpenJob, Phase, Status, WorkerState, WorkerStatus};
use mr_protocol::{
    Client, Cluster, Code, Executable, JobSpec, Naming, OrderCodec, Request, Submission,
};
use mr_transport::Transport;
use rustix::process::Signal;

use crate::harness::{MR, Process, names, until};
use crate::stage::{Stage, children, has_exited, over_both, spare_address};

impl Stage {
    pub fn stock(&self, arguments: &str) -> Process {
        self.mr(&format!("{arguments} --transport {}", self.transport))
    }

    pub fn coordinator(&self, address: &str) -> Process {
        self.stock(&format!("coordinator --listen {address} --state state"))
    }

    fn ask<T>(&self, addresses: &str, call: impl AsyncFnOnce(Client) -> T) -> T {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let secret = "s".repeat(32).parse().unwrap();
            let transport: Arc<dyn Transport> = match self.transport {
                "tcp" => Arc::new(mr_transport_tcp::TcpTransport::new(&secret)),
                _ => Arc::new(mr_transport_quic::QuicTransport::new(&secret)),
            };
            call(Client(Cluster {
                transport,
                addresses: addresses.split(',').map(String::from).collect(),
            }))
            .await
        })
    }

    pub fn status(&self, addresses: &str) -> Status {
        self.ask(addresses, async |client| client.status().await.unwrap())
    }

    /// Waits until there are this many jobs, and a worker is ready for each.
    fn await_admissions(&self, address: &str, count: usize) {
        let jobs = until("the jobs", || {
            Some(self.status(address).jobs).filter(|jobs| jobs.len() == count)
        });
        for job in jobs {
            let (ready, mut is_ready) = tokio::sync::mpsc::unbounded_channel();
            self.ask(address, async |client| {
                let watching = client.watch(job.id, |update| {
                    _ = (update.job.workers > 0).then(|| ready.send(()))
                });
                tokio::select! { _ = watching => panic!("it is held"), _ = is_ready.recv() => {} }
            });
        }
    }

    /// Waits until the leader has heard of this many workers, and counts none of them as gone.
    pub fn await_workers(&self, addresses: &str, count: usize) {
        let is_here = |worker: &&WorkerStatus| worker.state == WorkerState::Active;
        until("workers", || {
            (self
                .status(addresses)
                .workers
                .iter()
                .filter(is_here)
                .count()
                >= count)
                .then_some(())
        });
    }
}

#[test]
fn jobs_share_the_slots_and_one_failure_touches_no_other() {
    over_both(|stage| {
        let address = spare_address();
        let _coordinator = stage.coordinator(&address);
        let on = format!("--coordinator {address}");
        stage.hold("map");
        let ids = ["first", "second"].map(|name| {
            stage
                .run(&format!("{on} -o {name} --detach"))
                .succeeds()
                .stdout()
                .trim()
                .to_owned()
        });
        let _worker = stage.spawn(&mut stage.puppet(&format!("worker {on} --slots 4")));
        stage.await_calls("start map", 4);
        // The job that was ready first may have taken every slot, and each that frees up goes to the other.
        stage.await_admissions(&address, 2);
        (2..8).for_each(|map| stage.hold(format!("map-{map}")));
        stage.release("map");
        until("even shares", || {
            stage
                .status(&address)
                .jobs
                .iter()
                .all(|job| job.stages[0].tasks.running == 2)
                .then_some(())
        });

        stage.stock(&format!("cancel {} {on}", ids[0])).succeeds();
        stage
            .stock(&format!("cancel 123 {on}"))
            .fails(1, &["no job"]);
        (2..8).for_each(|map| stage.release(format!("map-{map}")));
        let _stock = stage.stock(&format!("worker {on}"));
        stage.await_workers(&address, 2);
        stage.write("bad", b"\xff");
        stage
            .stock(&format!("run wc bad -o third {on}"))
            .fails(1, &["bad, line 1"]);
        let phases = [Phase::Cancelled, Phase::Succeeded, Phase::Failed];
        until("the ends", || {
            stage
                .status(&address)
                .jobs
                .iter()
                .map(|job| job.phase)
                .eq(phases)
                .then_some(())
        });
        stage.assert_answer_in("second");
        assert!(
            stage
                .stock(&format!("status {} {on}", ids[1]))
                .succeeds()
                .stdout()
                .contains(&ids[1])
        );
        until("a tidy folder", || {
            (names(&stage.path("")) == ["bad", "in", "second", "state"]).then_some(())
        });
    });
}

#[test]
fn stock_workers_run_a_users_program_and_drain_without_losing_work() {
    over_both(|stage| {
        let address = spare_address();
        let _coordinator = stage.coordinator(&address);
        let mut worker = stage.stock(&format!("worker --coordinator {address} --slots 1"));
        stage.hold("reduce");
        let run = stage.run(&format!("--coordinator {address}"));
        let executor = stage.await_calls("start reduce", 1)[0];
        assert_eq!(children(&worker)[0].as_raw_pid() as u32, executor);

        worker.signal(Signal::TERM);
        until("the worker to take no more tasks", || {
            stage
                .status(&address)
                .workers
                .iter()
                .all(|it| it.state != WorkerState::Active)
                .then_some(())
        });
        let _other = stage.stock(&format!(
            "worker --coordinator {address} --slots 1 --dir ../other"
        ));
        stage.release("reduce");
        stage.assert_answer(run);
        worker.succeeds();
        stage.assert_calls("start", 18);
        stage.assert_tidy();
    });
}

#[test]
fn users_programs_share_their_workers_slots() {
    let stage = Stage::new("tcp");
    let address = spare_address();
    let _coordinator = stage.coordinator(&address);
    let on = format!("--coordinator {address}");
    let worker = stage.stock(&format!("worker {on} --slots 2"));
    stage.hold("map");
    let mut runs =
        ["first", "second"].map(|name| stage.run(&format!("{on} -o {name} --no-backups")));
    stage.await_admissions(&address, 2);
    stage.await_calls("start map", 2);
    (2..8).for_each(|map| stage.hold(format!("map-{map}")));
    stage.release("map");
    until("a slot for each", || {
        let running = Vec::from_iter(
            stage
                .status(&address)
                .jobs
                .iter()
                .map(|job| job.stages[0].tasks.running),
        );
        assert!(running.iter().sum::<u32>() <= 2, "{running:?}");
        (running == [1, 1]).then_some(())
    });
    assert_eq!(stage.status(&address).workers.len(), 1);
    assert_eq!(children(&worker).len(), 2);
    (2..8).for_each(|map| stage.release(format!("map-{map}")));
    until("the programs' ends", || {
        children(&worker).into_iter().all(has_exited).then_some(())
    });
    runs.iter_mut().for_each(|run| _ = run.succeeds());
    ["first", "second"]
        .iter()
        .for_each(|name| stage.assert_answer_in(name));
}

/// A job whose program is an empty file.
fn program_job(stage: &Stage, platform: String) -> JobSpec {
    let executable = Some(Executable {
        blob: mr_store::BlobId::of(b""),
        platform,
    });
    JobSpec {
        id: JobId(1),
        code: Code {
            name: "theirs".into(),
            options: Vec::new(),
            version: "1".into(),
            executable,
            python: None,
        },
        inputs: mr_store::InputList::of(&[stage.path("in/0")]).unwrap(),
        tags: vec![String::new()],
        reading: Default::default(),
        writing: Default::default(),
        feed: None,
        splits: [vec![Default::default()]].into(),
        stage_sources: vec![Some(0)],
        stages: vec!["map".into()],
        fingerprints: Vec::new(),
        reducers: 0,

        side_files: Vec::new(),
        origin: None,
        scratch: None,
        destination: mr_store::Destination::prepare(
            stage.path("out"),
            1,
            false,
            &Default::default(),
        )
        .unwrap(),
        naming: Naming {
            prefix: "mr-out-".into(),
            digits: 1,
            compression: None,
        },
    }
}

/// The test plays the coordinator, and hangs up on each request for the job's program.
#[tokio::test]
async fn a_delivery_that_breaks_off_is_tried_again_and_is_no_refusal() {
    let stage = Stage::new("tcp");
    let address = spare_address();
    let spec = program_job(&stage, Executable::this_platform());
    let transport = mr_transport_tcp::TcpTransport::new(&"s".repeat(32).parse().unwrap());
    let mut listener = transport.listen(&address).await.unwrap();
    let worker = stage.stock(&format!("worker --coordinator {address}"));
    let mut sessions = Vec::new();
    let mut deliveries = 0;
    while deliveries < 2 {
        let accepted = tokio::time::timeout(Duration::from_secs(120), listener.accept()).await;
        let mut stream = accepted.expect("the worker asks again").unwrap();
        let _ = mr_protocol::answer(&mut stream, 1).await;
        match stream.receiver.recv().await {
            Ok(Request::Work) => {
                let Ok(Event::Join { worker, .. }) = stream.receiver.recv().await else {
                    continue;
                };
                let job = OpenJob {
                    id: spec.id,
                    resumable: false,
                };
                let prepare = Action::Prepare {
                    worker,
                    job,
                    spec: spec.encode(),
                };
                let order = OrderCodec::default().pack(prepare, &Default::default());
                order.feed_to(&mut stream.sender).await.unwrap();
                stream.sender.flush().await.unwrap();
                sessions.push(stream);
            }
            Ok(Request::Blob(..)) => deliveries += 1,
            _ => {}
        }
    }
    assert!(!worker.stderr().contains("refused"));
}

#[test]
fn a_program_that_never_starts_fails_its_job_under_the_next_leader_too() {
    let stage = Stage::new("tcp");
    let address = spare_address();
    let first = stage.coordinator(&address);
    let mut command = stage.command(
        MR,
        &format!("worker --coordinator {address} --transport tcp"),
    );
    let worker = stage.spawn(command.env("PUPPET", "never-starts"));
    let mut run = stage.run(&format!("--coordinator {address}"));
    worker.says("refused");
    // A job is confirmed once it is in the journal, and so is all that came before it.
    stage
        .stock(&format!(
            "run wc in -o later --coordinator {address} --detach"
        ))
        .succeeds();
    drop(first);
    let _second = stage.coordinator(&address);
    run.fails(1, &["cannot run the job", "the job's program ended with"]);
}

#[test]
fn a_program_for_another_platform_is_refused_by_name() {
    let stage = Stage::new("tcp");
    let address = spare_address();
    let _coordinator = stage.coordinator(&address);
    let worker = stage.stock(&format!("worker --coordinator {address}"));
    worker.says("joined");
    let spec = program_job(&stage, "riscv64-plan9".into());
    let plan = JobPlan {
        spec: spec.encode(),
        ..JobPlan::new(spec.id, "theirs", 1, 0)
    };
    let ended = stage.ask(&address, async |client| {
        client
            .submit(&Submission {
                plan,
                blobs: vec![Default::default()],
            })
            .await
            .unwrap();
        client.watch(spec.id, |_| {}).await.unwrap()
    });
    let error = ended.outcome.unwrap().unwrap_err().to_string();
    assert!(
        error.contains("built for riscv64-plan9") && error.contains(&Executable::this_platform()),
        "{error}"
    );
}

#[test]
fn ctrl_c_says_so_when_no_coordinator_hears_it() {
    let stage = Stage::new("quic");
    let address = spare_address();
    let coordinator = stage.coordinator(&address);
    let mut run = stage.stock(&format!("run wc in -o out --coordinator {address}"));
    run.says("waiting for workers");
    drop(coordinator);
    run.signal(Signal::INT);
    run.fails(1, &["may go on", "mr cancel"]);
}

/// Runs the job on two coordinators up to a held reducer, and gives the leader first.
fn with_standby(stage: &Stage) -> (String, [Process; 4]) {
    let first = spare_address();
    let second = spare_address();
    let both = format!("{first},{second}");
    let leader = stage.coordinator(&first);
    leader.says("leading");
    let standby = stage.coordinator(&second);
    standby.says("standing by");
    stage.hold("reduce-6");
    let worker = stage.worker(&both);
    let run = stage.run(&format!("--coordinator {both}"));
    stage.await_calls("start reduce-6", 1);
    // A job is confirmed once it is in the journal, and so is all that came before it.
    stage
        .stock(&format!("run wc in -o later --coordinator {both} --detach"))
        .succeeds();
    (both, [leader, standby, worker, run])
}

#[test]
fn a_standby_takes_over_and_finished_tasks_are_not_redone() {
    over_both(|stage| {
        let (_, [leader, _standby, _worker, run]) = with_standby(stage);
        drop(leader);
        let killed = Instant::now();
        stage.await_calls("start reduce-6", 2);
        println!(
            "work went on over {} after {:.1?}",
            stage.transport,
            killed.elapsed()
        );
        stage.release("reduce-6");
        stage.assert_answer(run);
        assert_eq!(
            (
                stage.calls("start map").len(),
                stage.calls("start reduce").len()
            ),
            (8, 11)
        );
    });
}

#[test]
fn a_frozen_leader_that_wakes_after_a_compaction_changes_nothing() {
    over_both(|stage| {
        let (both, [frozen, standby, _worker, run]) = with_standby(stage);
        let oldest = names(&stage.path("state"))
            .into_iter()
            .find(|name| name.starts_with("journal-"))
            .unwrap();
        frozen.signal(Signal::STOP);
        standby.says("leading");
        stage.release("reduce-6");
        stage.assert_answer(run);
        let _stock = stage.stock(&format!("worker --coordinator {both}"));
        stage.await_workers(&both, 2);
        until("a compaction", || {
            stage
                .stock(&format!(
                    "run wc in -o more --overwrite --split-size 50 --coordinator {both}"
                ))
                .succeeds();
            (!stage.path("state").join(&oldest).exists()).then_some(())
        });
        frozen.signal(Signal::CONT);
        frozen.says("standing by");
        drop(standby);
        stage.assert_answer_in("out");
        let status = until("the old leader", || {
            stage.ask(&both, async |client| client.status().await.ok())
        });
        assert_eq!(
            (status.jobs[0].name.as_str(), status.jobs[0].phase),
            ("puppet", Phase::Succeeded)
        );
        stage.await_workers(&both, 2);
        stage
            .stock(&format!("run wc in -o last --coordinator {both}"))
            .succeeds();
        stage.assert_answer_in("last");
    });
}

#[test]
#[ignore = "starts a hundred processes"]
fn a_job_finishes_on_a_hundred_workers() {
    let stage = Stage::new("quic");
    (8..100).for_each(|file| drop(stage.write(&format!("in/{file}"), "")));
    stage.hold("map");
    // Each reducer connects to every worker, and two cores cannot keep a thousand connections of a debug build.
    let job = stage
        .job("--workers 100 --slots 1 --no-backups")
        .replace("--reducers 10", "--reducers 2");
    let run = stage.spawn(&mut stage.puppet(&job));
    assert_eq!(
        std::collections::BTreeSet::from_iter(stage.await_calls("start map", 100)).len(),
        100
    );
    stage.release("map");
    stage.assert_answer(run);
    stage.assert_tidy();
}

#[test]
#[ignore = "takes minutes"]
fn memory_scratch_and_journal_stay_bounded_over_ten_thousand_jobs() {
    let stage = Stage::new("quic");
    let address = spare_address();
    let servers = [
        stage.coordinator(&address),
        stage.stock(&format!("worker --coordinator {address}")),
    ];
    let resident_kib = |process: &Process| {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", process.child.id())).unwrap();
        status
            .split("RssAnon:")
            .nth(1)
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let after = |jobs: usize| {
        let submit = |lane| {
            for _ in 0..jobs / 8 {
                stage
                    .stock(&format!(
                        "run wc in -o out{lane} --overwrite -q --coordinator {address}"
                    ))
                    .succeeds();
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|lane| drop(scope.spawn(move || submit(lane)))));
        servers.each_ref().map(resident_kib)
    };
    let early = after(3000);
    let late = after(7000);
    let records = names(&stage.path("state")).len();
    println!(
        "KiB of coordinator and worker after 3,000 jobs: {early:?}; after 10,000: {late:?}; {records} journal files"
    );
    assert!(
        early
            .iter()
            .zip(late)
            .all(|(early, late)| late < early + 16_000)
            && records < 600
    );
    until("empty scratch", || {
        (names(&stage.scratch().join(&names(&stage.scratch())[0])).len() == 1).then_some(())
    });
}
