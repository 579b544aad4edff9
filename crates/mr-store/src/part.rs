//! One file of a job's output, as one attempt wrote it.

use serde::{Deserialize, Serialize};

use crate::destination::SUCCESS;
use crate::{Error, Result};

/// The longest name of a file or folder that common file systems accept, in bytes.
const LONGEST_STEP: usize = 255;

/// A staged file, which becomes output if it is passed to [`publish`](crate::Destination::publish).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Its final name, relative to the output folder.
    pub name: String,
    /// The attempt that wrote it.
    pub attempt: u64,
    /// Its length in bytes.
    pub len: u64,
    pub(crate) upload: Option<Upload>,
}

/// What it takes to complete a multipart upload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Upload {
    pub id: String,
    pub etags: Vec<String>,
}

/// Refuses a name that does not stay inside the output, or that some store could not hold.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let steps = || name.split('/');
    let reason = if steps().any(|step| matches!(step, "" | "." | "..")) {
        "it must be a relative path with no empty step, `.` or `..`"
    } else if name.contains(|c: char| c.is_ascii_control()) {
        "it holds a control character"
    } else if steps().any(|step| step.len() > LONGEST_STEP) {
        "a step of it is longer than 255 bytes"
    } else if steps().next() == Some(SUCCESS) || name.starts_with("_mr-") {
        "the name is reserved"
    } else {
        return Ok(());
    };
    Err(Error::BadName {
        name: name.into(),
        reason,
    })
}
