//! When figures are too old to be shown as live.

use std::time::Duration;

/// The terminal and the page call the coordinator silent this long after its last answer.
pub(crate) const STALE_AFTER: Duration = Duration::from_secs(3);
