//! The closing lines of Hadoop's log, which tools read the counters from.

use std::time::SystemTime;

use mr_job::engine::counter::{BYTES_IN, BYTES_OUT, PAIRS, RECORDS_IN, RECORDS_OUT};

use crate::Summary;

const FRAMEWORK: &str = "Map-Reduce Framework";

pub(super) fn describe(summary: &Summary, has_combiner: bool, output: &str) -> String {
    let (maps, reduces) = (summary.status.maps.total(), summary.status.reduces.total());
    let pairs = if has_combiner {
        "Combine output records"
    } else {
        "Map output records"
    };
    let mut counters = vec![
        ("Job Counters", "Launched map tasks", maps.into()),
        ("Job Counters", "Launched reduce tasks", reduces.into()),
        (
            "File Input Format Counters",
            "Bytes Read",
            summary.counter(BYTES_IN),
        ),
        (
            "File Output Format Counters",
            "Bytes Written",
            summary.counter(BYTES_OUT),
        ),
        (FRAMEWORK, "Map input records", summary.counter(RECORDS_IN)),
        (FRAMEWORK, pairs, summary.counter(PAIRS)),
    ];
    if reduces > 0 {
        counters.push((FRAMEWORK, "Reduce input records", summary.counter(PAIRS)));
        counters.push((
            FRAMEWORK,
            "Reduce output records",
            summary.counter(RECORDS_OUT),
        ));
    }
    let scripts = summary
        .counters
        .iter()
        .filter_map(|(name, &total)| Some((name.split_once(',')?, total)));
    counters.extend(scripts.map(|((group, name), total)| (group, name, total)));

    let mut table = String::new();
    for group in counters.chunk_by(|a, b| a.0 == b.0) {
        table += &format!("\n\t{}", group[0].0);
        table.extend(
            group
                .iter()
                .map(|(_, name, total)| format!("\n\t\t{name}={total}")),
        );
    }
    let now = humantime::format_rfc3339_seconds(SystemTime::now());
    crate::view::text::printable(&format!(
        "{now} INFO mapreduce.Job: Job job_{}_0001 completed successfully\n\
         {now} INFO mapreduce.Job: Counters: {}{table}\n\
         {now} INFO streaming.StreamJob: Output directory: {output}\n",
        summary.status.id.0,
        counters.len(),
    ))
}
