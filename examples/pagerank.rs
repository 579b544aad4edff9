//! PageRank until it converges: a loop of jobs in ordinary Rust, passing typed records.
//!
//! `pagerank LINKS OUTPUT [COORDINATOR]`, where each row of LINKS is `from<TAB>to` and pages are
//! numbered from 0. It writes each page that has links to it, with its rank in billionths of the
//! rank that every page starts with. Whole numbers add up to the same in any order.

use std::path::Path;

use mr::{App, Emit, Feed, Input, Inputs, Job, Output, Result, Run, Values};

const START: u64 = 1_000_000_000;
/// What a page gets without any link to it.
const FLOOR: u64 = START * 15 / 100;

/// Gathers each page's links into one record.
struct Links;

impl Job for Links {
    type Key = u32;
    type Value = u32;

    fn feed(&self) -> Feed {
        Feed::Table { header: false }
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        input.rows(|row| {
            out.emit(row.text(0)?.parse::<u32>()?, row.text(1)?.parse()?);
            Ok(())
        })
    }

    fn reduce(&self, page: &u32, targets: Values<'_, Self>, out: &mut Output) -> Result<()> {
        out.record(&(page, Vec::from_iter(targets)))
    }
}

/// One round: each page shares its rank among its links. The last round's ranks are side data.
#[derive(Default)]
struct Round {
    ranks: Vec<u64>,
    /// The rank of a page that the last round did not write.
    otherwise: u64,
}

impl Round {
    fn rank(&self, page: u32) -> u64 {
        self.ranks
            .get(page as usize)
            .copied()
            .unwrap_or(self.otherwise)
    }
}

impl Job for Round {
    type Key = u32;
    type Value = u64;
    const COMBINE: Option<fn(&mut u64, u64)> = Some(|total, share| *total += share);

    fn feed(&self) -> Feed {
        Feed::Records
    }

    fn setup(&self, files: &Path) -> Result<Option<Self>> {
        let last = files.join("ranks");
        let mut ranks = Vec::new();
        if !last.exists() {
            return Ok(Some(Self {
                ranks,
                otherwise: START,
            }));
        }
        mr::read_records(last, |(page, rank): (u32, u64)| {
            ranks.resize(ranks.len().max(page as usize + 1), FLOOR);
            ranks[page as usize] = rank;
        })?;
        Ok(Some(Self {
            ranks,
            otherwise: FLOOR,
        }))
    }

    fn map(&self, _: Input<'_>, _: &mut impl Emit<Self>) -> Result<()> {
        unreachable!("`map_task` reads the records")
    }

    /// Pages are numbered densely, so an array adds a task's shares up faster than the combiner.
    fn map_task(&self, inputs: &mut Inputs<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let mut received = vec![0; self.ranks.len()];
        inputs.for_each(|input| {
            input.records(|(page, targets): (u32, Vec<u32>)| {
                let share = self.rank(page) / targets.len() as u64;
                for target in targets.into_iter().map(|target| target as usize) {
                    if target >= received.len() {
                        received.resize(target + 1, 0);
                    }
                    received[target] += share;
                }
                Ok(())
            })
        })?;
        for (page, total) in (0..).zip(received) {
            if total > 0 {
                out.emit(page, total);
            }
        }
        Ok(())
    }

    fn reduce(&self, page: &u32, shares: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let rank = FLOOR + shares.sum::<u64>() * 85 / 100;
        if rank.abs_diff(self.rank(*page)) > rank / 100 {
            out.count("unsettled", 1);
        }
        out.record(&(page, rank))
    }
}

/// Turns the final records into text.
struct Print;

impl Job for Print {
    type Key = u32;
    type Value = u64;

    fn feed(&self) -> Feed {
        Feed::Records
    }

    fn reducers(&self) -> Option<u32> {
        Some(0)
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        input.records(|(page, rank): (u32, u64)| {
            out.emit(page, rank);
            Ok(())
        })
    }

    fn reduce(&self, page: &u32, mut ranks: Values<'_, Self>, out: &mut Output) -> Result<()> {
        ranks.try_for_each(|rank| out.row((page, rank)))
    }
}

fn main() -> Result<()> {
    let app = App::new()
        .job("links", Links)
        .job("round", Round::default())
        .job("print", Print);
    app.work_if_asked();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [edges, output, cluster @ ..] = &arguments[..] else {
        mr::bail!("usage: pagerank LINKS OUTPUT [COORDINATOR]")
    };
    let start = |job: &str| {
        cluster
            .iter()
            .fold(app.start(job), |run: Run, address| run.coordinator(address))
    };

    let work = tempfile::tempdir_in(
        std::path::absolute(output)?
            .parent()
            .unwrap_or("/".as_ref()),
    )?;
    let links = work.path().join("links");
    let ranks = work.path().join("ranks");
    start("links").input(edges).output(&links).run()?;
    for round in 1.. {
        let run = start("round").input(&links).output(&ranks).overwrite();
        let unsettled = if round > 1 { run.file(&ranks) } else { run }
            .run()?
            .counter("unsettled");
        eprintln!("round {round}: {unsettled} pages moved by over 1%");
        // Pages without links to them drop in the first round, and no reducer sees that.
        if unsettled == 0 && round > 1 {
            break;
        }
    }
    start("print").input(&ranks).output(output).run()?;
    Ok(())
}
