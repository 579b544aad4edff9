//! Finds the number of a line for a message, by counting the line ends before it.

use std::io;

use super::buffer::Buffer;
use super::text::Text;
use crate::error::Position;
use crate::input_set::InputSet;
use crate::source::{Access, Meter, OpenedFile};

/// Further into a file than this, counting would take longer than anyone wants to wait.
const FURTHEST_BYTE: u64 = 1 << 30;
const COUNT_BYTES: u64 = 128 << 10;

/// Numbers lines. It is quickest if it is asked in the order of the input.
pub struct LineNumbers {
    inputs: InputSet,
    last: Option<Counter>,
}

/// A reader of the text that is decoded from some origin in a file.
struct Counter {
    file: usize,
    origin: u64,
    buffer: Buffer,
    lines: u64,
}

impl LineNumbers {
    /// The numbers of the lines in these files.
    pub fn new(inputs: &InputSet) -> Self {
        Self {
            inputs: inputs.clone(),
            last: None,
        }
    }

    /// Words such as `line 7`, for the line that is some lines after a position.
    pub fn describe(&mut self, file: usize, position: Position, lines_further: u64) -> String {
        let line = lines_further + 1;
        let Position {
            origin,
            offset,
            lines_before,
        } = position;
        let is_near = origin.max(offset) <= FURTHEST_BYTE;
        let counted = || is_near.then(|| self.count(file, position).ok()).flatten();
        match lines_before.or_else(counted) {
            Some(before) => format!("line {}", before + line),
            None if origin == 0 => format!("line {line} from byte {offset}"),
            None => {
                format!("line {line} from byte {offset} of what is compressed at byte {origin}")
            }
        }
    }

    fn count(&mut self, file: usize, position: Position) -> io::Result<u64> {
        let can_go_on = |last: &Counter| {
            last.file == file
                && last.origin == position.origin
                && last.buffer.offset <= position.offset
        };
        let mut counter = match self.last.take().filter(can_go_on) {
            Some(counter) => counter,
            None => self.start_counter(file, position)?,
        };
        let lines = counter.count_to(position.offset)?;
        self.last = Some(counter);
        Ok(lines)
    }

    fn start_counter(&self, file: usize, position: Position) -> io::Result<Counter> {
        let origin = position.origin;
        let stored = self.inputs.stored_file(file);
        let meter = Meter::default();
        let opened = OpenedFile::new(&stored, position.offset, &meter)?;
        let counter = |buffer| Counter {
            file,
            origin,
            buffer,
            lines: 0,
        };
        match &opened.access {
            Access::Members(members) if origin > 0 => {
                let mut counter =
                    counter(Buffer::new(members.decode(0..origin, origin, &meter)?, 0));
                counter.count_to(u64::MAX)?;
                counter.buffer =
                    Buffer::new(members.decode(origin..stored.len, origin, &meter)?, 0);
                Ok(counter)
            }
            _ => Ok(counter(
                Text::decode(opened, &self.inputs.reading)?.into_buffer(),
            )),
        }
    }
}

impl Counter {
    fn count_to(&mut self, offset: u64) -> io::Result<u64> {
        loop {
            let want = offset.saturating_sub(self.buffer.offset).min(COUNT_BYTES);
            let bytes = self.buffer.peek(want as usize)?;
            if bytes.is_empty() {
                return Ok(self.lines);
            }
            self.lines += bytecount::count(bytes, b'\n') as u64;
            let len = bytes.len();
            self.buffer.consume(len);
        }
    }
}
