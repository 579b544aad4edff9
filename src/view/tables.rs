//! `mr status` for a person.

use console::{Alignment, measure_text_width, pad_str, style};

use super::document::{Document, Job, Tasks, Worker};
use super::{summary, text};

/// How many of the latest failures are listed.
const FAILURES: usize = 5;

/// The jobs, the workers and the latest failures. `in_full` adds counters and whole messages.
pub(crate) fn tables(document: &Document, in_full: bool) -> String {
    let jobs = document.jobs.iter().map(job_row);
    let mut parts = vec![table(
        [
            "JOB", "NAME", "PHASE", "MAPS", "REDUCERS", "TIME", "RETRIES", "BACKUPS",
        ],
        jobs,
        "no jobs",
    )];
    for job in document.jobs.iter().filter(|_| in_full) {
        let facts = summary::facts(job, usize::MAX).into_iter();
        let facts = facts.map(|(label, fact)| format!("{:>8}  {fact}", style(label).bold()));
        parts.push(facts.collect::<Vec<_>>().join("\n"));
        parts.extend(job.error.iter().map(|error| {
            format!(
                "{} {}",
                style("error:").red().bold(),
                text::paragraph(error)
            )
        }));
    }
    let workers = document
        .workers
        .iter()
        .filter(|worker| worker.host.is_none() || worker.state != "exited");
    let workers = workers.map(|worker| worker_row(worker, document.now));
    parts.push(table(
        ["WORKER", "STATE", "RUNNING", "FREE", "HEARD"],
        workers,
        "no workers",
    ));

    let failures = &document.failures[document.failures.len().saturating_sub(FAILURES)..];
    let failures = failures.iter().map(|failure| {
        let ago = text::duration(document.now.saturating_sub(failure.at));
        let headline = format!("{}  {ago} ago  {}", failure.job, summary::headline(failure));
        match failure.message.find('\n').filter(|_| in_full) {
            Some(end) => headline + &text::paragraph(&failure.message[end..]),
            None => headline,
        }
    });
    let failures = failures.collect::<Vec<_>>().join("\n");
    if !failures.is_empty() {
        parts.push(format!(
            "{}\n{failures}",
            style("LATEST FAILED ATTEMPTS").bold()
        ));
    }
    parts.join("\n\n")
}

fn job_row(job: &Job) -> [String; 8] {
    let tasks = |tasks: &Tasks| match tasks.running {
        0 => format!("{}/{}", tasks.completed, tasks.total),
        _ => format!(
            "{}/{} {:.0}%",
            tasks.completed,
            tasks.total,
            (tasks.progress * 100.0).floor()
        ),
    };
    [
        job.id.clone(),
        text::line(&job.name),
        coloured(job.phase),
        tasks(&job.maps),
        tasks(&job.reduces),
        text::duration(job.elapsed_ms),
        job.retries.to_string(),
        job.backups.to_string(),
    ]
}

fn worker_row(worker: &Worker, now: u64) -> [String; 5] {
    let aside = if worker.set_aside_by.is_empty() {
        ""
    } else {
        ", set aside"
    };
    let host = worker
        .host
        .as_ref()
        .map(|host| format!(", guest of {host}"))
        .unwrap_or_default();
    [
        text::line(&(worker.name.clone() + &host)),
        coloured(worker.state) + aside,
        worker.running.to_string(),
        worker.free_slots.to_string(),
        format!(
            "{} ago",
            text::duration(now.saturating_sub(worker.last_heard))
        ),
    ]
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

fn table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    if_empty: &str,
) -> String {
    let headings = headings.map(|heading| style(heading).bold().to_string());
    let rows: Vec<_> = [headings].into_iter().chain(rows).collect();
    if rows.len() == 1 {
        return if_empty.into();
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| measure_text_width(&row[column]))
            .fold(0, usize::max)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width + 2, Alignment::Left, None));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
