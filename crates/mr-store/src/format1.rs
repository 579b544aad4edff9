//! This crate's values as version 0.1.0 journalled them. Nothing here may ever change its layout,
//! since that format is postcard, which has no names for fields.

use std::path::PathBuf;

use serde::Deserialize;

use crate::{destination, part};

/// An old [`Destination`](crate::Destination).
#[derive(Deserialize)]
pub struct Destination {
    #[serde(with = "crate::path_bytes")]
    folder: PathBuf,
    #[serde(with = "crate::path_bytes")]
    staging: PathBuf,
    ticket: Ticket,
    replaces: Option<OutputStamp>,
}

#[derive(Deserialize)]
struct Ticket {
    token: u64,
    success: Option<OutputStamp>,
    parents_made: usize,
}

#[derive(Deserialize)]
struct OutputStamp {
    inode: u64,
    modified_seconds: i64,
    modified_nanoseconds: i64,
}

/// An old [`Part`](crate::Part).
#[derive(Deserialize)]
pub struct Part {
    name: String,
    attempt: u64,
    len: u64,
    upload: Option<Upload>,
}

#[derive(Deserialize)]
struct Upload {
    id: String,
    etags: Vec<String>,
}

impl Destination {
    /// The same destination as today's type.
    pub fn migrate(self) -> crate::Destination {
        crate::Destination {
            folder: self.folder,
            staging: self.staging,
            ticket: destination::Ticket {
                token: self.ticket.token,
                success: self.ticket.success.map(OutputStamp::migrate),
                parents_made: self.ticket.parents_made,
            },
            replaces: self.replaces.map(OutputStamp::migrate),
        }
    }
}

impl OutputStamp {
    fn migrate(self) -> destination::OutputStamp {
        destination::OutputStamp {
            inode: self.inode,
            modified_seconds: self.modified_seconds,
            modified_nanoseconds: self.modified_nanoseconds,
        }
    }
}

impl Part {
    /// The same part as today's type.
    pub fn migrate(self) -> crate::Part {
        crate::Part {
            name: self.name,
            attempt: self.attempt,
            len: self.len,
            upload: self
                .upload
                .map(|Upload { id, etags }| part::Upload { id, etags }),
        }
    }
}
