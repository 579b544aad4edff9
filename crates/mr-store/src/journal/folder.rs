//! The journal's files in a folder that may hold others too.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Record, RecordError};
use crate::store::{self, Store, nonce};
use crate::{Error, Result};

const PREFIX: &str = "journal-";
const PROBE: &str = "probe-";
const DIGITS: usize = 16;

#[derive(Clone)]
pub(super) struct Folder {
    pub store: &'static dyn Store,
    pub path: PathBuf,
}

impl Folder {
    pub(super) fn make(path: &Path) -> Result<Self> {
        let (store, path) = store::of(path)?;
        Ok(Self {
            store,
            path: store.make_folder(path)?,
        })
    }

    /// Some object stores accept the condition on a write and ignore it, which would let two lead.
    pub(super) fn check_conditional_writes(&self) -> Result<()> {
        let probe = self.path.join(format!("{PROBE}{:016x}", nonce()));
        let overwritten = self
            .store
            .put_new(&probe, b"1")
            .and_then(|_| self.store.put_new(&probe, b"2"));
        let deleted = self.store.delete(&[probe]);
        if overwritten? {
            let reason = "the store ignores conditional writes (If-None-Match), which a journal needs; \
                          use another store or a folder for --state";
            return Err(Error::Unsupported {
                path: self.path.clone(),
                reason: reason.into(),
            });
        }
        deleted
    }

    /// Deletes the probes of processes that were killed in that check.
    pub(super) fn delete_probes(&self) -> Result<()> {
        self.delete(PROBE, 16, |id| u64::from_str_radix(id, 16).is_ok())
    }

    pub(super) fn record_path(&self, number: u64) -> PathBuf {
        self.path.join(name(number))
    }

    /// The numbers of the records from `first` on, in order.
    pub(super) fn numbers(&self, first: u64) -> Result<Vec<u64>> {
        let names = self
            .store
            .names(&self.path, PREFIX, &name(first.saturating_sub(1)))?;
        let mut numbers: Vec<_> = names
            .iter()
            .filter_map(|name| number(&name[PREFIX.len()..]))
            .collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn read(&self, number: u64) -> Result<Record> {
        let bytes = self.store.get(&self.record_path(number))?;
        match bytes
            .ok_or(RecordError::Missing)
            .and_then(|bytes| Record::decode(&bytes))
        {
            Ok(record) if record.number() == number => Ok(record),
            Ok(_) => Err(self.unusable(number, RecordError::Missing)),
            Err(problem) => Err(self.unusable(number, problem)),
        }
    }

    pub(super) fn unusable(&self, number: u64, problem: RecordError) -> Error {
        Error::Journal {
            path: self.record_path(number),
            problem,
        }
    }

    pub(super) fn delete_before(&self, end: u64) -> Result<()> {
        self.delete(PREFIX, DIGITS, |digits| {
            number(digits).is_some_and(|number| number < end)
        })
    }

    /// Deletes the files named `prefix` and a chosen id of `width` bytes, and drafts of such files.
    pub(super) fn delete(
        &self,
        prefix: &str,
        width: usize,
        chosen: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut names = self.store.names(&self.path, prefix, prefix)?;
        names.retain(|name| {
            let split = name[prefix.len()..].split_at_checked(width);
            split.is_some_and(|(id, rest)| {
                chosen(id) && (rest.is_empty() || rest.ends_with(".draft"))
            })
        });
        self.store.delete(
            &names
                .iter()
                .map(|name| self.path.join(name))
                .collect::<Vec<_>>(),
        )
    }
}

impl fmt::Debug for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

fn name(number: u64) -> String {
    format!("{PREFIX}{number:0DIGITS$}")
}

fn number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|_| digits.len() == DIGITS)
}
