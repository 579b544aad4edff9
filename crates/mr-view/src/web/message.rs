//! An error message for the page, which folds the middle of a long one away.

use serde::Serialize;

use crate::text;

/// A message of up to this many lines is shown whole.
const MAX_UNFOLDED_LINES: usize = 10;
/// The start says what has failed.
const HEAD_LINES: usize = 2;
/// The end of a script's standard error usually says why.
const TAIL_LINES: usize = 4;

#[derive(Serialize)]
pub(super) struct FoldedMessage {
    head: String,
    fold: Option<Fold>,
}

#[derive(Serialize)]
struct Fold {
    label: String,
    hidden: String,
    tail: String,
}

impl FoldedMessage {
    pub(super) fn new(unescaped: &str) -> Self {
        let whole = text::printable(unescaped.trim_end());
        let lines: Vec<_> = whole.lines().collect();
        if lines.len() <= MAX_UNFOLDED_LINES {
            return Self {
                head: whole,
                fold: None,
            };
        }
        let (head, rest) = lines.split_at(HEAD_LINES);
        let (hidden, tail) = rest.split_at(rest.len() - TAIL_LINES);
        Self {
            head: head.join("\n"),
            fold: Some(Fold {
                label: text::count(hidden.len() as u64, "more line"),
                hidden: hidden.join("\n"),
                tail: tail.join("\n"),
            }),
        }
    }
}
