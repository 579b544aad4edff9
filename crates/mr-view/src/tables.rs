//! `mr status` for a person.

use console::{Alignment, Style, measure_text_width, pad_str, style};

use crate::document::{Document, WorkerView, worker_state_name};
use crate::job::JobView;
use crate::stage::TaskProgress;
use crate::stage_lines::{self, StandardStream};
use crate::{facts, notes, text};

const JOB_HEADINGS: [&str; 10] = [
    "JOB", "NAME", "PHASE", "MAPS", "REDUCERS", "TIME", "RETRIES", "BACKUPS", "OUTPUT", "STEPS",
];
const WORKER_HEADINGS: [&str; 5] = ["WORKER", "STATE", "RUNNING", "FREE", "HEARD"];
/// How many of the latest failures are listed.
const MAX_FAILURES: usize = 5;
const COLUMN_GAP: usize = 2;

/// How much [`tables`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// One line for each job, worker and failure.
    Brief,
    /// Also each job's stages and counters, and whole error messages.
    Full,
}

/// The jobs, the workers and the latest failures, for standard output.
pub fn tables(document: &Document, detail: Detail) -> String {
    let mut sections = Vec::new();
    if document.jobs.is_empty() {
        sections.push("no jobs".into());
    } else {
        sections.push(table(JOB_HEADINGS, document.jobs.iter().map(job_row)));
    }
    if detail == Detail::Full {
        for job in &document.jobs {
            sections.extend(job_details(job, document));
        }
    }
    if document.workers.is_empty() {
        sections.push("no workers".into());
    } else {
        let workers = document.workers.iter();
        let rows = workers.map(|worker| worker_row(worker, document));
        sections.push(table(WORKER_HEADINGS, rows));
    }
    if !document.failures.is_empty() {
        sections.push(latest_failures(document, detail));
    }
    sections.join("\n\n")
}

fn job_row(job: &JobView) -> [String; 10] {
    // The phase of a job that has not ended may be any stage's name, so it gets no colour.
    let phase = match job.ended {
        None => text::line(&job.phase),
        Some(_) if job.waiting => coloured(&job.phase) + ", waiting",
        Some(_) => coloured(&job.phase),
    };
    let maps = format!("{}/{}", job.maps.completed, job.maps.total);
    let mut reducers = format!("{}/{}", job.reducers.completed, job.reducers.total);
    if job.reducers.counts_tasks {
        reducers += &format!(" {}", text::noun(job.reducers.total, "task"));
    }
    [
        job.id.clone(),
        text::line(&job.name),
        phase,
        with_percentage(maps, &job.maps),
        with_percentage(reducers, &job.reduces),
        text::duration(job.elapsed_ms),
        job.extra_attempts(job.retries),
        job.extra_attempts(job.backups),
        text::line(job.output.as_deref().unwrap_or("-")),
        job.outline(),
    ]
}

fn with_percentage(counts: String, tasks: &TaskProgress) -> String {
    if tasks.running == 0 {
        counts
    } else {
        format!("{counts} {}%", tasks.percent())
    }
}

fn job_details(job: &JobView, document: &Document) -> Vec<String> {
    let mut facts = facts::of_data(job);
    facts.extend(facts::of_counters(job, usize::MAX));
    let mut lines = Vec::new();
    for fact in facts {
        lines.push(fact.line(&Style::new().bold()));
    }
    let mut notes = Vec::from_iter(facts::scope(job).map(str::to_owned));
    notes.extend(notes::on_delays(job, document));
    notes.extend(notes::on_gaps(job, document));

    let graph = stage_lines::graph(&job.stages, StandardStream::Stdout);
    let mut sections = vec![graph, lines.join("\n")];
    if !notes.is_empty() {
        sections.push(notes.join("\n"));
    }
    if let Some(error) = &job.error {
        let label = style("error:").red().bold();
        sections.push(format!("{label} {}", text::paragraph(error)));
    }
    sections
}

fn worker_row(worker: &WorkerView, document: &Document) -> [String; 5] {
    let mut state = coloured(worker_state_name(worker.state));
    if document.has_set_aside(worker) {
        state += ", set aside";
    }
    [
        text::line(&worker.name),
        state,
        worker.running.to_string(),
        worker.free_slots.to_string(),
        text::ago(worker.last_heard, document.now),
    ]
}

fn latest_failures(document: &Document, detail: Detail) -> String {
    let mut lines = vec![style("LATEST FAILED ATTEMPTS").bold().to_string()];
    let first = document.failures.len().saturating_sub(MAX_FAILURES);
    for failure in &document.failures[first..] {
        let when = text::ago(failure.at, document.now);
        let headline = text::line(&failure.headline());
        let mut line = format!("{}  {when}  {headline}", failure.job);
        if detail == Detail::Full
            && let Some(first_break) = failure.message.find('\n')
        {
            line += &text::paragraph(&failure.message[first_break..]);
        }
        lines.push(line);
    }
    lines.join("\n")
}

fn coloured(state: &str) -> String {
    let styled = match state {
        "succeeded" | "active" => style(state).green(),
        "failed" | "lost" => style(state).red(),
        "silent" | "draining" | "cancelled" => style(state).yellow(),
        _ => style(state),
    };
    styled.to_string()
}

fn table<const N: usize>(headings: [&str; N], body: impl Iterator<Item = [String; N]>) -> String {
    let mut rows = vec![headings.map(|heading| style(heading).bold().to_string())];
    rows.extend(body);
    let mut widths = [0; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    let mut lines = Vec::new();
    for row in &rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            line += &pad_str(cell, width + COLUMN_GAP, Alignment::Left, None);
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use mr_core::{JobId, Phase, Status, WorkerId, WorkerState, WorkerStatus};

    use super::*;
    use crate::fixtures::{job, mapping_job, reading, shuffling, status_of};

    fn shown(status: &Status, detail: Detail) -> String {
        let text = tables(&Document::new(status, None), detail);
        console::strip_ansi_codes(&text).into_owned()
    }

    #[test]
    fn a_job_takes_one_row() {
        assert_eq!(
            shown(&Status::default(), Detail::Brief),
            "no jobs\n\nno workers"
        );
        let text = shown(&status_of(mapping_job()), Detail::Brief);
        assert!(text.contains("wc    map    7/8 99%  0/10"), "{text}");
    }

    #[test]
    fn a_stages_name_stays_text() {
        let status = status_of(job(vec![reading("a\x1b[2J", 0, 1)]));
        let text = shown(&status, Detail::Full);
        assert_eq!(text.matches(r"a\u{1b}[2J").count(), 2, "{text}");
    }

    #[test]
    fn tasks_do_not_pass_for_the_partitions_and_sizes_that_a_restart_has_lost() {
        let mut job = job(vec![reading("map", 1, 1), shuffling("reduce", 2, 3, &[])]);
        job.phase = Phase::Cancelled;
        job.ended = Some(1);
        let text = shown(&status_of(job), Detail::Full);
        assert!(text.contains("cancelled  1/1   2/3 tasks"), "{text}");
        assert!(text.contains("\n    2/3 tasks, stopped\n"), "{text}");
    }

    #[test]
    fn a_worker_is_set_aside_only_if_a_job_that_is_shown_has_done_that() {
        let mut status = status_of(mapping_job());
        status.workers.push(WorkerStatus {
            id: WorkerId(1),
            name: "one".into(),
            state: WorkerState::Active,
            running: 0,
            free_slots: 1,
            last_heard: 0,
            set_aside_by: vec![JobId(2)],
        });
        assert!(!shown(&status, Detail::Full).contains("set aside"));
        status.workers[0].set_aside_by.push(status.jobs[0].id);
        assert!(shown(&status, Detail::Full).contains("active, set aside"));
        let json = serde_json::to_value(Document::new(&status, None)).unwrap();
        assert_eq!(json["workers"][0]["state"], "active");
    }
}
