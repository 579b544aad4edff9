//! Counters in words: what a job or a stage has read, shuffled, spilled and written.

use console::Style;
use indicatif::{HumanBytes, HumanCount};
use mr_core::Counters;
use serde::Serialize;

use crate::job::JobView;
use crate::{counter, text};

/// The columns of the longest label.
const LABEL_WIDTH: usize = 8;

/// One line about a job. An empty label continues the fact before it.
#[derive(Serialize)]
pub(crate) struct Fact {
    pub(crate) label: &'static str,
    /// It is escaped, and so fit for a terminal.
    pub(crate) text: String,
}

impl Fact {
    pub(crate) fn new(label: &'static str, unescaped: String) -> Self {
        let text = text::line(&unescaped);
        Self { label, text }
    }

    /// Its line on a terminal, where the labels line up on the right.
    pub(crate) fn line(&self, label_style: &Style) -> String {
        let label = label_style.apply_to(self.label);
        format!("{label:>LABEL_WIDTH$}  {}", self.text)
    }
}

/// Some records and their bytes.
struct Volume {
    label: &'static str,
    records: u64,
    bytes: u64,
}

impl Volume {
    /// What was read, shuffled and written.
    fn all(counters: &Counters) -> [Self; 3] {
        let volume = |label, records, bytes| Self {
            label,
            records: counter::total(counters, records),
            bytes: counter::total(counters, bytes),
        };
        [
            volume("read", counter::RECORDS_IN, counter::BYTES_IN),
            volume(
                "shuffled",
                counter::RECORDS_SHUFFLED,
                counter::BYTES_SHUFFLED,
            ),
            volume("wrote", counter::RECORDS_OUT, counter::BYTES_OUT),
        ]
    }

    fn in_words(&self) -> String {
        let bytes = HumanBytes(self.bytes);
        // Bytes without records mean that those were not counted, as by an earlier version.
        if self.records == 0 && self.bytes > 0 {
            return bytes.to_string();
        }
        format!("{}, {bytes}", text::count(self.records, "record"))
    }

    fn fact(&self) -> Fact {
        Fact::new(self.label, self.in_words())
    }

    fn clause(&self) -> Option<String> {
        let is_any = self.records > 0 || self.bytes > 0;
        is_any.then(|| format!("{} {}", self.label, self.in_words()))
    }
}

fn spills(counters: &Counters) -> Option<String> {
    let runs = text::nonzero_count(counter::total(counters, counter::RUNS), "run")?;
    Some(format!("{runs} to disk"))
}

fn skipped(counters: &Counters) -> Option<String> {
    text::nonzero_count(counter::total(counters, counter::SKIPPED), "bad record")
}

/// A clause for each thing that a stage has done at all.
pub(crate) fn of_stage(counters: &Counters) -> Vec<String> {
    let [read, shuffled, wrote] = Volume::all(counters);
    let keys = text::nonzero_count(counter::total(counters, counter::KEYS), "key");
    let clauses = [
        read.clause(),
        skipped(counters).map(|records| format!("skipped {records}")),
        keys.map(|keys| format!("grouped {keys}")),
        spills(counters).map(|runs| format!("spilled {runs}")),
        shuffled.clause(),
        wrote.clause(),
    ];
    clauses.into_iter().flatten().collect()
}

/// What went into a job and came out of it.
pub(crate) fn of_data(job: &JobView) -> Vec<Fact> {
    let [read, shuffled, wrote] = Volume::all(&job.counters);
    let mut facts = vec![read.fact()];
    if let Some(records) = skipped(&job.counters) {
        let skipped = format!("{records}, listed in the output's folder _skipped");
        facts.push(Fact::new("skipped", skipped));
    }
    if job.reducers.total > 0 {
        facts.push(shuffled.fact());
    }
    facts.extend(spills(&job.counters).map(|runs| Fact::new("spilled", runs)));
    facts.push(wrote.fact());
    let discarded = counter::total(&job.counters, counter::FILES_DISCARDED);
    if let Some(files) = text::nonzero_count(discarded, "file") {
        let advice = "only what scripts print is output (see `--folder-fields`)";
        let dropped = format!("{files} that scripts wrote; {advice}");
        facts.push(Fact::new("dropped", dropped));
    }
    facts
}

/// What must be said beside the figures of a job that has not done all of its tasks.
pub(crate) fn scope(job: &JobView) -> Option<&'static str> {
    let is_partial = job
        .stages
        .iter()
        .any(|stage| stage.tasks.completed < stage.tasks.total);
    is_partial.then_some("These figures count only the tasks that have finished.")
}

/// The first of a job's own counters.
pub(crate) fn of_counters(job: &JobView, max_counters: usize) -> Vec<Fact> {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{job, reading};

    #[test]
    fn records_that_were_not_counted_are_not_shown_as_zero() {
        let counters = [(counter::BYTES_OUT.into(), 7)];
        assert_eq!(of_stage(&counters.into()), ["wrote 7 B"]);
    }

    #[test]
    fn figures_are_partial_whatever_the_unfinished_stage_is_called() {
        let scope_of = |stage| scope(&JobView::new(&job(vec![stage]), 0));
        assert!(scope_of(reading("sample", 1, 2)).is_some());
        assert!(scope_of(reading("sample", 2, 2)).is_none());
    }
}
