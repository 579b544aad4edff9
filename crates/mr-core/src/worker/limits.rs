//! Bounds on what a worker reports, since the scheduler keeps much of it.

use alloc::{format, string::String};

use crate::{Failure, FailureKind, Outcome, Progress};

const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_STATUS_BYTES: usize = 200;
const MAX_RESULT_MIB: usize = 64;

pub fn message(text: String) -> String {
    truncate(text, MAX_MESSAGE_BYTES)
}

pub fn progress(progress: Progress) -> Progress {
    Progress {
        status: progress
            .status
            .map(|status| truncate(status, MAX_STATUS_BYTES)),
        ..progress
    }
}

pub fn outcome(outcome: Outcome) -> Outcome {
    match outcome {
        Outcome::Succeeded(output) if output.result.len() > MAX_RESULT_MIB << 20 => {
            let reason = format!(
                "its result is over {MAX_RESULT_MIB} MiB; leave large data on the worker, as partitions"
            );
            Outcome::Failed(Failure::new(FailureKind::Fatal, reason))
        }
        Outcome::Failed(failure) => Outcome::Failed(Failure {
            kind: failure.kind,
            message: message(failure.message),
        }),
        outcome => outcome,
    }
}

fn truncate(mut text: String, bytes: usize) -> String {
    text.truncate(text.floor_char_boundary(bytes));
    text
}
