//! Tells a holder that is slow from one that is silent.
//!
//! When many downloads share a slow link, one chunk may take longer than a silent holder is given.
//! So an empty payload, which no holder sends, stands for the arrival of a part of the next one. It
//! passes through an executor's tunnel like any other.

use std::time::Duration;

use bytes::Bytes;
use mr_transport::{Receiver, Result};
use tokio::time::timeout;

/// How often an unfinished payload is looked at.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A holder's next payload, or an empty one if that is slow to come but does grow. This is cancel-safe.
pub(crate) async fn payload_or_sign_of_life(receiver: &mut Receiver) -> Result<Bytes> {
    let bytes_before = receiver.unfinished_bytes();
    loop {
        if let Ok(received) = timeout(CHECK_INTERVAL, receiver.recv_bytes()).await {
            return received;
        }
        if receiver.unfinished_bytes() > bytes_before {
            return Ok(Bytes::new());
        }
    }
}
