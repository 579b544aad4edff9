//! Waits out a passing fault of the store, since a journal that fails ends its coordinator.

use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};

use crate::Result;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const ALL_PAUSES: Duration = Duration::from_secs(60);

/// Repeats a step that is safe to repeat, with growing pauses, while it fails in a way that may
/// pass. A full disk is reported at once, since someone has to act.
pub(super) fn with_retries<T>(step: impl FnMut() -> Result<T>) -> Result<T> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(FIRST_PAUSE)
        .with_max_delay(LONGEST_PAUSE)
        .with_total_delay(Some(ALL_PAUSES))
        .without_max_times();
    step.retry(backoff)
        .when(|error| error.is_retryable() && !error.is_disk_full())
        .notify(|error, _| tracing::warn!("{error}; trying again"))
        .call()
}
