//! A secondary sort: each visitor's clicks in time order, from JSON Lines, in a folder for each site.
//!
//! `clicks run clicks clicks.jsonl -o out`

use mr::{Emit, Feed, Input, Job, Output, Result, Values};
use serde::Deserialize;

#[derive(Deserialize)]
struct Click {
    site: String,
    visitor: String,
    time: i64,
    page: String,
}

struct Clicks;

impl Job for Clicks {
    /// Site, visitor and time. The first two make a group, and the third orders it.
    type Key = (String, String, i64);
    type Value = String;
    const GROUP_BY: Option<usize> = Some(2);

    fn feed(&self) -> Feed {
        Feed::JsonLines
    }

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let Click {
            site,
            visitor,
            time,
            page,
        } = line.json()?;
        out.emit((site, visitor, time), page);
        Ok(())
    }

    fn reduce(
        &self,
        (site, visitor, _): &Self::Key,
        pages: Values<'_, Self>,
        out: &mut Output,
    ) -> Result<()> {
        let out = out.folder(site)?;
        write!(out, "{visitor}:")?;
        for page in pages {
            write!(out, " {page}")?;
        }
        writeln!(out)
    }
}

fn main() -> std::process::ExitCode {
    mr::App::new().job("clicks", Clicks).run()
}
