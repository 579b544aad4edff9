//! Reading a job's typed output from a program.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::RunError;
use crate::error::cannot;

/// Calls `visit` on each record that a job wrote with [`Output::record`](crate::Output::record), in
/// the order of the files' names. `path` is its output folder, or anything else that can be an input.
pub fn read_records<T: DeserializeOwned>(
    path: impl AsRef<Path>,
    mut visit: impl FnMut(T),
) -> Result<(), RunError> {
    for file in mr_store::list(&[path])? {
        let (stored, name) = (file.open(0, file.len)?, file.name.to_string_lossy());
        let frame = |count, records: &[u8]| {
            let visit = |record| {
                visit(record);
                Ok(())
            };
            mr_job::engine::each_record(records, count, visit).map_err(io::Error::other)
        };
        mr_data::read_frames(Box::new(stored), &name, frame)
            .map_err(cannot(format!("read {name}")))?;
    }
    Ok(())
}
