//! Ctrl-C and its kin.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::RunError;
use crate::error::cannot;
use crate::run::Stop;

/// Catches SIGINT and SIGTERM from the moment that it is made.
pub(super) struct Signals([Signal; 2]);

impl Signals {
    pub(super) fn catch() -> Result<Self, RunError> {
        let catch = |kind| signal(kind).map_err(cannot("catch signals"));
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?]))
    }

    /// SIGINT is a person who wants an end; SIGTERM is a machine that wants its room back.
    pub(super) async fn next(&mut self) -> Stop {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Stop::Cancel,
            _ = terminate.recv() => Stop::Suspend,
        }
    }
}
