//! The store of local and network file systems.

mod access;
#[cfg(test)]
mod crash_tests;
mod folders;
mod inputs;
mod objects;
mod orphans;
mod outputs;
mod publish;
mod reader;
mod staging;
mod target;
mod writer;

use std::path::Path;

use crate::store::Store;

pub(crate) struct LocalFiles;

impl Store for LocalFiles {
    fn is_set_up_for(&self, _path: &Path) -> bool {
        true
    }
}
