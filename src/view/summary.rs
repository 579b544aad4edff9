//! What a job came to, in a few lines.

use console::style;
use indicatif::{HumanBytes, HumanCount};
use mr_job::engine::counter;

use super::document::{Document, Failure, Job};
use super::text;
use crate::Summary;

/// More of a job's own counters than this are left to `mr status` and the report.
const COUNTERS: usize = 20;

/// The closing lines of `mr run`. The document, if there is one, says why tasks were retried.
pub(crate) fn summary(summary: &Summary, document: Option<&Document>) -> String {
    let job = Job::new(&summary.status, 0);
    let mut tasks = vec![text::count(job.maps.total, "map")];
    tasks.extend(text::counts(&[
        (job.reduces.total.into(), "reducer"),
        (job.retries, "retry"),
        (job.backups, "backup"),
    ]));
    let time = text::duration(job.elapsed_ms);
    let mut rows = vec![(
        "finished",
        format!("{} in {time}: {}", text::line(&job.name), tasks.join(", ")),
    )];
    rows.extend(facts(&job, COUNTERS));
    rows.extend(
        document
            .and_then(|document| document.failures.last())
            .map(|it| ("retried", headline(it))),
    );
    rows.push(("output", text::line(&summary.output.to_string_lossy())));
    let row = |(label, fact): &(&str, String)| {
        let styled = style(label).for_stderr().bold();
        let styled = match *label {
            "finished" => styled.green(),
            "skew" | "skipped" | "retried" => styled.yellow(),
            _ => styled,
        };
        format!("{styled:>8}  {fact}")
    };
    rows.iter().map(row).collect::<Vec<_>>().join("\n")
}

/// What went in and came out, up to `limit` of the job's own counters, and any skew, with labels.
pub(super) fn facts(job: &Job, limit: usize) -> Vec<(&'static str, String)> {
    let total = |name| job.counters.get(name).copied().unwrap_or(0);
    let flow = |records, bytes| {
        format!(
            "{}, {}",
            text::count(total(records), "record"),
            HumanBytes(total(bytes))
        )
    };
    let mut rows = vec![("read", flow(counter::RECORDS_IN, counter::BYTES_IN))];
    if total(counter::SKIPPED) > 0 {
        let skipped = text::count(total(counter::SKIPPED), "bad record");
        rows.push((
            "skipped",
            format!("{skipped}, listed in the output's folder _skipped"),
        ));
    }
    if job.reduces.total > 0 {
        let spills = Some(total(counter::RUNS)).filter(|&runs| runs > 0);
        let spills = spills.map(|runs| format!(", sorted on disk in {}", text::count(runs, "run")));
        rows.push((
            "shuffled",
            format!(
                "{}{}",
                HumanBytes(total(counter::BYTES_SHUFFLED)),
                spills.unwrap_or_default()
            ),
        ));
    }
    rows.push(("wrote", flow(counter::RECORDS_OUT, counter::BYTES_OUT)));

    let own: Vec<_> = job
        .counters
        .iter()
        .filter(|(name, _)| !name.starts_with(counter::PREFIX))
        .collect();
    let shown = own
        .iter()
        .take(limit)
        .map(|&(name, &total)| format!("{} = {}", text::line(name), HumanCount(total)));
    let rest = (own.len() > limit).then(|| format!("and {} more", own.len() - limit));
    rows.extend(
        shown
            .chain(rest)
            .enumerate()
            .map(|(index, row)| (if index == 0 { "counters" } else { "" }, row)),
    );

    if let Some(skew) = &job.skew {
        let [bytes, others] = [skew.bytes, skew.others_mean_bytes].map(HumanBytes);
        rows.push((
            "skew",
            format!(
                "partition {} holds {bytes}, and the others {others} on average",
                skew.partition
            ),
        ));
        rows.extend(
            skew.heaviest_key
                .iter()
                .map(|key| ("", format!("its heaviest key is {}", text::line(key)))),
        );
    }
    rows
}

/// A failure in one line.
pub(super) fn headline(failure: &Failure) -> String {
    let first = failure.message.lines().next().unwrap_or_default();
    text::line(&format!(
        "{} on {}: {first}",
        failure.task, failure.worker_name
    ))
}
