//! The worker alone, through its public API and on made-up time.

use mr_core::*;

const ID: WorkerId = WorkerId(1);
const JOB: JobId = JobId(1);
const ALIVE: Action = Action::Alive { worker: ID };
const REQUEST: WorkerAction = WorkerAction::Send(Event::Request { worker: ID });

struct Driver {
    worker: Worker,
    now: Millis,
}

impl Driver {
    /// A worker of one slot that has joined a scheduler, and prepares for its job.
    fn preparing(one_job: bool, resumable: bool) -> Self {
        let worker = Worker::new(WorkerConfig::new(ID, 1), []);
        let mut driver = Self { worker, now: 0 };
        driver.connect();
        let job = OpenJob { id: JOB, resumable };
        driver.receive(Action::Welcome {
            worker: ID,
            jobs: vec![job],
            one_job,
        });
        driver.receive(Action::Prepare {
            worker: ID,
            job,
            spec: Vec::new().into(),
        });
        driver
    }

    fn ready(one_job: bool, resumable: bool) -> Self {
        let mut driver = Self::preparing(one_job, resumable);
        driver.tell(WorkerEvent::Prepared {
            job: JOB,
            preferred: true,
        });
        driver
    }

    fn tell(&mut self, event: WorkerEvent) -> Vec<WorkerAction> {
        self.worker.handle(self.now, event);
        std::iter::from_fn(|| self.worker.poll_action()).collect()
    }

    fn receive(&mut self, action: Action) -> Vec<WorkerAction> {
        self.tell(WorkerEvent::Received(action))
    }

    fn connect(&mut self) -> Vec<WorkerAction> {
        self.tell(WorkerEvent::Connected { name: "w".into() })
    }

    fn assign(&mut self, attempt: u64) -> Vec<WorkerAction> {
        let assignment = Assignment {
            stretch: mr_core::Stretch::whole(0),
            may_stop: true,
            job: JOB,
            task: Task::new(0, 0),
            attempt: AttemptId(attempt),
            inputs: Vec::new(),
            partitions: 1,
        };
        self.receive(Action::Assign {
            worker: ID,
            assignment,
        })
    }

    fn finish(&mut self, attempt: u64, outcome: Outcome) -> Vec<WorkerAction> {
        self.tell(WorkerEvent::Finished {
            job: JOB,
            attempt: AttemptId(attempt),
            outcome,
        })
    }

    /// Lets time pass, and returns what the worker does apart from sending heartbeats.
    fn wait(&mut self, span: Millis) -> Vec<WorkerAction> {
        let end = self.now + span;
        let mut actions = Vec::new();
        while let Some(due) = self.worker.poll_timeout().filter(|&due| due <= end) {
            self.now = due;
            actions.extend(self.tell(WorkerEvent::Tick));
        }
        self.now = end;
        actions.retain(|action| !matches!(action, WorkerAction::Send(Event::Heartbeat { .. })));
        actions
    }
}

fn success() -> Outcome {
    Outcome::Succeeded(Output::default())
}

fn free(attempt: u64) -> WorkerAction {
    WorkerAction::Free {
        job: JOB,
        attempts: vec![AttemptId(attempt)],
    }
}

fn reported_failure(actions: &[WorkerAction]) -> &Failure {
    match actions {
        [.., WorkerAction::Send(Event::Report { report, .. }), _]
            if let Outcome::Failed(failure) = &report.outcome =>
        {
            failure
        }
        _ => panic!("it reported no failure"),
    }
}

#[test]
fn it_looks_for_another_scheduler_while_its_own_is_silent_and_then_leaves() {
    let mut driver = Driver::ready(false, false);
    driver.assign(1);
    assert_eq!(driver.wait(1_750), []);
    assert_eq!(driver.wait(250), [WorkerAction::Connect]);
    assert_eq!(driver.receive(ALIVE), [WorkerAction::StopConnecting]);
    assert_eq!(driver.wait(11_750), [WorkerAction::Connect]);
    let stop = WorkerAction::Stop {
        attempt: AttemptId(1),
    };
    assert_eq!(
        driver.wait(250),
        [WorkerAction::Disconnect, stop, WorkerAction::Connect]
    );
    assert_eq!(driver.worker.poll_timeout(), None);
}

#[test]
fn a_worker_that_was_frozen_does_not_blame_its_scheduler() {
    let mut driver = Driver::ready(false, false);
    driver.now = 600_000;
    let actions = driver.tell(WorkerEvent::Tick);
    assert!(matches!(
        actions[..],
        [WorkerAction::Send(Event::Heartbeat { .. })]
    ));
}

#[test]
fn it_brings_its_outputs_and_its_prepared_jobs_to_the_next_scheduler() {
    let mut driver = Driver::ready(false, false);
    driver.assign(1);
    driver.finish(1, success());
    assert_eq!(
        driver.tell(WorkerEvent::Disconnected),
        [WorkerAction::Connect]
    );
    let actions = driver.connect();
    assert!(
        matches!(&actions[0], WorkerAction::Send(Event::Join { outputs, .. }) if outputs.len() == 1)
    );

    let job = OpenJob {
        id: JOB,
        resumable: false,
    };
    let actions = driver.receive(Action::Prepare {
        worker: ID,
        job,
        spec: Vec::new().into(),
    });
    assert!(matches!(
        actions[..],
        [WorkerAction::Send(Event::Admit { .. })]
    ));
    let actions = driver.receive(Action::Welcome {
        worker: ID,
        jobs: Vec::new(),
        one_job: false,
    });
    assert_eq!(actions, [WorkerAction::Unload { job: JOB }, free(1)]);
}

#[test]
fn a_worker_for_one_job_exits_if_its_scheduler_stays_away_or_it_cannot_prepare() {
    let mut driver = Driver::ready(true, false);
    driver.tell(WorkerEvent::Disconnected);
    assert_eq!(driver.wait(29_999), []);
    assert_eq!(driver.wait(1), [WorkerAction::Exit(Exit::Abandoned)]);

    let reason = String::from("no Python");
    let refused = WorkerAction::Exit(Exit::Refused(reason.clone()));
    let actions = Driver::preparing(true, false).tell(WorkerEvent::Unprepared { job: JOB, reason });
    assert_eq!(actions.last(), Some(&refused));
}

#[test]
fn only_a_resumable_jobs_outputs_are_left_for_a_successor() {
    for resumable in [false, true] {
        let mut driver = Driver::ready(false, resumable);
        driver.assign(1);
        driver.finish(1, success());
        assert_eq!(
            driver.worker.lasting_outputs().len(),
            usize::from(resumable)
        );
    }
}

#[test]
fn a_cancelled_attempt_frees_its_slot_at_once_and_its_output_when_that_comes() {
    let mut driver = Driver::ready(false, false);
    driver.assign(1);
    let attempt = AttemptId(1);
    let actions = driver.receive(Action::Cancel {
        worker: ID,
        attempt,
    });
    assert_eq!(actions, [WorkerAction::Stop { attempt }, REQUEST]);
    assert_eq!(driver.finish(1, success()), [free(1)]);
}

#[test]
fn it_runs_no_attempt_twice_and_none_beyond_its_slots() {
    let mut driver = Driver::ready(false, false);
    assert!(matches!(driver.assign(1)[..], [WorkerAction::Run(_)]));
    assert_eq!(driver.assign(2), []);
    driver.finish(1, success());
    assert_eq!(driver.assign(1), []);
}

#[test]
fn a_failure_keeps_the_start_of_its_message() {
    let mut driver = Driver::ready(false, false);
    driver.assign(1);
    let text = format!("first{}", "é".repeat(1 << 20));
    let failure = Failure::new(FailureKind::Retryable, text);
    let actions = driver.finish(1, Outcome::Failed(failure));
    let message = &reported_failure(&actions).message;
    assert!(message.starts_with("first"));
    assert!(message.len() <= 16 << 10);
}

#[test]
fn a_huge_result_fails_the_job_by_name() {
    let mut driver = Driver::ready(false, false);
    driver.assign(1);
    let result = vec![0; (64 << 20) + 1];
    let actions = driver.finish(
        1,
        Outcome::Succeeded(Output {
            result,
            ..Output::default()
        }),
    );
    let failure = reported_failure(&actions);
    assert!(failure.kind == FailureKind::Fatal && failure.message.contains("over 64 MiB"));
    assert_eq!(actions[0], free(1));
}

#[test]
fn a_long_status_is_cut_short() {
    let mut driver = Driver::ready(false, false);
    driver.assign(1);
    let progress = |length| Progress {
        status: Some("x".repeat(length)),
        ..Progress::new(AttemptId(1), 5)
    };
    driver.tell(WorkerEvent::Progressed(progress(10_000)));
    driver.now = 250;
    let heartbeat = Event::Heartbeat {
        worker: ID,
        attempts: vec![progress(200)],
    };
    assert_eq!(
        driver.tell(WorkerEvent::Tick),
        [WorkerAction::Send(heartbeat)]
    );
}
