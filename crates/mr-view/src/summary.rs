//! What a job came to, in a few lines or as one JSON object.

use std::ops::RangeInclusive;
use std::path::Path;

use console::Style;
use mr_core::{JobStatus, Millis};
use serde_json::{Value, json};

use crate::document::{Document, FailureView};
use crate::facts::{self, Fact};
use crate::job::JobView;
use crate::stage::StageView;
use crate::stage_lines::{self, StandardStream};
use crate::text;

/// The text leaves any more of a job's own counters to `mr status` and the report.
const MAX_COUNTERS_IN_TEXT: usize = 20;
/// The text has a graph if the job has this many stages. With fewer it would only repeat the facts,
/// and with more it would bury them.
const STAGES_IN_TEXT: RangeInclusive<usize> = 3..=20;

/// The last word on a job that succeeded.
pub struct Summary {
    job: JobView,
    output: String,
    latest_failure: Option<String>,
    shows_graph: bool,
}

impl Summary {
    /// `now` is on the coordinator's clock, and matters only if the job has no end time. The job's
    /// document, if there is one, says why a task was retried.
    pub fn new(job: &JobStatus, now: Millis, output: &Path, document: Option<&Document>) -> Self {
        let latest_failure = document.and_then(|document| document.failures.last());
        Self {
            job: JobView::new(job, now),
            output: output.to_string_lossy().into_owned(),
            latest_failure: latest_failure.map(FailureView::headline),
            shows_graph: STAGES_IN_TEXT.contains(&job.stages.len()),
        }
    }

    /// Leaves the graph out of the text, for a terminal that has it already.
    pub fn omit_graph(&mut self) {
        self.shows_graph = false;
    }

    /// The lines for standard error, without a final line break.
    pub fn to_text(&self) -> String {
        let mut facts = vec![Fact::new("finished", self.headline())];
        facts.extend(facts::of_data(&self.job));
        facts.extend(facts::of_counters(&self.job, MAX_COUNTERS_IN_TEXT));
        for (position, clause) in self.job.skew_clauses().into_iter().enumerate() {
            let label = if position == 0 { "skew" } else { "" };
            facts.push(Fact::new(label, clause));
        }
        if let Some(failure) = &self.latest_failure {
            facts.push(Fact::new("retried", failure.clone()));
        }
        facts.push(Fact::new("output", self.output.clone()));

        let mut lines = Vec::new();
        if self.shows_graph {
            lines.push(stage_lines::graph(&self.job.stages, StandardStream::Stderr));
        }
        for fact in facts {
            let bold = Style::new().for_stderr().bold();
            let label_style = match fact.label {
                "finished" => bold.green(),
                "skew" | "skipped" | "dropped" | "retried" => bold.yellow(),
                _ => bold,
            };
            lines.push(fact.line(&label_style));
        }
        lines.join("\n")
    }

    /// An object with all that the text says, in exact numbers, and with every counter.
    pub fn to_json(&self) -> Value {
        let job = &self.job;
        json!({
            "message": "finished",
            "job": job.id,
            "name": job.name,
            "elapsed_ms": job.elapsed_ms,
            "maps": job.maps.total,
            "reducers": job.reducers.total,
            "retries": job.retries,
            "backups": job.backups,
            "may_miss_retries": job.history.may_miss_retries,
            "counters": job.counters,
            "stages": job.stages.iter().map(stage_json).collect::<Vec<_>>(),
            "skew": job.skew,
            "retried": self.latest_failure,
            "output": self.output,
        })
    }

    fn headline(&self) -> String {
        let job = &self.job;
        let mut counts = vec![text::count(job.maps.total, "map")];
        let reducer = if job.reducers.counts_tasks {
            "reduce task"
        } else {
            "reducer"
        };
        counts.extend(text::nonzero_count(job.reducers.total, reducer));
        counts.extend(job.extra_attempt_clauses());
        if job.history.may_miss_retries && job.retries == 0 {
            // Silence would say that there were none.
            counts.push("retries unknown".into());
        }
        let time = text::duration(job.elapsed_ms);
        format!("{} in {time}: {}", job.name, counts.join(", "))
    }
}

/// A stage without its partitions, which may be very many.
fn stage_json(stage: &StageView) -> Value {
    json!({
        "name": stage.name,
        "steps": stage.steps,
        "inputs": stage.inputs,
        "tasks": stage.tasks.total,
        "counters": stage.counters,
    })
}

#[cfg(test)]
mod tests {
    use mr_core::{AttemptId, Cause, FailedAttempt, Task, WorkerId};

    use super::*;
    use crate::counter;
    use crate::fixtures::{MIB, job, reading, shuffling, status_of};

    /// A retried job with 22 counters of its own, whose two partitions shared one task.
    fn summary() -> Summary {
        let reduce = shuffling("reduce", 1, 1, &[Some(0), Some(MIB)]);
        let mut job = job(vec![reading("map", 8, 8), reduce]);
        job.retries = 1;
        job.counters.insert(counter::FILES_DISCARDED.into(), 3);
        job.counters.insert(counter::BYTES_IN.into(), MIB + 1);
        for index in 0..22 {
            job.counters.insert(format!("own{index:02}"), u64::MAX);
        }
        let mut status = status_of(job.clone());
        status.failures.push(FailedAttempt {
            job: job.id,
            task: Task::new(0, 3),
            attempt: AttemptId(1),
            worker: WorkerId(7),
            at: 0,
            cause: Cause::WorkerLost,
        });
        let document = Document::new(&status, None);
        Summary::new(&job, 1200, Path::new("/out\x1b"), Some(&document))
    }

    #[test]
    fn the_text_counts_partitions_as_reducers() {
        let text = summary().to_text();
        let text = console::strip_ansi_codes(&text);
        for line in [
            "finished  wc in 1.2 s: 8 maps, 2 reducers, 1 retry",
            "    read  1.00 MiB",
            " dropped  3 files that scripts wrote; only what scripts print is output (see `--folder-fields`)",
            "          and 2 more",
            "    skew  partition 1 holds 1.00 MiB, and the others 0 B on average",
            " retried  map 3 on 7: its worker was lost while running it",
            r"  output  /out\u{1b}",
        ] {
            assert!(text.lines().any(|said| said == line), "{line}\n{text}");
        }
    }

    #[test]
    fn the_json_holds_every_counter_exactly() {
        let json = summary().to_json();
        assert_eq!(json["counters"]["mr.bytes_in"], MIB + 1);
        assert_eq!(json["counters"]["own21"], u64::MAX);
        assert_eq!(json["reducers"], 2);
        assert_eq!(json["skew"]["heaviest_key"], "hot");
        assert_eq!(
            json["retried"],
            "map 3 on 7: its worker was lost while running it"
        );
    }

    #[test]
    fn retries_that_a_takeover_may_have_lost_are_not_passed_over() {
        let mut job = job(vec![reading("map", 1, 1)]);
        job.history.may_miss_retries = true;
        job.backups = 1;
        let summary = Summary::new(&job, 0, Path::new("/out"), None);
        assert_eq!(
            summary.headline(),
            "wc in 0 ms: 1 map, at least 1 backup, retries unknown"
        );
        assert_eq!(summary.to_json()["may_miss_retries"], true);
    }
}
