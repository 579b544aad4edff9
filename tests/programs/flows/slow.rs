//! A flow with a slow function, which adds a line to a file for each call.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use mr::{Data, Ending, Flow, Result};
use serde::{Deserialize, Serialize};

static RUNNING: AtomicUsize = AtomicUsize::new(0);
static MOST_RUNNING: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub struct Slow {
    /// What gives the function its numbers.
    #[arg(long)]
    from: String,
    /// What comes after it.
    #[arg(long, default_value = "write")]
    then: String,
    /// The length of the list, for `--from items`.
    #[arg(long, default_value_t = 0)]
    items: u64,
    /// How long a call takes.
    #[arg(long)]
    millis: u64,
    /// Calls are quick once this many have run at once.
    #[arg(long, default_value_t = usize::MAX)]
    until_running: usize,
    /// The first call on this number never returns.
    #[arg(long)]
    hang_at: Option<u64>,
    /// The file that lists each call's number, and how many calls were running.
    #[arg(long)]
    calls: PathBuf,
}

impl Slow {
    fn call(&self, number: u64) -> Result<u64> {
        let running = RUNNING.fetch_add(1, SeqCst) + 1;
        MOST_RUNNING.fetch_max(running, SeqCst);
        let hangs = self.hang_at == Some(number)
            && std::fs::File::create_new(self.calls.with_extension("hung")).is_ok();
        let mut calls = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&self.calls)?;
        calls.write_all(format!("{number} {running}\n").as_bytes())?;

        let end = Instant::now() + Duration::from_millis(self.millis);
        while hangs || Instant::now() < end && MOST_RUNNING.load(SeqCst) < self.until_running {
            std::thread::sleep(Duration::from_millis(2));
        }
        RUNNING.fetch_sub(1, SeqCst);
        Ok(number)
    }

    fn numbers<'a>(&self, flow: &Flow<'a>) -> Data<'a, u64> {
        let parse = |line: &str| Ok(line.parse::<u64>()?);
        match &self.from[..] {
            "items" => flow.from_items(0..self.items),
            "lines" => flow.lines().try_map(parse).boxed(),
            "text" => flow.text().flat_map(str::lines).try_map(parse).boxed(),
            "table" => flow.table::<(u64, u64)>().map(|row| row.0).boxed(),
            "records" => flow.records().boxed(),
            "files" => flow
                .files()
                .try_map(move |(_, bytes)| parse(str::from_utf8(bytes)?))
                .boxed(),
            "distinct" => flow.lines().try_map(parse).distinct(),
            other => panic!("no source is named {other}"),
        }
    }
}

pub fn slow(flow: Flow<'_>, slow: Slow) -> Result<Ending<'_>> {
    let then = slow.then.clone();
    let numbers = slow.numbers(&flow).try_map(move |number| slow.call(number));
    Ok(match &then[..] {
        "write" => numbers.write_lines(),
        "records" => numbers.write_records(),
        "sort" => numbers.sort().write_lines(),
        "cache" => numbers.cache().write_lines(),
        "take" => numbers.take(3).write_lines(),
        other => panic!("no ending is named {other}"),
    })
}
