//! Word count.

use mr_job::{Emit, Feed, Input, Job, Output, Result, Values, words};

/// Writes each word and how often it occurs, with a space between them.
pub struct WordCount;

impl Job for WordCount {
    type Key = str;
    type Value = u64;
    const COMBINE: Option<fn(&mut u64, u64)> = Some(|total, n| *total += n);
    const IS_DETERMINISTIC: bool = true;

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn version(&self) -> Option<&str> {
        Some(release!("wc"))
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        words(input.text()?).for_each(|word| out.emit(word, 1));
        Ok(())
    }

    fn reduce(&self, word: &str, counts: Values<'_, Self>, out: &mut Output) -> Result<()> {
        out.row_with(b' ', (word, counts.sum::<u64>()))
    }
}
