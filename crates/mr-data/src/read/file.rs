//! Reads one piece of one file in the form that the job asks for.

use std::io::{self, Read};
use std::sync::Arc;

use mr_job::engine::{self, Block, Dialect, Heading};
use mr_job::{Context, Feed};

use super::decode::{Decoded, Stream, decode, invalid};
use super::lines::Lines;
use super::{Cuts, Piece, Stored};
use crate::Task;

/// The largest file that a job may take whole, in bytes.
const MAX_FILE: usize = 1 << 30;
/// How much of a file that cannot be split goes into a sample.
const SAMPLE: u64 = 256 << 10;

pub(super) struct FileReader {
    form: Form,
    heading: Option<Heading>,
    is_header_unseen: bool,
    template: Block<'static>,
    /// Blocks that start here or later belong to another piece.
    end: u64,
}

enum Form {
    Lines(Lines),
    Records {
        stream: Stream,
        buffer: Vec<u8>,
        offset: u64,
    },
    Whole {
        stream: Option<Stream>,
        buffer: Vec<u8>,
    },
}

/// A file's stored bytes, whose reading may count as the task's progress.
struct Watched(Stream, Option<Arc<Context>>);

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer).map_err(Stored)?;
        self.1
            .iter()
            .for_each(|context| context.advance(len as u64));
        Ok(len)
    }
}

fn stored(
    task: &Task,
    file: usize,
    start: u64,
    until: u64,
    is_progress: bool,
) -> io::Result<Stream> {
    let stream = task.inputs.open(file, start, until).map_err(Stored)?;
    Ok(Box::new(Watched(
        stream,
        is_progress.then(|| task.context.clone()),
    )))
}

pub(super) fn decoded(
    task: &Task,
    file: usize,
    until: u64,
    is_progress: bool,
) -> io::Result<Decoded> {
    decode(
        stored(task, file, 0, until, is_progress)?,
        &task.context.task().files[file].name,
        task.reading.encoding(),
    )
}

impl FileReader {
    /// Gives nothing if the piece's part of the file belongs to the file's first piece.
    pub(super) fn open(
        task: &Task,
        piece: Piece,
        feed: Feed,
        is_sample: bool,
        buffer: Vec<u8>,
    ) -> io::Result<Option<Self>> {
        let (file, is_first) = (piece.file as usize, piece.start == 0);
        let name = &task.context.task().files[file].name;
        let can_cut = match task.reading.cuts(name, feed) {
            Cuts::Anywhere => true,
            Cuts::AtRows => !is_sample,
            Cuts::Nowhere => false,
        };
        if !can_cut && !is_first {
            return Ok(None);
        }
        let text = decoded(
            task,
            file,
            if is_first { piece.end } else { 4096 },
            is_first,
        )?;
        let end = match (can_cut && text.is_plain, is_first) {
            (true, _) => piece.end,
            (false, true) if is_sample => SAMPLE,
            (false, true) => u64::MAX,
            (false, false) => return Ok(None),
        };
        let has_header = feed == Feed::Table { header: true };
        let template = Block {
            file,
            dialect: task.reading.dialect(name, feed),
            ..Block::default()
        };
        let (mut stream, mut first_rows) = (text.stream, None);
        let form = match (feed, text.is_typed) {
            (Feed::Files, _) => Form::Whole {
                stream: Some(stream),
                buffer,
            },
            (Feed::Records, is_typed) if !start_records(&mut stream, is_typed)? => return Ok(None),
            (Feed::Records, _) => Form::Records {
                stream,
                buffer,
                offset: 0,
            },
            (_, true) => {
                return Err(invalid(
                    "it holds a job's typed records, and this job reads text",
                ));
            }
            (_, false) if let Some(format) = text.foreign => {
                return Err(invalid(format!(
                    "it is {format}, and this job reads text; unpack or export it first"
                )));
            }
            (_, false) => {
                let table = matches!(feed, Feed::Table { .. }).then_some(template.dialect);
                let mut lines = Lines::new(stream, text.offset, table, buffer);
                lines.skip_lines(task.reading.skip_lines)?;
                if let Some(dialect) = table {
                    first_rows = Some(read_first_rows(&mut lines, dialect, has_header)?);
                }
                if piece.start > lines.offset {
                    let stream = stored(task, file, piece.start - 1, end, true)?;
                    lines = Lines::new(stream, piece.start - 1, table, lines.into_buffer());
                    lines.skip_line(end)?;
                }
                Form::Lines(lines)
            }
        };
        let is_header_unseen =
            has_header && is_first && first_rows.as_ref().is_some_and(|row| !row.is_empty());
        let heading = first_rows.map(|rows| Heading::new(template.dialect, &rows, has_header));
        Ok(Some(Self {
            form,
            heading,
            is_header_unseen,
            template,
            end,
        }))
    }

    pub(super) fn next_block(&mut self) -> io::Result<Option<Block<'_>>> {
        let (offset, records, bytes) = match &mut self.form {
            Form::Lines(lines) => {
                let (offset, bytes) = (lines.offset, lines.next_block(self.end)?);
                (offset, bytecount::count(bytes, b'\n') as u64, bytes)
            }
            Form::Records {
                stream,
                buffer,
                offset,
            } if *offset < self.end => {
                let records = engine::read_frame(stream, buffer)?;
                *offset = if records > 0 {
                    *offset + buffer.len() as u64
                } else {
                    u64::MAX
                };
                (0, records.into(), &buffer[..])
            }
            Form::Whole {
                stream: stream @ Some(_),
                buffer,
            } => {
                buffer.clear();
                stream
                    .take()
                    .expect("it matched")
                    .take(MAX_FILE as u64 + 1)
                    .read_to_end(buffer)?;
                if buffer.len() > MAX_FILE {
                    return Err(invalid(
                        "the job takes whole files, and this one is over 1 GiB",
                    ));
                }
                (0, 1, &buffer[..])
            }
            _ => return Ok(None),
        };
        // The job checks a header when it gets a block, so a file without rows gives an empty one.
        let is_header_unseen = std::mem::take(&mut self.is_header_unseen);
        Ok((records > 0 || is_header_unseen).then_some(Block {
            bytes,
            offset,
            records,
            heading: self.heading.as_ref(),
            ..self.template
        }))
    }

    pub(super) fn into_buffer(self) -> Vec<u8> {
        match self.form {
            Form::Lines(lines) => lines.into_buffer(),
            Form::Records { buffer, .. } | Form::Whole { buffer, .. } => buffer,
        }
    }
}

/// A header, which is passed, or else some first rows, which are left to be read.
fn read_first_rows(lines: &mut Lines, dialect: Dialect, is_header: bool) -> io::Result<Vec<u8>> {
    while let row @ [_, ..] = &lines.peek(1)?[..]
        && dialect.is_blank(row)
    {
        lines.next_block(lines.offset + 1)?;
    }
    let rows = lines.peek(if is_header { 1 } else { 4096 })?;
    if rows.trim_ascii_end().contains(&b'\r') && !rows.trim_ascii_end().contains(&b'\n') {
        return Err(invalid(
            "its lines end in `\\r` alone, as on old Macs; save it with `\\n` or `\\r\\n`",
        ));
    }
    lines.next_block(lines.offset + u64::from(is_header))?;
    Ok(rows)
}

/// Passes the header of a typed file. A task that wrote no record left an empty file, which has none.
fn start_records(stream: &mut Stream, is_typed: bool) -> io::Result<bool> {
    match is_typed {
        true => engine::read_header(stream).map(|()| true),
        false if stream.read(&mut [0])? == 0 => Ok(false),
        false => Err(invalid(
            "typed records were expected, and this is another kind of file",
        )),
    }
}

/// Calls `visit` with the count and the bytes of each frame of records in a typed file.
pub fn read_frames(
    stored: Box<dyn Read + Send>,
    name: &str,
    mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let (mut text, mut records) = (decode(stored, name, None)?, Vec::new());
    if start_records(&mut text.stream, text.is_typed)? {
        while let count @ 1.. = engine::read_frame(&mut text.stream, &mut records)? {
            visit(count.into(), &records)?;
        }
    }
    Ok(())
}
