//! Standing by. The journal is the election: whoever appends its next record leads.
//!
//! A leader with nothing to write appends an empty batch each second, which is how a standby knows
//! that it lives. On object storage each request costs money, so there a leader without jobs says
//! that it is idle, and then both it and its standbys wait longer.

use std::time::Duration;

use mr_protocol::blocking;
use tokio::time::sleep;

use super::State;
use super::batch::JournalBatch;
use crate::error::Error;

pub(super) const KEEP_ALIVE: Duration = Duration::from_secs(1);
pub(super) const IDLE_KEEP_ALIVE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);
/// A standby takes over after this many polls find nothing new.
const QUIET_POLLS: u32 = 16;

/// What a standby learns from one look at the journal.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum JournalObservation {
    LeaderWrote,
    Nothing,
    /// This coordinator has appended, and so leads.
    Elected,
}

impl State {
    /// Follows the journal until its leader falls quiet and this coordinator is the first to append.
    pub(crate) async fn stand_by(mut self) -> Result<Self, Error> {
        let mut quiet_polls = if self.is_new { QUIET_POLLS } else { 0 };
        let mut has_said = false;
        // The last idle record after which this standby has waited.
        let mut waited_after = 0;
        loop {
            let observation;
            (self, observation) = blocking(move || {
                let observation = if quiet_polls < QUIET_POLLS {
                    self.poll()
                } else {
                    self.take_over()
                };
                (self, observation)
            })
            .await;
            match observation {
                Ok(JournalObservation::Elected) => return Ok(self),
                Ok(JournalObservation::Nothing) => quiet_polls += 1,
                Ok(JournalObservation::LeaderWrote) => {
                    quiet_polls = 0;
                    if !has_said {
                        tracing::info!("standing by: another coordinator leads");
                        has_said = true;
                    }
                }
                Err(Error::Store(error)) if error.is_retryable() => tracing::warn!("{error}"),
                Err(error) => return Err(error),
            }
            // An idle leader's silence starts to count only when its next record is due.
            if self.journal.is_leader_idle() && self.journal.head() != waited_after {
                waited_after = self.journal.head();
                sleep(IDLE_KEEP_ALIVE).await;
            }
            sleep(POLL).await;
        }
    }

    pub(super) fn poll(&mut self) -> Result<JournalObservation, Error> {
        let head = self.journal.head();
        let new = self.journal.read_new()?;
        self.replay(new)?;
        if self.journal.head() == head {
            return Ok(JournalObservation::Nothing);
        }
        Ok(JournalObservation::LeaderWrote)
    }

    fn take_over(&mut self) -> Result<JournalObservation, Error> {
        match self.journal.append(&JournalBatch::default().encode()) {
            Ok(()) => Ok(JournalObservation::Elected),
            Err(mr_store::Error::Superseded { .. }) => Ok(JournalObservation::LeaderWrote),
            Err(error) => Err(error.into()),
        }
    }
}
