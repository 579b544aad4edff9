//! The journal's files in a folder that may hold others too.

use std::fmt;
use std::path::{Path, PathBuf};

use super::names::{FileKind, PROBE, RECORD, record_name, record_number};
use super::record::Record;
use crate::process_folder::nonce;
use crate::scheme::store_of;
use crate::store::{Readers, Store};
use crate::{Error, RecordError, Result};

#[derive(Clone)]
pub(super) struct JournalFolder {
    pub store: &'static dyn Store,
    pub path: PathBuf,
}

impl JournalFolder {
    pub(super) fn make(path: &Path) -> Result<Self> {
        let (store, path) = store_of(path)?;
        Ok(Self {
            store,
            path: store.make_folder(path)?,
        })
    }

    /// Some object stores accept the condition on a write and ignore it, which would let two lead.
    pub(super) fn check_conditional_writes(&self) -> Result<()> {
        let probe = self.path.join(format!("{}{:016x}", PROBE.prefix, nonce()));
        let put = |bytes| self.store.put_new(&probe, bytes, Readers::Owner);
        let overwritten = put(b"1").and_then(|_| put(b"2"));
        let deleted = self.store.delete(&[probe]);
        if overwritten? {
            let reason = "the store ignores conditional writes (If-None-Match), which a journal \
                          needs; use another store or a folder for --state";
            return Err(Error::Unsupported {
                path: self.path.clone(),
                reason: reason.into(),
            });
        }
        deleted
    }

    pub(super) fn record_path(&self, number: u64) -> PathBuf {
        self.path.join(record_name(number))
    }

    /// The numbers of the records from `first` on, in order.
    pub(super) fn numbers(&self, first: u64) -> Result<Vec<u64>> {
        let before = record_name(first.saturating_sub(1));
        let names = self.store.names(&self.path, RECORD.prefix, &before)?;
        let mut numbers: Vec<_> = names.iter().filter_map(|it| record_number(it)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn read(&self, number: u64) -> Result<Record> {
        let Some(bytes) = self.store.get(&self.record_path(number))? else {
            return Err(self.unusable(number, RecordError::Missing));
        };
        match Record::decode(&bytes) {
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

    pub(super) fn delete_records_before(&self, end: u64) -> Result<()> {
        self.delete(RECORD, |id| {
            id.parse().is_ok_and(|number: u64| number < end)
        })
    }

    pub(super) fn delete_all(&self, kind: FileKind) -> Result<()> {
        self.delete(kind, |_| true)
    }

    /// Deletes the files of a kind whose ids are chosen, and drafts of such files.
    fn delete(&self, kind: FileKind, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
        let names = self.store.names(&self.path, kind.prefix, kind.prefix)?;
        let paths: Vec<_> = names
            .iter()
            .filter(|name| kind.id_in(name).is_some_and(&is_chosen))
            .map(|name| self.path.join(name))
            .collect();
        self.store.delete(&paths)
    }
}

impl fmt::Debug for JournalFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
