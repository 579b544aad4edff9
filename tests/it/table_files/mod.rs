//! Parquet, JSON Lines and folders named by columns, as input and as output.

mod json;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod peers;

use std::fs;
use std::sync::{Arc, Mutex};

use mr::{Emit, Feed, Input, Job, Output, Result, Run, Values};
use serde::de::DeserializeOwned;

use crate::harness::{Sandbox, names};

/// Calls a function with the output of its only reducer.
struct Writes<F>(F);

impl<F: Fn(&mut Output) -> Result<()> + Send + Sync + 'static> Job for Writes<F> {
    type Key = u8;
    type Value = ();

    fn map(&self, _: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.emit(0, ());
        Ok(())
    }

    fn reduce(&self, _: &u8, _: Values<'_, Self>, out: &mut Output) -> Result<()> {
        self.0(out)
    }
}

/// A run that writes into the folder `out`.
fn run_writing(
    sandbox: &Sandbox,
    write: impl Fn(&mut Output) -> Result<()> + Send + Sync + 'static,
) -> Run {
    Run::new(Writes(write))
        .input(sandbox.write("one-line", "x\n"))
        .output(sandbox.path("out"))
        .overwrite()
        .dir(sandbox.scratch())
}

/// Keeps the rows that it reads.
struct Collects<T>(Arc<Mutex<Vec<T>>>);

impl<T: DeserializeOwned + Send + 'static> Job for Collects<T> {
    type Key = u8;
    type Value = ();

    fn feed(&self) -> Feed {
        Feed::Table { header: true }
    }

    fn map(&self, input: Input<'_>, _: &mut impl Emit<Self>) -> Result<()> {
        input.rows(|row| {
            let row = row.parse()?;
            self.0.lock().unwrap().push(row);
            Ok(())
        })
    }

    fn reduce(&self, _: &u8, _: Values<'_, Self>, _: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// The rows of an input, in the order of each file, or the job's error.
fn read_rows<T: DeserializeOwned + Send + 'static>(
    sandbox: &Sandbox,
    input: &str,
) -> Result<Vec<T>, String> {
    let rows = Arc::new(Mutex::new(Vec::new()));
    let run = Run::new(Collects(rows.clone()))
        .input(sandbox.path(input))
        .output(sandbox.path("nothing"))
        .overwrite()
        .dir(sandbox.scratch());
    run.whole_files()
        .slots(1)
        .no_backups()
        .run()
        .map_err(|error| error.to_string())?;
    Ok(std::mem::take(&mut rows.lock().unwrap()))
}

/// The text of the only file in a folder.
fn only_file(sandbox: &Sandbox, folder: &str) -> String {
    let mut files = names(&sandbox.path(folder));
    files.retain(|name| name != "_SUCCESS");
    assert_eq!(files.len(), 1, "{files:?}");
    fs::read_to_string(sandbox.path(folder).join(&files[0])).unwrap()
}
