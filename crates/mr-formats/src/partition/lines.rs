//! Writes the columns of a file's folders into its lines, for jobs that parse those themselves.

use std::io;

use memchr::{memchr, memmem};

use super::names::FolderColumn;
use crate::block::{Block, Insertion};
use crate::csv::{Dialect, Fields, append_field, header_names};
use crate::error::invalid;
use crate::json::{for_each_member, write_json_field, write_json_name};
use crate::lines::lines_with_ends;
use crate::table::FieldKind;
use crate::text::BOM;
use crate::write::encoder::Field;

/// How lines hold named columns.
#[derive(Clone, Copy)]
pub(super) enum LineForm {
    /// Each is an object.
    Json,
    /// They are rows, of which the first that is not blank is the header.
    Delimited(Dialect),
}

pub(super) struct ExtendedLines {
    form: LineForm,
    /// It is known once the header has been read.
    row_ending: Option<RowEnding>,
    text: Vec<u8>,
    insertions: Vec<Insertion>,
}

/// What follows each row of a file.
struct RowEnding {
    header_width: usize,
    fields: Vec<u8>,
}

impl ExtendedLines {
    pub(super) fn new(form: LineForm) -> Self {
        Self {
            form,
            row_ending: None,
            text: Vec::new(),
            insertions: Vec::new(),
        }
    }

    pub(super) fn extend<'a>(
        &'a mut self,
        block: Block<'a>,
        folders: &[FolderColumn],
    ) -> io::Result<Block<'a>> {
        self.text.clear();
        self.insertions.clear();
        match self.form {
            LineForm::Json => self.extend_objects(block.bytes, folders)?,
            LineForm::Delimited(dialect) => self.extend_rows(block.bytes, dialect, folders),
        }
        Ok(Block {
            bytes: &self.text,
            insertions: &self.insertions,
            ..block
        })
    }

    /// A line that is no object stays as it is, for the job to judge.
    fn extend_objects(&mut self, lines: &[u8], folders: &[FolderColumn]) -> io::Result<()> {
        let mut members = Vec::new();
        for folder in folders {
            let mut member = Vec::new();
            let value = folder.field();
            write_json_name(&folder.name, &mut member);
            write_json_field(value.kind, value.text, &mut member).map_err(|_| {
                invalid(format!(
                    "the value of its folder {:?} is not UTF-8",
                    folder.name
                ))
            })?;
            members.push((memmem::Finder::new(&folder.name), member));
        }
        let mut copied = 0;
        let mut start = 0;
        for (line, end) in lines_with_ends(lines) {
            let object = line.strip_prefix(BOM).unwrap_or(line).trim_ascii();
            if let [b'{', inside @ .., b'}'] = object {
                let closing_brace = start + line.trim_ascii_end().len() - 1;
                self.text.extend_from_slice(&lines[copied..closing_brace]);
                copied = closing_brace;
                let mut is_empty = inside.trim_ascii().is_empty();
                for (_, member) in members.iter().filter(|(key, _)| !has_key(object, key)) {
                    if !is_empty {
                        self.text.push(b',');
                    }
                    self.text.extend_from_slice(member);
                    is_empty = false;
                }
                self.insertions.push(Insertion {
                    end: self.text.len(),
                    total_len: self.text.len() - copied,
                });
            }
            start = end;
        }
        self.text.extend_from_slice(&lines[copied..]);
        Ok(())
    }

    fn extend_rows(&mut self, mut rows: &[u8], dialect: Dialect, folders: &[FolderColumn]) {
        let mut row = Fields::default();
        while !rows.is_empty() {
            row.split(dialect, rows);
            let (written, rest) = rows.split_at(row.written_len);
            rows = rest;
            let written = written.strip_suffix(b"\n").unwrap_or(written);
            self.text.extend_from_slice(written);
            match &self.row_ending {
                None if row.is_blank() => {}
                None => self.extend_header(&row, dialect, folders),
                // An empty line is a row only in a table of one column.
                Some(ending) if written.is_empty() && ending.header_width > 1 => {}
                Some(ending) if ending.fields.is_empty() => {}
                Some(ending) => {
                    // The new fields of a short row must stand under their names too.
                    let missing = ending.header_width.saturating_sub(row.width());
                    self.text
                        .extend(std::iter::repeat_n(dialect.delimiter, missing));
                    self.text.extend_from_slice(&ending.fields);
                }
            }
            self.text.push(b'\n');
        }
    }

    fn extend_header(&mut self, header: &Fields, dialect: Dialect, folders: &[FolderColumn]) {
        let names = header_names(header);
        let mut fields = Vec::new();
        for folder in folders.iter().filter(|folder| !folder.is_among(&names)) {
            let name = Field {
                kind: FieldKind::Text,
                text: folder.name.as_bytes(),
            };
            self.text.push(dialect.delimiter);
            append_field(name, dialect.delimiter, &mut self.text);
            fields.push(dialect.delimiter);
            append_field(folder.field(), dialect.delimiter, &mut fields);
        }
        self.row_ending = Some(RowEnding {
            header_width: names.len(),
            fields,
        });
    }
}

/// Whether an object has this key itself. Most lines show that they do not without being parsed.
fn has_key(object: &[u8], key: &memmem::Finder<'_>) -> bool {
    if key.find(object).is_none() && memchr(b'\\', object).is_none() {
        return false;
    }
    let mut is_found = false;
    // The job reports a line that is no JSON.
    let _ = for_each_member(&String::from_utf8_lossy(object), |own, _| {
        is_found |= own.as_bytes() == key.needle();
    });
    is_found
}
