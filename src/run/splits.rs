//! Where a job's input is cut into map tasks.

use std::io;

use mr_data::{Cuts, Reading, Split};
use mr_job::Feed;
use mr_store::{InputFile, InputList};
use rayon::{ThreadPoolBuilder, prelude::*};

use super::Options;
use crate::error::cannot;
use crate::{RunError, node};

const MAX_MAPS: u64 = 1_000_000;

pub(super) fn plan(
    inputs: &InputList,
    reading: &Reading,
    feed: Feed,
    options: &Options,
    cores: u64,
) -> Result<Vec<Split>, RunError> {
    let total: u64 = inputs.iter().map(|input| Split::cost(input.len)).sum();
    // A few tasks for each core keep all busy to the end. The slack leaves equal files uncut.
    let default = (total / (4 * cores) * 9 / 8)
        .clamp(256 << 10, 128 << 20)
        .max(total / (MAX_MAPS / 4));
    let size = if options.whole_files {
        1
    } else {
        options.split_size.map_or(default, |size| size as u64)
    };
    // Finding rows takes a pass over the file. That pays if it would keep other cores waiting, and if
    // the tasks then find it in memory.
    let is_worth_a_pass = |input: &InputFile| {
        options.split_size.is_some()
            || input.len > size.max(total / cores * 3 / 2)
                && input.is_local()
                && input.len < node::memory() as u64 / 2
    };
    let kind = |input: &InputFile| match reading.cuts(&input.name.to_string_lossy(), feed) {
        kind if options.whole_files || kind == Cuts::AtRows && !is_worth_a_pass(input) => {
            Cuts::Nowhere
        }
        kind => kind,
    };
    let maps = inputs.iter().map(|input| match kind(&input) {
        Cuts::Nowhere => (input.len >= size).into(),
        _ => input.len / size,
    });
    if maps.sum::<u64>() > MAX_MAPS {
        return Err(RunError::Usage(format!(
            "that makes over {MAX_MAPS} map tasks; pass a larger `--split-size`"
        )));
    }
    let mut cuts = Vec::with_capacity(inputs.len());
    for input in inputs.iter() {
        cuts.push(match kind(&input) {
            Cuts::Nowhere => Vec::new(),
            _ => Split::even_cuts(input.len, size),
        });
    }
    let tables: Vec<_> = inputs
        .iter()
        .zip(&mut cuts)
        .filter(|(input, cuts)| !cuts.is_empty() && kind(input) == Cuts::AtRows)
        .collect();
    if !tables.is_empty() {
        let threads = ThreadPoolBuilder::new()
            .build()
            .map_err(io::Error::other)
            .map_err(cannot("start threads"))?;
        threads.install(|| {
            tables.into_par_iter().try_for_each(|(input, cuts)| {
                let file = Box::new(input.open(0, input.len)?);
                *cuts = reading.move_to_rows(file, &input.name.to_string_lossy(), feed, cuts);
                Ok::<_, RunError>(())
            })
        })?;
    }
    Ok(Split::plan(
        inputs.iter().map(|input| input.len).zip(cuts),
        size,
    ))
}
