//! A script's standard error: its counters and status, and the end of whatever else it says.

use std::collections::VecDeque;

use mr_job::Context;

/// The most that is kept of one line, and of all.
const TAIL_BYTES: usize = 4 << 10;

/// Counters only grow, so the negative amounts that scripts report add up in a second counter, whose
/// name has this ending.
pub const SUBTRACTED_SUFFIX: &str = ",subtracted";

pub(crate) struct Stderr<'a> {
    context: &'a Context,
    /// The line that has not ended yet.
    line: Vec<u8>,
    tail: VecDeque<u8>,
    is_cut: bool,
}

impl<'a> Stderr<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        Self {
            context,
            line: Vec::new(),
            tail: VecDeque::new(),
            is_cut: false,
        }
    }

    pub(crate) fn add(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") || self.line.len() > TAIL_BYTES {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if !self.report() {
            self.tail.extend(&self.line);
            let excess = self.tail.len().saturating_sub(TAIL_BYTES);
            self.tail.drain(..excess);
            self.is_cut |= excess > 0;
        }
        self.line.clear();
    }

    /// Acts on the line if it is a report in the form of Hadoop Streaming, and tells whether it was.
    fn report(&self) -> bool {
        let Some(report) = self.line.strip_prefix(b"reporter:") else {
            return false;
        };
        let report = String::from_utf8_lossy(report);
        if let Some(status) = report.strip_prefix("status:") {
            self.context.set_status(status.trim());
            return true;
        }
        let Some((name, amount)) = parse_counter(&report) else {
            return false;
        };
        if amount < 0 {
            self.context
                .count(&format!("{name}{SUBTRACTED_SUFFIX}"), amount.unsigned_abs());
        } else {
            self.context.count(name, amount.unsigned_abs());
        }
        true
    }

    /// The last of what was not a report.
    pub(crate) fn into_tail(mut self) -> String {
        self.end_line();
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        format!("{}{}", if self.is_cut { "…" } else { "" }, tail.trim_end())
    }
}

/// Reads `counter:GROUP,NAME,AMOUNT`, and gives `GROUP,NAME` and the amount.
fn parse_counter(report: &str) -> Option<(&str, i64)> {
    let (name, amount) = report.strip_prefix("counter:")?.trim().rsplit_once(',')?;
    if name.matches(',').count() != 1 {
        return None;
    }
    Some((name, amount.trim().parse().ok()?))
}
