//! Finds a join's matches when the side that is looked into does not fit in memory.
//!
//! Both sides are divided into parts on disk by their keys. Each part of the one is loaded in turn, and
//! the same part of the other is looked up in it. A part that is still too large, because one key
//! fills it, is loaded a piece at a time.

use bytes::Bytes;
use mr_job::engine::{Record, Records, counter};

use super::table::TableBuilder;
use super::{LookupSide, Wanted};
use crate::reduce::{BLOCK, Runs};
use crate::{BodyReader, Checker, Chunks, Error, SortedPartition, Task};

/// A record's position in its side, as bytes that sort as it does.
pub(super) type Position = [u8; 8];

const SEED: u64 = 0x9216_d5d9_8979_fb1b;
/// A table of small records takes about this many times their bytes.
const TABLE_GROWTH: u64 = 4;
/// Each part has a buffer of at least this size while the sides are divided.
const LEAST_BUFFER_BYTES: usize = 1 << 10;
const MAX_PARTS: u64 = 4096;

/// A record for each match, whose key is a position in `probe` and whose value is from `build`.
pub(super) fn find_matches<'a>(
    task: &'a Task,
    probe: LookupSide<'_>,
    build: LookupSide<'_>,
    wanted: Wanted,
) -> Result<SortedPartition<'a>, Error> {
    // The table and the sorter have half of the memory each.
    let memory = task.context.task().memory / 2;
    let build_bytes = task.for_each_chunk(build()?, |_| Ok::<_, Error>(()))?;
    let parts = (TABLE_GROWTH * build_bytes)
        .div_ceil(memory as u64)
        .clamp(1, MAX_PARTS) as u32;
    let build = divide(task, build()?, parts, |_, record, part| {
        part.push_encoded(&record.key, record.value)
    })?;
    let probe = divide(task, probe()?, parts, |position, record, part| {
        part.push_encoded(&record.key, &position)
    })?;

    let most = match wanted {
        Wanted::All => usize::MAX,
        Wanted::Any => 1,
    };
    let mut runs = Runs::new(task, memory);
    let mut matches = Records::default();
    for part in 0..parts {
        let mut look_up_in = |table: TableBuilder| {
            let table = table.finish();
            read_part(task, &probe, part, |chunk| {
                table.look_up_all(&chunk, |record, values| {
                    for value in values.take(most) {
                        matches.push_encoded(record.value, value)?;
                        if matches.size() >= BLOCK {
                            task.context.tick();
                            runs.add(Bytes::copy_from_slice(matches.bytes()))?;
                            matches.clear(BLOCK);
                        }
                    }
                    Ok(())
                })
            })
        };
        let mut table = TableBuilder::default();
        read_part(task, &build, part, |chunk| {
            if table.exceeds(memory) {
                look_up_in(std::mem::take(&mut table))?;
            }
            table.add(chunk);
            Ok(())
        })?;
        look_up_in(table)?;
    }
    runs.add(Bytes::copy_from_slice(matches.bytes()))?;
    task.finish_sorting(runs, build_bytes)
}

/// Writes a side to disk in parts. `keep` adds what is needed of a record to its part.
fn divide(
    task: &Task,
    side: Box<dyn Chunks + '_>,
    parts: u32,
    keep: impl Fn(Position, Record<'_>, &mut Records) -> postcard::Result<()>,
) -> Result<BodyReader, Error> {
    task.context.count(counter::RUNS, 1);
    let buffer_bytes =
        (task.context.task().memory / 2 / parts as usize).clamp(LEAST_BUFFER_BYTES, BLOCK);
    let mut buffers = vec![Records::default(); parts as usize];
    let mut body = task.scratch_body();
    let mut position: u64 = 0;
    task.for_each_chunk(side, |chunk| {
        for record in Record::all(&chunk) {
            let part = xxhash_rust::xxh3::xxh3_64_with_seed(&record.key, SEED) % u64::from(parts);
            let buffer = &mut buffers[part as usize];
            keep(position.to_be_bytes(), record, buffer)?;
            position += 1;
            if buffer.size() >= buffer_bytes {
                body.append(part as u32, buffer.bytes())?;
                buffer.clear(buffer_bytes);
            }
        }
        Ok::<_, Error>(())
    })?;
    for (part, buffer) in (0..).zip(&buffers) {
        body.append(part, buffer.bytes())?;
    }
    BodyReader::open(body.finish(None)?.into())
}

fn read_part(
    task: &Task,
    body: &BodyReader,
    part: u32,
    mut visit: impl FnMut(Bytes) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut checker = Checker::default();
    for extent in body.extents(part..part + 1)? {
        task.context.check()?;
        task.context.tick();
        let chunk = body.read(extent)?;
        checker.check(extent, &chunk)?;
        visit(chunk)?;
    }
    Ok(())
}
