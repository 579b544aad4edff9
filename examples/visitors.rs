//! A job whose value is a struct and which has no combiner. From rows of `address, page, cents` it
//! writes each address with its number of visits, its dearest one, and its first page in byte order.
//!
//! `visitors run visitors visits.tsv -o out`

use mr::{Emit, Feed, Input, Job, Output, Result, Values};
use serde::{Deserialize, Serialize};

/// It is stored with a `String`, and written and read with a `&str`, which allocates nothing.
#[derive(Serialize, Deserialize)]
struct Visit<Text> {
    page: Text,
    cents: u32,
}

struct Visitors;

impl Job for Visitors {
    type Key = str;
    type Value = Visit<String>;

    fn feed(&self) -> Feed {
        Feed::Table { header: false }
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        input.rows(|row| {
            out.emit_ref(
                row.text(0)?,
                &Visit {
                    page: row.text(1)?.get(),
                    cents: row.text(2)?.parse()?,
                },
            );
            Ok(())
        })
    }

    fn reduce(&self, address: &str, mut visits: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let mut count = 0u64;
        let mut dearest = 0;
        let mut first_page = String::new();
        while let Some(visit) = visits.next_ref::<Visit<&str>>() {
            if count == 0 || *visit.page < *first_page {
                visit.page.clone_into(&mut first_page);
            }
            count += 1;
            dearest = visit.cents.max(dearest);
        }
        out.row((address, count, dearest, first_page))
    }
}

fn main() -> std::process::ExitCode {
    mr::App::new().job("visitors", Visitors).run()
}
