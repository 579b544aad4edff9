//! The snapshot in Prometheus's text format.
//!
//! Names and labels are `&'static str`, so no user's text gets in and the set of series is fixed.
//! All are gauges: the snapshot forgets old jobs, so no sum over it only ever grows.

use std::fmt::Write;

use mr_core::{JobStatus, Millis, Phase, Status, WorkerState};
use mr_job::engine::counter;

use crate::view::{phase_name, state_name};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const RUNNING: [Phase; 4] = [Phase::Sample, Phase::Map, Phase::Reduce, Phase::Finishing];
const ENDED: [Phase; 3] = [Phase::Succeeded, Phase::Failed, Phase::Cancelled];
const STATES: [WorkerState; 5] = [
    WorkerState::Active,
    WorkerState::Silent,
    WorkerState::Draining,
    WorkerState::Lost,
    WorkerState::Exited,
];

/// Without a snapshot, it says only that this coordinator does not lead.
pub(super) fn render(status: Option<&Status>) -> String {
    let mut out = Gauges::default();
    out.by(
        "build_info",
        "The release.",
        "version",
        [(env!("CARGO_PKG_VERSION"), 1)],
    );
    out.one(
        "leading",
        "1 if the coordinator leads, 0 if it stands by.",
        u8::from(status.is_some()),
    );
    if let Some(status) = status {
        cluster(&mut out, status);
        running_jobs(&mut out, status);
    }
    out.0
}

fn cluster(out: &mut Gauges, Status { jobs, workers, .. }: &Status) {
    let jobs_in = |phase| jobs.iter().filter(move |job| job.phase == phase);
    let phases = RUNNING
        .into_iter()
        .chain(ENDED)
        .map(|phase| (phase_name(phase), jobs_in(phase).count()));
    out.by(
        "jobs",
        "Running jobs, and the latest 100 that ended.",
        "phase",
        phases,
    );
    let last_end = |phase| {
        seconds(
            jobs_in(phase)
                .filter_map(|job| job.ended)
                .max()
                .unwrap_or(0),
        )
    };
    let ends = ENDED.map(|phase| (phase_name(phase), last_end(phase)));
    out.by(
        "last_job_end_timestamp_seconds",
        "When a job last ended so, or 0.",
        "phase",
        ends,
    );

    let hosts = || workers.iter().filter(|it| it.host.is_none());
    let states = STATES.map(|state| {
        (
            state_name(state),
            hosts().filter(|it| it.state == state).count(),
        )
    });
    out.by(
        "workers",
        "Present workers, and the latest 100 that left.",
        "state",
        states,
    );
    let (busy, free) = workers.iter().fold((0, 0), |(busy, free), it| {
        (busy + it.running, free + it.free_slots)
    });
    out.by(
        "slots",
        "Workers' slots.",
        "state",
        [("busy", busy), ("free", free)],
    );
}

fn running_jobs(out: &mut Gauges, Status { jobs, now, .. }: &Status) {
    let running = || jobs.iter().filter(|job| RUNNING.contains(&job.phase));
    let sum = |of: &dyn Fn(&JobStatus) -> u64| running().map(of).fold(0, u64::saturating_add);
    let tasks = |of: fn(&JobStatus) -> mr_core::TaskCounts| {
        [
            ("idle", sum(&|job| of(job).idle.into())),
            ("running", sum(&|job| of(job).running.into())),
            ("completed", sum(&|job| of(job).completed.into())),
        ]
    };
    let flow = |(stage, name)| {
        (
            stage,
            sum(&|job| job.counters.get(name).copied().unwrap_or(0)),
        )
    };
    out.by(
        "map_tasks",
        "Running jobs' maps.",
        "state",
        tasks(|job| job.maps),
    );
    out.by(
        "reduce_tasks",
        "Running jobs' reducers.",
        "state",
        tasks(|job| job.reduces),
    );
    out.one("retries", "Running jobs' retries.", sum(&|job| job.retries));
    out.one(
        "backups",
        "Running jobs' backup attempts.",
        sum(&|job| job.backups),
    );
    let records = [
        ("read", counter::RECORDS_IN),
        ("skipped", counter::SKIPPED),
        ("written", counter::RECORDS_OUT),
    ];
    out.by(
        "records",
        "Records of running jobs' completed tasks.",
        "stage",
        records.map(flow),
    );
    let bytes = [
        ("read", counter::BYTES_IN),
        ("shuffled", counter::BYTES_SHUFFLED),
        ("written", counter::BYTES_OUT),
    ];
    out.by(
        "data_bytes",
        "Bytes of running jobs' completed tasks.",
        "stage",
        bytes.map(flow),
    );
    let age = running()
        .map(|job| now.saturating_sub(job.started))
        .max()
        .unwrap_or(0);
    out.one(
        "oldest_job_age_seconds",
        "The age of the oldest running job, or 0.",
        seconds(age),
    );
}

fn seconds(millis: Millis) -> f64 {
    millis as f64 / 1000.0
}

#[derive(Default)]
struct Gauges(String);

impl Gauges {
    fn declare(&mut self, name: &'static str, help: &'static str) {
        let _ = writeln!(self.0, "# HELP mr_{name} {help}\n# TYPE mr_{name} gauge");
    }

    fn one(&mut self, name: &'static str, help: &'static str, value: impl std::fmt::Display) {
        self.declare(name, help);
        let _ = writeln!(self.0, "mr_{name} {value}");
    }

    fn by(
        &mut self,
        name: &'static str,
        help: &'static str,
        label: &'static str,
        series: impl IntoIterator<Item = (&'static str, impl std::fmt::Display)>,
    ) {
        self.declare(name, help);
        for (case, value) in series {
            let _ = writeln!(self.0, "mr_{name}{{{label}=\"{case}\"}} {value}");
        }
    }
}
