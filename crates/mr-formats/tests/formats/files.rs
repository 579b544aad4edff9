//! Files in memory, and what a job would get from them.

use std::io::{Cursor, Write};
use std::sync::Arc;

use mr_formats::{
    Block, BlockSource, Content, FileInfo, InMemory, InputSet, Needs, ReadError, Reading, Slots,
    Split, SplitReader, Splitting, lines_with_ends, plan, spread,
};

pub fn one_file(name: &str, contents: impl AsRef<[u8]>, needs: impl Into<Needs>) -> InputSet {
    let contents = contents.as_ref().to_vec();
    let info = FileInfo {
        name: name.into(),
        tag: String::new(),
        len: contents.len() as u64,
    };
    InputSet {
        store: Arc::new(InMemory(vec![contents.into()])),
        files: vec![info].into(),
        reading: Reading::default(),
        needs: needs.into(),
    }
}

pub fn splits(inputs: &InputSet, splitting: Splitting) -> Vec<Split> {
    let slots = Slots {
        count: 4,
        can_decode_first: true,
    };
    plan(inputs, 0..inputs.files.len(), splitting, slots).unwrap()
}

/// The reader of each split, as an engine would make it.
pub fn readers(inputs: &InputSet, splitting: Splitting) -> Result<Vec<SplitReader>, ReadError> {
    let splits = splits(inputs, splitting);
    let mut decoded = vec![Vec::new(); splits.len()];
    spread(inputs, &splits, 0, |split, text, _| {
        decoded[split].extend_from_slice(text);
        Ok::<_, ReadError>(())
    })?;
    let reader =
        |(split, text)| SplitReader::of_decoded(inputs, split, Box::new(Cursor::new(text)));
    Ok(splits.iter().zip(decoded).map(reader).collect())
}

/// The records of each split. A row's fields have `|` between them, and a bad row is its message after `!`.
pub fn read_splits(inputs: &InputSet, splitting: Splitting) -> Result<Vec<Vec<String>>, String> {
    let readers = readers(inputs, splitting).map_err(|error| error.to_string())?;
    readers
        .into_iter()
        .map(|mut reader| read_all(&mut reader))
        .collect()
}

pub fn read(inputs: &InputSet, splitting: Splitting) -> Result<Vec<String>, String> {
    read_splits(inputs, splitting).map(|splits| splits.concat())
}

pub fn read_all(reader: &mut dyn BlockSource) -> Result<Vec<String>, String> {
    let mut records = Vec::new();
    while reader
        .next_file()
        .map_err(|error| error.to_string())?
        .is_some()
    {
        while let Some(block) = reader.next_block().map_err(|error| error.to_string())? {
            append(block, &mut records).map_err(|error| error.to_string())?;
        }
    }
    Ok(records)
}

fn append(block: Block<'_>, records: &mut Vec<String>) -> anyhow::Result<()> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match block.content {
        Content::Lines => records.extend(lines_with_ends(block.bytes).map(|(line, _)| text(line))),
        Content::Text => records.extend(mr_formats::lines(block.bytes).map(|line| text(&line))),
        Content::File(_) => records.push(text(block.bytes)),
        Content::Records(frame) => frame.for_each(block.bytes, |record: String| {
            records.push(record);
            Ok(())
        })?,
        Content::Rows(rows) => rows.for_each(block.bytes, |_, row| {
            records.push(match row {
                Ok(row) => {
                    let fields = (0..row.width()).map(|column| text(&row.get(column).unwrap()));
                    fields.collect::<Vec<_>>().join("|")
                }
                Err(error) => format!("!{error}"),
            });
            Ok(())
        })?,
    }
    Ok(())
}

/// One compressed member.
pub fn compress(extension: &str, text: &[u8]) -> Vec<u8> {
    let mut stored = Vec::new();
    let fast = flate2::Compression::fast();
    let mut encoder: Box<dyn Write> = match extension {
        "gz" => Box::new(flate2::write::GzEncoder::new(&mut stored, fast)),
        "deflate" => Box::new(flate2::write::ZlibEncoder::new(&mut stored, fast)),
        "bz2" => Box::new(bzip2::write::BzEncoder::new(
            &mut stored,
            bzip2::Compression::fast(),
        )),
        "xz" => Box::new(liblzma::write::XzEncoder::new(&mut stored, 0)),
        _ => {
            let mut encoder = zstd::Encoder::new(&mut stored, 1).unwrap();
            encoder.include_checksum(true).unwrap();
            Box::new(encoder.auto_finish())
        }
    };
    encoder.write_all(text).unwrap();
    drop(encoder);
    stored
}
