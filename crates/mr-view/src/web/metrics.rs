//! The status in Prometheus's text format.
//!
//! Names and labels are `&'static str`, so no user's text gets in and the set of series is fixed.
//! All are gauges: the status forgets old jobs, so no sum over it only ever grows.

use std::fmt::Display;

use mr_core::{JobStatus, Millis, Status, WorkerState, WorkerStatus};

use crate::counter;
use crate::document::worker_state_name;
use crate::job::Activity;
use crate::stage::{StageRole, TaskProgress};

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const RUNNING_PHASES: [&str; 4] = ["sample", "map", "reduce", "finishing"];
const WAITING_PHASE: &str = "waiting";
const ENDED_PHASES: [&str; 3] = ["succeeded", "failed", "cancelled"];
const WORKER_STATES: [WorkerState; 5] = [
    WorkerState::Active,
    WorkerState::Silent,
    WorkerState::Draining,
    WorkerState::Lost,
    WorkerState::Exited,
];

/// Without a status, it says only that this coordinator does not lead.
pub(super) fn render(status: Option<&Status>) -> String {
    let mut out = Gauges::default();
    out.declare("build_info", "The release.");
    out.labelled("version", env!("CARGO_PKG_VERSION"), 1);
    out.declare("leading", "1 if the coordinator leads, 0 if it stands by.");
    out.value(u8::from(status.is_some()));
    if let Some(status) = status {
        write_jobs(&mut out, &status.jobs);
        write_workers(&mut out, &status.workers);
        let jobs = status.jobs.iter();
        let running: Vec<_> = jobs
            .filter(|job| RUNNING_PHASES.contains(&phase_label(job)))
            .collect();
        write_tasks(&mut out, &running);
        write_data(&mut out, &running);
        let ages = running
            .iter()
            .map(|job| status.now.saturating_sub(job.started));
        out.declare(
            "oldest_job_age_seconds",
            "The age of the oldest running job, or 0.",
        );
        out.value(seconds(ages.max().unwrap_or(0)));
    }
    out.text
}

/// A stage's name may be a user's text, so its role stands in for it.
fn phase_label(job: &JobStatus) -> &'static str {
    match Activity::of(job) {
        Activity::Stage(position) => match StageRole::of(&job.stages[position]) {
            StageRole::Sample => "sample",
            StageRole::Map => "map",
            StageRole::Reduce => "reduce",
        },
        Activity::Waiting => WAITING_PHASE,
        Activity::Finishing => "finishing",
        Activity::Succeeded => "succeeded",
        Activity::Failed => "failed",
        Activity::Cancelled => "cancelled",
    }
}

fn write_jobs(out: &mut Gauges, jobs: &[JobStatus]) {
    let jobs_in = |phase| jobs.iter().filter(move |job| phase_label(job) == phase);
    out.declare(
        "jobs",
        "Running and waiting jobs, and the latest 100 that ended.",
    );
    for phase in [&RUNNING_PHASES[..], &[WAITING_PHASE], &ENDED_PHASES].concat() {
        out.labelled("phase", phase, jobs_in(phase).count());
    }
    out.declare(
        "last_job_end_timestamp_seconds",
        "When a job last ended so, or 0.",
    );
    for phase in ENDED_PHASES {
        let last_end = jobs_in(phase).filter_map(|job| job.ended).max();
        out.labelled("phase", phase, seconds(last_end.unwrap_or(0)));
    }
}

fn write_workers(out: &mut Gauges, workers: &[WorkerStatus]) {
    out.declare("workers", "Present workers, and the latest 100 that left.");
    for state in WORKER_STATES {
        let in_state = workers.iter().filter(|worker| worker.state == state);
        out.labelled("state", worker_state_name(state), in_state.count());
    }
    let busy = workers.iter().map(|worker| worker.running.into());
    let free = workers.iter().map(|worker| worker.free_slots.into());
    out.declare("slots", "Workers' slots.");
    out.labelled("state", "busy", sum(busy));
    out.labelled("state", "free", sum(free));
}

fn write_tasks(out: &mut Gauges, running: &[&JobStatus]) {
    for (role, name, help) in [
        (StageRole::Map, "map_tasks", "Running jobs' maps."),
        (
            StageRole::Reduce,
            "reduce_tasks",
            "Running jobs' reduce tasks.",
        ),
    ] {
        let tasks = TaskProgress::sum(running.iter().flat_map(|job| role.stages(job)));
        out.declare(name, help);
        out.labelled("state", "idle", tasks.idle);
        out.labelled("state", "running", tasks.running);
        out.labelled("state", "completed", tasks.completed);
    }
    out.declare("retries", "Running jobs' retries.");
    out.value(sum(running.iter().map(|job| job.retries)));
    out.declare("backups", "Running jobs' backup attempts.");
    out.value(sum(running.iter().map(|job| job.backups)));
}

fn write_data(out: &mut Gauges, running: &[&JobStatus]) {
    let total = |name| {
        sum(running
            .iter()
            .map(|job| counter::total(&job.counters, name)))
    };
    out.declare("records", "Records of running jobs' completed tasks.");
    out.labelled("stage", "read", total(counter::RECORDS_IN));
    out.labelled("stage", "skipped", total(counter::SKIPPED));
    out.labelled("stage", "shuffled", total(counter::RECORDS_SHUFFLED));
    out.labelled("stage", "written", total(counter::RECORDS_OUT));
    out.declare("data_bytes", "Bytes of running jobs' completed tasks.");
    out.labelled("stage", "read", total(counter::BYTES_IN));
    out.labelled("stage", "shuffled", total(counter::BYTES_SHUFFLED));
    out.labelled("stage", "written", total(counter::BYTES_OUT));
}

fn sum(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(0, u64::saturating_add)
}

fn seconds(millis: Millis) -> f64 {
    millis as f64 / 1000.0
}

/// Writes gauges. Each value belongs to the gauge that was declared last.
#[derive(Default)]
struct Gauges {
    text: String,
    name: &'static str,
}

impl Gauges {
    fn declare(&mut self, name: &'static str, help: &'static str) {
        self.name = name;
        self.text += &format!("# HELP mr_{name} {help}\n# TYPE mr_{name} gauge\n");
    }

    fn value(&mut self, value: impl Display) {
        self.text += &format!("mr_{} {value}\n", self.name);
    }

    fn labelled(&mut self, label: &'static str, case: &'static str, value: impl Display) {
        self.text += &format!("mr_{}{{{label}=\"{case}\"}} {value}\n", self.name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{mapping_job, status_of};

    #[test]
    fn stages_count_by_role_and_waiting_jobs_do_not_run() {
        let mut job = mapping_job();
        job.stages[0].name = "private".into();
        job.counters.insert(counter::RECORDS_SHUFFLED.into(), 5);
        let mut status = status_of(job.clone());
        job.is_waiting = true;
        status.jobs.push(job);
        let metrics = render(Some(&status));
        assert!(!metrics.contains("private"));
        for line in [
            r#"mr_jobs{phase="map"} 1"#,
            r#"mr_jobs{phase="waiting"} 1"#,
            r#"mr_map_tasks{state="completed"} 7"#,
            r#"mr_reduce_tasks{state="idle"} 10"#,
            r#"mr_records{stage="shuffled"} 5"#,
        ] {
            assert!(
                metrics.lines().any(|said| said == line),
                "{line}\n{metrics}"
            );
        }
    }
}
