//! The Python objects that a plan names.

use std::sync::Arc;

use mr_job::Result;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use serde::Deserialize;

use crate::{Item, attempt};

/// One of the job's pickled objects: a function, or the list of `from_items`.
#[derive(Clone, Deserialize)]
#[serde(from = "usize")]
pub(crate) struct Function {
    index: usize,
    /// It is loaded for its first item, so an executor builds only the classes that it needs.
    loaded: Arc<PyOnceLock<Py<PyAny>>>,
}

impl From<usize> for Function {
    fn from(index: usize) -> Self {
        Self {
            index,
            loaded: Arc::new(PyOnceLock::new()),
        }
    }
}

impl Function {
    #[inline]
    pub(crate) fn get(&self, py: Python<'static>) -> Result<&Item> {
        let load = || {
            Ok(py
                .import("mr._executor")?
                .call_method1("load", (self.index,))?
                .unbind())
        };
        let loaded = self
            .loaded
            .get_or_try_init(py, load)
            .map_err(attempt::fail)?;
        Ok(loaded.bind(py))
    }
}
