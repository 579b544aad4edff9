//! The closing lines of Hadoop's log, which tools read the counters from.

use std::collections::BTreeMap;
use std::time::SystemTime;

use mr_job::engine::counter::{BYTES_IN, BYTES_OUT, KEYS, PAIRS, RECORDS_IN, RECORDS_OUT};
use mr_script::SUBTRACTED_SUFFIX;

use crate::streaming::StreamingJob;

const JOB: &str = "Job Counters";
const FRAMEWORK: &str = "Map-Reduce Framework";

struct ReportedCounter<'a> {
    group: &'a str,
    name: &'a str,
    total: i128,
}

impl StreamingJob {
    /// What Hadoop would log once this job had succeeded, with this id, number of maps and counters.
    pub fn report(&self, id: u64, maps: u64, totals: &BTreeMap<String, u64>) -> String {
        let mut counters = self.own_counters(maps, totals);
        counters.extend(script_counters(totals));

        let mut table = String::new();
        for group in counters.chunk_by(|a, b| a.group == b.group) {
            table += &format!("\n\t{}", group[0].group);
            for ReportedCounter { name, total, .. } in group {
                table += &format!("\n\t\t{name}={total}");
            }
        }
        let now = humantime::format_rfc3339_seconds(SystemTime::now());
        format!(
            "{now} INFO mapreduce.Job: Job job_{id}_0001 completed successfully\n\
             {now} INFO mapreduce.Job: Counters: {}{table}\n\
             {now} INFO streaming.StreamJob: Output directory: {}",
            counters.len(),
            self.output_uri,
        )
    }

    fn own_counters(
        &self,
        maps: u64,
        totals: &BTreeMap<String, u64>,
    ) -> Vec<ReportedCounter<'static>> {
        let total = |name: &str| totals.get(name).copied().unwrap_or(0);
        let mut counters = Vec::new();
        let mut add = |group, name, total: u64| {
            let total = total.into();
            counters.push(ReportedCounter { group, name, total });
        };
        add(JOB, "Launched map tasks", maps);
        add(JOB, "Launched reduce tasks", self.reducers.into());
        add("File Input Format Counters", "Bytes Read", total(BYTES_IN));
        add(
            "File Output Format Counters",
            "Bytes Written",
            total(BYTES_OUT),
        );
        add(FRAMEWORK, "Map input records", total(RECORDS_IN));
        if self.options.scripts.combiner.is_some() {
            add(FRAMEWORK, "Combine output records", total(PAIRS));
        } else {
            add(FRAMEWORK, "Map output records", total(PAIRS));
        }
        if self.reducers > 0 {
            add(FRAMEWORK, "Reduce input groups", total(KEYS));
            add(FRAMEWORK, "Reduce input records", total(PAIRS));
            add(FRAMEWORK, "Reduce output records", total(RECORDS_OUT));
        }
        counters
    }
}

/// The counters that scripts reported, each less what they subtracted from it.
fn script_counters(totals: &BTreeMap<String, u64>) -> impl Iterator<Item = ReportedCounter<'_>> {
    let mut net = BTreeMap::<&str, i128>::new();
    for (name, &total) in totals {
        match name.strip_suffix(SUBTRACTED_SUFFIX) {
            Some(name) if name.contains(',') => *net.entry(name).or_default() -= i128::from(total),
            _ => *net.entry(name).or_default() += i128::from(total),
        }
    }
    net.into_iter().filter_map(|(name, total)| {
        let (group, name) = name.split_once(',')?;
        Some(ReportedCounter { group, name, total })
    })
}
