//! What a job came to, in a few lines or as one JSON object.

use std::path::Path;

use console::style;
use indicatif::{HumanBytes, HumanCount};
use mr_core::{JobStatus, Millis};
use serde_json::{Value, json};

use crate::document::{Document, FailureView};
use crate::job::JobView;
use crate::{counter, text};

/// The text leaves any more of a job's own counters to `mr status` and the report.
const MAX_COUNTERS_IN_TEXT: usize = 20;

/// The last word on a job that succeeded.
pub struct Summary {
    job: JobView,
    output: String,
    latest_failure: Option<String>,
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
        }
    }

    /// The lines for standard error, without a final line break.
    pub fn to_text(&self) -> String {
        let mut facts = vec![Fact::new("finished", self.headline())];
        facts.extend(job_facts(&self.job, MAX_COUNTERS_IN_TEXT));
        if let Some(failure) = &self.latest_failure {
            facts.push(Fact::new("retried", failure.clone()));
        }
        facts.push(Fact::new("output", self.output.clone()));

        let mut lines = Vec::new();
        for fact in facts {
            let label = style(fact.label).for_stderr().bold();
            let label = match fact.label {
                "finished" => label.green(),
                "skew" | "skipped" | "dropped" | "retried" => label.yellow(),
                _ => label,
            };
            lines.push(format!("{label:>8}  {}", fact.text));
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
            "counters": job.counters,
            "skew": job.skew,
            "retried": self.latest_failure,
            "output": self.output,
        })
    }

    fn headline(&self) -> String {
        let job = &self.job;
        let mut counts = vec![text::count(job.maps.total, "map")];
        counts.extend(text::nonzero_count(job.reducers.total, "reducer"));
        counts.extend(text::nonzero_count(job.retries, "retry"));
        counts.extend(text::nonzero_count(job.backups, "backup"));
        let time = text::duration(job.elapsed_ms);
        format!("{} in {time}: {}", job.name, counts.join(", "))
    }
}

/// One line about a job. An empty label continues the fact before it.
pub(crate) struct Fact {
    pub(crate) label: &'static str,
    /// It is escaped, and so fit for a terminal.
    pub(crate) text: String,
}

impl Fact {
    fn new(label: &'static str, unescaped: String) -> Self {
        let text = text::line(&unescaped);
        Self { label, text }
    }
}

/// What went in and came out, the job's own counters, and any skew.
pub(crate) fn job_facts(job: &JobView, max_counters: usize) -> Vec<Fact> {
    let mut facts = data_facts(job);
    facts.extend(counter_facts(job, max_counters));
    facts.extend(skew_facts(job));
    facts
}

fn data_facts(job: &JobView) -> Vec<Fact> {
    let total = |name| counter::total(&job.counters, name);
    let volume = |records, bytes| {
        let records = text::count(total(records), "record");
        format!("{records}, {}", HumanBytes(total(bytes)))
    };
    let mut facts = vec![Fact::new(
        "read",
        volume(counter::RECORDS_IN, counter::BYTES_IN),
    )];
    if let Some(records) = text::nonzero_count(total(counter::SKIPPED), "bad record") {
        let skipped = format!("{records}, listed in the output's folder _skipped");
        facts.push(Fact::new("skipped", skipped));
    }
    if job.reducers.total > 0 {
        let mut shuffled = HumanBytes(total(counter::BYTES_SHUFFLED)).to_string();
        if let Some(runs) = text::nonzero_count(total(counter::RUNS), "run") {
            shuffled += &format!(", sorted on disk in {runs}");
        }
        facts.push(Fact::new("shuffled", shuffled));
    }
    facts.push(Fact::new(
        "wrote",
        volume(counter::RECORDS_OUT, counter::BYTES_OUT),
    ));
    if let Some(files) = text::nonzero_count(total(counter::FILES_DISCARDED), "file") {
        let advice = "only what scripts print is output (see `--folder-fields`)";
        facts.push(Fact::new(
            "dropped",
            format!("{files} that scripts wrote; {advice}"),
        ));
    }
    facts
}

fn counter_facts(job: &JobView, max_counters: usize) -> Vec<Fact> {
    let counters = job.counters.iter();
    let mut own = counters.filter(|(name, _)| !name.starts_with(counter::PREFIX));
    let mut facts = Vec::new();
    for (name, &total) in own.by_ref().take(max_counters) {
        let label = if facts.is_empty() { "counters" } else { "" };
        facts.push(Fact::new(label, format!("{name} = {}", HumanCount(total))));
    }
    let left_out = own.count();
    if left_out > 0 {
        facts.push(Fact::new("", format!("and {left_out} more")));
    }
    facts
}

fn skew_facts(job: &JobView) -> Vec<Fact> {
    let Some(skew) = &job.skew else {
        return Vec::new();
    };
    let mut partition = format!("partition {}", skew.partition);
    let partitioned = job
        .stages
        .iter()
        .filter(|stage| !stage.partitions.is_empty());
    if partitioned.count() > 1 {
        partition += &format!(" of {}", skew.stage);
    }
    let bytes = HumanBytes(skew.bytes);
    let others = HumanBytes(skew.others_mean_bytes);
    let sizes = format!("{partition} holds {bytes}, and the others {others} on average");
    let mut facts = vec![Fact::new("skew", sizes)];
    if let Some(key) = &skew.heaviest_key {
        facts.push(Fact::new("", format!("its heaviest key is {key}")));
    }
    facts
}

#[cfg(test)]
mod tests {
    use mr_core::{AttemptId, Cause, FailedAttempt, Task, WorkerId};

    use super::*;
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
            "    read  0 records, 1.00 MiB",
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
}
