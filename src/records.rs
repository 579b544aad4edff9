//! Reading a job's typed output from a program.

use std::io;
use std::path::Path;

use mr_data::formats::{BlockSource, Content, Feed, Piece, Reading, Split, SplitReader};
use mr_store::InputList;
use serde::de::DeserializeOwned;

use crate::RunError;
use crate::error::cannot;
use crate::run::input_set;

/// Calls `visit` on each record that a job wrote with [`Output::record`](crate::Output::record), in
/// the order of the files' names. `path` is its output folder, or anything else that can be an input.
pub fn read_records<T: DeserializeOwned>(
    path: impl AsRef<Path>,
    mut visit: impl FnMut(T),
) -> Result<(), RunError> {
    let listed = InputList::of(&[path])?;
    let inputs = input_set(&listed, Reading::default(), Feed::Records.into());
    for (index, file) in inputs.files.iter().enumerate() {
        let mut reader = SplitReader::new(&inputs, &Split(vec![Piece::whole(index, file.len)]));
        while reader.next_file()?.is_some() {
            while let Some(block) = reader.next_block()? {
                let Content::Records(frame) = block.content else {
                    continue;
                };
                let visited = frame.for_each(block.bytes, |record| {
                    visit(record);
                    Ok(())
                });
                visited
                    .map_err(io::Error::other)
                    .map_err(cannot(format!("read {}", file.name)))?;
            }
        }
    }
    Ok(())
}
