//! A unit test of the scheduler. Time is only a number, so ten seconds pass in no time at all.

use mr_core::{Action, Config, Event, JobId, JobPlan, Scheduler, WorkerId};

/// Hands over one event, acknowledges journal entries at once, and returns the other actions.
fn step(scheduler: &mut Scheduler, now: u64, event: Event) -> Vec<Action> {
    scheduler.handle(now, event);
    let mut actions = Vec::new();
    while let Some(action) = scheduler.poll_action() {
        match action {
            Action::Persist { sequence, .. } => {
                scheduler.handle(now, Event::Persisted { sequence })
            }
            Action::Notice(_) => {}
            other => actions.push(other),
        }
    }
    actions
}

fn main() {
    let job = JobId(1);
    let quiet = WorkerId(1);
    let lively = WorkerId(2);
    let scheduler = &mut Scheduler::new(Config::default());
    step(
        scheduler,
        0,
        Event::Submit(JobPlan::new(job, "one map", 1, 0)),
    );
    for worker in [quiet, lively] {
        step(
            scheduler,
            0,
            Event::Join {
                worker,
                name: worker.to_string(),
                outputs: Vec::new(),
            },
        );
        step(
            scheduler,
            0,
            Event::Admit {
                worker,
                job,
                preferred: true,
            },
        );
    }

    // The first request gets the only task, and the second is parked.
    let actions = step(scheduler, 0, Event::Request { worker: quiet });
    assert!(matches!(actions[..], [Action::Assign { worker, .. }] if worker == quiet));
    assert_eq!(
        step(scheduler, 1_000, Event::Request { worker: lively }),
        []
    );

    // Two seconds of silence start a duplicate.
    assert_eq!(scheduler.poll_timeout(), Some(2_000));
    let actions = step(scheduler, 2_000, Event::Tick);
    assert!(matches!(actions[..], [Action::Assign { worker, .. }] if worker == lively));

    // Ten end the lease.
    assert_eq!(step(scheduler, 9_999, Event::Tick), []);
    assert_eq!(
        step(scheduler, 10_000, Event::Tick),
        [Action::TimedOut { worker: quiet }]
    );
}

#[test]
fn a_silent_workers_task_moves() {
    main();
}
