//! Where a job's input is cut into map tasks.

use mr_data::{Cuts, Reading, Split};
use mr_job::Feed;
use mr_store::InputFile;

use super::Options;
use crate::{RunError, node};

const MAX_MAPS: u64 = 1_000_000;

pub(super) fn plan(
    inputs: &[InputFile],
    reading: &Reading,
    feed: Feed,
    options: &Options,
    cores: u64,
) -> Result<Vec<Split>, RunError> {
    let total: u64 = inputs.iter().map(|input| Split::cost(input.len)).sum();
    // A few tasks for each core keep all busy to the end. The slack leaves equal files uncut.
    let default = (total / (4 * cores) * 9 / 8).clamp(256 << 10, 128 << 20).max(total / (MAX_MAPS / 4));
    let size = if options.whole_files { 1 } else { options.split_size.map_or(default, |size| size as u64) };
    // Finding rows takes a pass over the file. That pays if it would keep other cores waiting, and if
    // the tasks then find it in memory.
    let is_worth_a_pass = |input: &InputFile| {
        options.split_size.is_some()
            || input.len > size.max(total / cores * 3 / 2)
                && input.is_local()
                && input.len < node::memory() as u64 / 2
    };
    let kind = |input: &InputFile| match reading.cuts(&input.name.to_string_lossy(), feed) {
        kind if options.whole_files || kind == Cuts::AtRows && !is_worth_a_pass(input) => Cuts::Nowhere,
        kind => kind,
    };
    let files: Vec<_> = inputs.iter().map(|input| (input, kind(input))).collect();
    let maps = files.iter().map(|&(input, kind)| match kind {
        Cuts::Nowhere => (input.len >= size).into(),
        _ => input.len / size,
    });
    if maps.sum::<u64>() > MAX_MAPS {
        return Err(RunError::Usage(format!(
            "that makes over {MAX_MAPS} map tasks; pass a larger `--split-size`"
        )));
    }
    let even = |&(input, kind): &(&InputFile, _)| match kind {
        Cuts::Nowhere => Vec::new(),
        _ => Split::even_cuts(input.len, size),
    };
    let mut cuts: Vec<_> = files.iter().map(even).collect();
    let tables =
        files.iter().zip(&mut cuts).filter(|((_, kind), cuts)| *kind == Cuts::AtRows && !cuts.is_empty());
    move_to_rows(tables.map(|((input, _), cuts)| (*input, cuts)).collect(), reading, feed)?;
    Ok(Split::plan(inputs.iter().map(|input| input.len).zip(cuts), size))
}

/// Reads the files side by side.
fn move_to_rows(
    mut tables: Vec<(&InputFile, &mut Vec<u64>)>,
    reading: &Reading,
    feed: Feed,
) -> mr_store::Result<()> {
    let scan = |(input, cuts): &mut (&InputFile, &mut Vec<u64>)| {
        let file = Box::new(input.open(0, input.len)?);
        **cuts = reading.move_to_rows(file, &input.name.to_string_lossy(), feed, cuts);
        Ok(())
    };
    let share = tables.len().div_ceil(node::cores()).max(1);
    std::thread::scope(|scope| {
        let spawn = |share| scope.spawn(move || <[_]>::iter_mut(share).try_for_each(scan));
        let threads: Vec<_> = tables.chunks_mut(share).map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("reading does not panic"))
    })
}
