//! The lines that match a regular expression.

mod pattern;
mod sieve;

use std::ops::Range;

use clap::Args;
use memchr::{memchr, memrchr};
use regex_automata::meta::Regex;
use serde::{Deserialize, Serialize};

use mr_job::{Emit, Feed, Input, Inputs, Job, Output, Result, Values, lines};
use sieve::{Sieve, SieveRuns};

/// A sieve that was fitted to this much text is kept.
const FITTING_BYTES: usize = 32 << 10;

/// Keep the lines that match a regular expression
#[derive(Args, Clone, Debug, Default, Serialize, Deserialize)]
pub struct GrepOptions {
    /// A regular expression, in the syntax of ripgrep and of Rust's regex crate
    pub pattern: String,
    /// Let a letter match in either case
    #[arg(short, long)]
    pub ignore_case: bool,
    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    pub fixed_strings: bool,
    /// Keep the lines that do not match
    #[arg(short = 'v', long)]
    pub invert_match: bool,
}

/// Writes the matching lines, in the order of the input.
pub struct Grep {
    regex: Regex,
    runs: SieveRuns,
    is_inverted: bool,
}

impl Grep {
    /// The job for this pattern.
    pub fn new(options: GrepOptions) -> Result<Self> {
        let pattern = pattern::parse(&options)?;
        let regex = Regex::builder()
            .configure(Regex::config().utf8_empty(false))
            .build_from_hir(&pattern)?;
        Ok(Self {
            regex,
            runs: SieveRuns::of(&pattern),
            is_inverted: options.invert_match,
        })
    }

    fn search(&self, block: &[u8], sieve: Option<&Sieve>, out: &mut impl Emit<Self>) {
        if !self.is_inverted {
            return self.find_lines(block, sieve, |line| out.emit(&block[line], ()));
        }
        let mut emit = |others: &[u8]| lines(others).for_each(|line| out.emit(line, ()));
        let mut from = 0;
        self.find_lines(block, sieve, |line| {
            emit(&block[from..line.start]);
            from = line.end + 1;
        });
        emit(block.get(from..).unwrap_or_default());
    }

    /// Searches the whole block, and looks for a line's ends only around a find.
    fn find_lines(&self, block: &[u8], sieve: Option<&Sieve>, mut take: impl FnMut(Range<usize>)) {
        let mut from = 0;
        while from < block.len() {
            let found = match sieve {
                Some(sieve) => sieve.find(&block[from..]),
                None => self
                    .regex
                    .search_half(&regex_automata::Input::new(&block[from..]).earliest(true))
                    .map(|end| end.offset()),
            };
            let Some(at) = found.map(|at| from + at).filter(|&at| at < block.len()) else {
                return;
            };
            let start = memrchr(b'\n', &block[from..at]).map_or(from, |end| from + end + 1);
            let end = memchr(b'\n', &block[at..]).map_or(block.len(), |end| at + end);
            if sieve.is_none() || self.regex.is_match(&block[start..end]) {
                take(start..end);
            }
            from = end + 1;
        }
    }
}

impl Job for Grep {
    type Key = [u8];
    type Value = ();

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn reducers(&self) -> Option<u32> {
        Some(0)
    }

    fn rejects_records(&self) -> bool {
        false
    }

    fn is_quick(&self) -> bool {
        true
    }

    fn version(&self) -> Option<&str> {
        Some(release!("grep"))
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        self.search(input.bytes(), None, out);
        Ok(())
    }

    /// Which bytes are rare depends on the text, so each task fits a sieve to its first large block.
    fn map_task(&self, inputs: &mut Inputs<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let mut sieve = None;
        let mut fitted_bytes = 0;
        inputs.for_each(|input| {
            let block = input.bytes();
            if fitted_bytes < FITTING_BYTES && block.len() > 2 * fitted_bytes {
                sieve = self.runs.sieve(block);
                fitted_bytes = block.len();
            }
            self.search(block, sieve.as_ref(), out);
            Ok(())
        })
    }

    fn reduce(&self, line: &[u8], mut copies: Values<'_, Self>, out: &mut Output) -> Result<()> {
        copies.try_for_each(|()| out.row(line))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_agrees_with_matching_each_line(
            pattern in r"(\^|\\A|\\b)?((a|b|é|\.|\[ab\]|\[\^a\]|\\s|\(a\|bb\)|\(ab\))(\*|\?|\+|\{2\}|\{1,2\})?){0,5}(\$|\\z)?",
            ignore_case: bool,
            invert_match: bool,
            text in "(x{0,400}[abAé \n]{0,12}){0,9}",
        ) {
            let syntax = regex_automata::util::syntax::Config::new().case_insensitive(ignore_case);
            let plain = Regex::builder().syntax(syntax).build(&pattern).unwrap();
            let expected: String = text.lines().filter(|line| plain.is_match(line) != invert_match).flat_map(|line| [line, "\n"]).collect();
            let job = Grep::new(GrepOptions { pattern, ignore_case, fixed_strings: false, invert_match }).unwrap();
            let run = mr_data::InMemoryRun::new(vec![mr_data::InMemoryFile::new("", text.as_bytes())]);
            prop_assert_eq!(run.run(&job).unwrap(), expected);
        }
    }
}
