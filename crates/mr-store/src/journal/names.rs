//! The names of the journal's files, in a folder that may hold others too.

use std::path::Path;

use super::record::MAGIC;
use crate::Result;
use crate::store::{DRAFT_SUFFIX, Store};

/// A kind of file, whose name is a prefix and an id of fixed width.
#[derive(Clone, Copy)]
pub(super) struct FileKind {
    pub prefix: &'static str,
    id_len: usize,
    radix: u32,
}

pub(super) const RECORD: FileKind = FileKind {
    prefix: "journal-",
    id_len: 16,
    radix: 10,
};

pub(super) const BLOB: FileKind = FileKind {
    prefix: "blob-",
    id_len: 64,
    radix: 16,
};

/// A probe may be the only file of a journal, so it is hidden from listings by its name alone.
pub(super) const PROBE: FileKind = FileKind {
    prefix: ".mr-probe-",
    id_len: 16,
    radix: 16,
};

impl FileKind {
    /// The id in the name of a file of this kind, or of a draft of one.
    pub(super) fn id_in(self, name: &str) -> Option<&str> {
        let (id, rest) = name
            .strip_prefix(self.prefix)?
            .split_at_checked(self.id_len)?;
        let is_id = id.chars().all(|digit| digit.is_digit(self.radix));
        (is_id && (rest.is_empty() || rest.ends_with(DRAFT_SUFFIX))).then_some(id)
    }
}

pub(super) fn record_name(number: u64) -> String {
    format!("{}{number:0width$}", RECORD.prefix, width = RECORD.id_len)
}

/// The number of the record with this name. A draft has none.
pub(super) fn record_number(name: &str) -> Option<u64> {
    if name.ends_with(DRAFT_SUFFIX) {
        return None;
    }
    RECORD.id_in(name)?.parse().ok()
}

/// Whether a file of this name, in a folder that holds a journal, belongs to that.
pub(crate) fn is_own_name(name: &str) -> bool {
    RECORD.id_in(name).is_some() || BLOB.id_in(name).is_some()
}

/// Whether a folder with entries of these names holds a journal. A user's files may be named like
/// records, so one of them has to start like a record too.
pub(crate) fn is_in<'a>(
    store: &dyn Store,
    folder: &Path,
    names: impl Iterator<Item = &'a str>,
) -> Result<bool> {
    for name in names.filter(|name| RECORD.id_in(name).is_some()) {
        if name.ends_with(DRAFT_SUFFIX) {
            return Ok(true);
        }
        // A record that has vanished since the listing was compacted by a running coordinator.
        let record = store.get(&folder.join(name))?;
        if record.is_none_or(|bytes| bytes.starts_with(&MAGIC)) {
            return Ok(true);
        }
    }
    Ok(false)
}
