//! What one call of `map` gets.

use mr_formats::{
    Block, Content, Feed, FileInfo, NOT_UTF8, Row, Rows, find_column, lines_with_ends, parse_json,
};
use serde::Deserialize;

use crate::error::{Located, Place, is_bad_record};
use crate::{BadRecord, Context, Error, Fatal, Result};

const MAX_EXCERPT_BYTES: usize = 500;

/// The block that a piece is from.
#[derive(Debug)]
pub(super) struct Origin<'a> {
    pub(super) block: Block<'a>,
    pub(super) file: &'a FileInfo,
    pub(super) file_index: usize,
    pub(super) feed: Feed,
    pub(super) context: &'a Context,
}

/// One piece of input: what the job's [`Feed`] asks for.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub(super) bytes: &'a [u8],
    origin: &'a Origin<'a>,
}

impl<'a> Input<'a> {
    #[inline(always)]
    pub(super) fn new(bytes: &'a [u8], origin: &'a Origin<'a>) -> Self {
        Self { bytes, origin }
    }

    /// The piece as bytes. Those of a whole file are never transcoded.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        if !self.has_bytes() {
            self.origin
                .context
                .fail(self.wrong_feed("bytes", "`Feed::Blocks` or `Feed::Files`"));
            return &[];
        }
        self.bytes
    }

    /// The piece as text. If it is not UTF-8, the error names the file and the line.
    #[inline]
    pub fn text(&self) -> Result<&'a str> {
        let bytes = match self.origin.block.content {
            Content::File(file) => file.utf8_bytes()?,
            _ if !self.has_bytes() => return Err(self.wrong_feed("text", "`Feed::Lines`").into()),
            _ => self.bytes,
        };
        simdutf8::compat::from_utf8(bytes).map_err(|error| {
            let cause = BadRecord(NOT_UTF8.into());
            self.locate(&bytes[error.valid_up_to()..], cause.into())
                .into()
        })
    }

    /// The line as JSON, for [`Feed::JsonLines`].
    #[inline]
    pub fn json<T: Deserialize<'a>>(&self) -> Result<T> {
        match self.origin.block.content {
            Content::Lines | Content::File(_) => parse_json(self.text()?),
            _ => Err(self.wrong_feed("json", "`Feed::JsonLines`").into()),
        }
    }

    /// Calls `map` for each typed record, for [`Feed::Records`]. It fails if `T` has another shape
    /// than the type that was written.
    #[inline]
    pub fn records<T: Deserialize<'a>>(&self, mut map: impl FnMut(T) -> Result<()>) -> Result<()> {
        let Content::Records(frame) = self.origin.block.content else {
            return Err(self.wrong_feed("records", "`Feed::Records`").into());
        };
        let mut mapped = 0;
        frame.for_each(
            self.bytes,
            #[inline(always)]
            |record| {
                self.origin.context.reach(mapped)?;
                mapped += 1;
                map(record)
            },
        )
    }

    /// Calls `map` for each row, for [`Feed::Table`]. An error is tied to its row, as by
    /// [`blame`](Self::blame). A [blank](Row::is_blank) row that `map` finds bad is passed over.
    #[inline]
    pub fn rows(&self, mut map: impl FnMut(&mut Row<'_>) -> Result<()>) -> Result<()> {
        let context = self.origin.context;
        self.table("rows")?.for_each(
            self.bytes,
            #[inline(always)]
            |offset, row| {
                context.reach(offset as u64)?;
                let mapped = match row {
                    Ok(row) => match map(row) {
                        Err(error) if row.is_blank() && is_bad_record(&error) => Ok(()),
                        mapped => mapped,
                    },
                    Err(error) => Err(error),
                };
                mapped.or_else(|error| self.blame(&self.bytes[offset..], error))
            },
        )
    }

    /// Each line of the piece as a piece of its own, with its line end.
    #[doc(hidden)]
    pub fn each_line(&self) -> impl Iterator<Item = Self> {
        let lines = self.bytes.split_inclusive(|&byte| byte == b'\n');
        lines.map(|line| Self::new(line, self.origin))
    }

    /// The names of the table's columns, without their padding.
    pub fn header(&self) -> Option<&'a [String]> {
        let table = self
            .table("header")
            .map_err(|error| self.origin.context.fail(error));
        table.ok()?.header()
    }

    /// The column with this name in the header, whatever its case, counted from 0.
    pub fn column(&self, name: &str) -> Result<usize> {
        let header = self.table("column").ok().and_then(Rows::header);
        let header =
            header.ok_or_else(|| self.wrong_feed("column", "`Feed::Table { header: true }`"))?;
        Ok(find_column(header, name).map_err(Fatal)?)
    }

    /// The byte before the fraction of the table's numbers, which `--decimal` names.
    pub fn decimal_mark(&self) -> Result<u8> {
        Ok(self.table("decimal_mark")?.decimal_mark())
    }

    /// The delimiter of CSV or TSV, if no field of the piece has quotes or padding, or needs quotes.
    /// [`Row::delimited_fields`] then gives [`BareFields`](crate::BareFields), which are quick to write.
    pub fn bare_delimiter(&self) -> Result<Option<u8>> {
        Ok(self.table("bare_delimiter")?.bare_delimiter(self.bytes))
    }

    /// The file that the piece is from.
    #[inline]
    pub fn file(&self) -> &'a FileInfo {
        self.origin.file
    }

    /// The index in [`TaskInfo::files`](crate::TaskInfo::files) of that file, or of its archive.
    #[inline]
    pub fn file_index(&self) -> usize {
        self.origin.file_index
    }

    /// Where the line starts in its file's text, under [`Feed::Lines`] and [`Feed::JsonLines`]. If
    /// a compressed file was cut into tasks, it counts from the task's start.
    pub fn offset(&self) -> u64 {
        self.origin.block.offset_of(self.before(self.bytes).len())
    }

    /// Ties an error to the line in which `part`, a slice of this piece, starts. A [`BadRecord`]
    /// that `--skip-bad` allows is noted and gives `Ok`.
    #[cold]
    pub fn blame(&self, part: &[u8], error: Error) -> Result<()> {
        let located = error
            .downcast()
            .unwrap_or_else(|error| self.locate(part, error));
        if !located.is_bad_record() {
            Err(located.into())
        } else if self.origin.block.is_sample {
            Ok(())
        } else {
            self.origin.context.skip(located)
        }
    }

    pub(super) fn table(&self, method: &str) -> Result<Rows<'a>, Fatal> {
        match self.origin.block.content {
            Content::Rows(rows) => Ok(rows),
            _ => Err(self.wrong_feed(method, "`Feed::Table`")),
        }
    }

    /// Whether the piece's bytes mean anything to a job. Those of typed records and of Parquet do not.
    #[inline(always)]
    fn has_bytes(&self) -> bool {
        match self.origin.block.content {
            Content::Records(_) => false,
            Content::Rows(rows) => rows.are_text(),
            Content::Lines | Content::Text | Content::File(_) => true,
        }
    }

    #[cold]
    fn wrong_feed(&self, method: &str, needed: &str) -> Fatal {
        Fatal(format!(
            "`Input::{method}` needs the job's `feed` to return {needed}, and it returns `Feed::{:?}`",
            self.origin.feed
        ))
    }

    /// The block's bytes before `part`. They are none if it is no slice of the block.
    fn before(&self, part: &[u8]) -> &'a [u8] {
        let bytes = self.origin.block.bytes;
        let offset = part.as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());
        bytes.get(..offset).unwrap_or_default()
    }

    #[cold]
    fn locate(&self, part: &[u8], cause: Error) -> Located {
        let Origin {
            block,
            file,
            file_index,
            ..
        } = self.origin;
        let before = self.before(part);
        let start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
        let (line, _) = lines_with_ends(&block.bytes[start..])
            .next()
            .unwrap_or_default();
        Located {
            place: Place {
                file: *file_index,
                name: file.name.clone(),
                position: block.position,
                lines_further: bytecount::count(before, b'\n') as u64,
            },
            excerpt: String::from_utf8_lossy(&line[..line.len().min(MAX_EXCERPT_BYTES)])
                .into_owned(),
            cause,
        }
    }
}
