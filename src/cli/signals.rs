//! Ctrl-C and its kin.

use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::RunError;
use crate::error::cannot;
use crate::run::Stop;

/// Catches SIGINT and SIGTERM from the moment that it is made.
pub(super) struct Signals(Vec<Signal>);

impl Signals {
    /// With `hangup`, a closed terminal counts as SIGTERM, except under `nohup`.
    pub(super) fn catch(hangup: bool) -> Result<Self, RunError> {
        let hangup = Some(SignalKind::hangup()).filter(|&kind| hangup && is_heeded(kind));
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()]
            .into_iter()
            .chain(hangup);
        kinds
            .map(signal)
            .collect::<Result<_, _>>()
            .map(Self)
            .map_err(cannot("catch signals"))
    }

    /// SIGINT is a person who wants an end; SIGTERM is a machine that wants its room back.
    pub(super) async fn next(&mut self) -> Stop {
        match select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv())))
            .await
            .1
        {
            0 => Stop::Cancel,
            _ => Stop::Suspend,
        }
    }
}

/// Whether the system says that this process does not ignore the signal. Catching it would undo that.
fn is_heeded(kind: SignalKind) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask >> (kind.as_raw_value() - 1) & 1 == 0)
}
