//! A script's standard error: its counters and status, and the end of whatever else it says.

use std::collections::VecDeque;

use mr_job::Context;

/// The most that is kept of one line, and of all.
const TAIL: usize = 4 << 10;

pub(super) struct Stderr<'a> {
    context: &'a Context,
    /// The line that has not ended yet.
    line: Vec<u8>,
    tail: VecDeque<u8>,
    is_cut: bool,
}

impl<'a> Stderr<'a> {
    pub(super) fn new(context: &'a Context) -> Self {
        Self {
            context,
            line: Vec::new(),
            tail: VecDeque::new(),
            is_cut: false,
        }
    }

    pub(super) fn add(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") || self.line.len() > TAIL {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if self.report().is_none() {
            self.tail.extend(&self.line);
            let excess = self.tail.len().saturating_sub(TAIL);
            self.tail.drain(..excess);
            self.is_cut |= excess > 0;
        }
        self.line.clear();
    }

    /// Acts on the line if it is a report in the form of Hadoop Streaming.
    fn report(&self) -> Option<()> {
        let report = String::from_utf8_lossy(self.line.strip_prefix(b"reporter:")?);
        if let Some(status) = report.strip_prefix("status:") {
            self.context.set_status(status.trim());
        } else {
            let (name, amount) = report.strip_prefix("counter:")?.trim().rsplit_once(',')?;
            let name = Some(name).filter(|name| name.matches(',').count() == 1)?;
            self.context.count(name, amount.trim().parse().ok()?);
        }
        Some(())
    }

    /// The last of what was not a report.
    pub(super) fn into_tail(mut self) -> String {
        self.end_line();
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        format!("{}{}", if self.is_cut { "…" } else { "" }, tail.trim_end())
    }
}
