//! The standard streams. Nothing here panics when one is closed, or tears a progress bar.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressDrawTarget, WeakProgressBar};

use crate::Error;

/// The progress bar that is being redrawn, if there is one.
static BAR: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// Whether standard error is a terminal that can redraw a line.
pub fn can_draw() -> bool {
    !ProgressDrawTarget::stderr().is_hidden()
}

/// Makes lines go above this bar for as long as it lives.
pub(crate) fn keep_below(bar: &ProgressBar) {
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
}

/// Writes a line to standard error, in one piece because child processes write there too.
pub fn say(line: &str) {
    let write = || drop(io::stderr().write_all(format!("{line}\n").as_bytes()));
    let bar = BAR
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .as_ref()
        .and_then(WeakProgressBar::upgrade);
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Writes to standard output, whose reader may have seen enough and left.
pub fn print(bytes: &[u8]) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.map_err(|cause| Error::cannot("write to standard output", cause)),
    }
}
