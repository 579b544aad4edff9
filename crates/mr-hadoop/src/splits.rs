//! How Hadoop cuts its input into map tasks.

use mr_formats::Splitting;

use crate::error::Error;
use crate::input_format::InputFormat;
use crate::properties::{BLOCK_SIZE, LINES_PER_MAP, MAPS, MIN_SPLIT, Properties};

/// The size of a block of HDFS.
const DEFAULT_BLOCK_BYTES: u64 = 128 << 20;

pub(crate) fn splitting(properties: &Properties, format: InputFormat) -> Result<Splitting, Error> {
    if format == InputFormat::NLine {
        let lines = properties.get(LINES_PER_MAP)?.unwrap_or(1u64);
        return Ok(Splitting::Lines(lines.max(1)));
    }
    Ok(Splitting::Hadoop {
        // Hadoop asks for one map when it runs on one machine.
        maps: properties.get(MAPS)?.unwrap_or(1),
        min_size: properties.get(MIN_SPLIT)?.unwrap_or(0),
        block_size: properties.size(BLOCK_SIZE)?.unwrap_or(DEFAULT_BLOCK_BYTES),
    })
}
