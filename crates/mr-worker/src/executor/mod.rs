//! Where job code runs: on threads of the worker, or in a child process.
//!
//! Either way an attempt's partitions go straight to the worker, which owns them. So they outlive a
//! crash of the job's program, and that program needs no port and no secret.

mod child;
mod messages;
mod process;
mod python;
mod switchboard;
mod threads;
mod tunnel;

use std::sync::Arc;

use mr_data::Downstream;

pub use child::{execute, is_executor, was_started_as};
pub(crate) use process::{Launcher, ProcessExecutor};
pub(crate) use python::find_python;
pub(crate) use threads::{JobFiles, ThreadExecutor, load};

use crate::attempt::{Attempt, AttemptError, AttemptOutput};

/// Runs the attempts of one job.
pub(crate) trait Executor: Send + Sync {
    /// Runs an attempt, and blocks until it has ended.
    fn run(
        &self,
        attempt: &Arc<Attempt>,
        downstream: Arc<dyn Downstream>,
    ) -> Result<AttemptOutput, AttemptError>;
}
