//! A flow with a diamond, for the tests that kill its workers. Its input is lines of `key<TAB>number`.
//!
//! ```text
//! read ─┬─ total ──┐
//!       ├─ count ──┼─ join ── write
//!       └──────────┘
//! ```
//!
//! `join` gives each line its key's total plus the count of all lines, and `write` adds those up by
//! the line's last digit. A key with many lines is spread in `join`. Two more stages share out its sides.

use mr::{Ending, Flow};

fn five_stages(flow: Flow<'_>) -> Ending<'_> {
    let add = |sum: &mut u64, number| *sum += number;
    let lines = flow.table::<(&str, u64)>().cache();
    let totals = lines.clone().named("total").reduce_by_key(add);
    let count = lines.clone().named("count").count();
    lines
        .clone()
        .join(totals)
        .with_broadcast(count, |count| count[0])
        .map(|((_, (number, total)), count)| (number % 10, total + count))
        .reduce_by_key(add)
        .named("write")
        .write_lines()
}

fn main() -> std::process::ExitCode {
    mr::App::new().flow("five-stages", five_stages).run()
}
