//! One order of columns for all files, where a job knows its columns only by their places.

use std::io;
use std::path::Path;

use parquet::arrow::arrow_reader::ArrowReaderMetadata;

use super::footer::read_footer;
use crate::error::invalid;
use crate::feed::Feed;
use crate::format::Request;
use crate::partition::folder_columns;
use crate::source::is_parquet;

/// A file's columns in the order that the job gets them: that of the first Parquet file with its tag.
pub(super) fn in_common_order(
    metadata: &ArrowReaderMetadata,
    file_name: &str,
    request: &Request<'_>,
) -> io::Result<Vec<String>> {
    let own = outermost_names(metadata, file_name);
    let (Feed::Piped { header } | Feed::Table { header }) = request.needs.feed else {
        return Ok(own);
    };
    let Some(first) = first_columns(request)? else {
        return Ok(own);
    };
    if first.len() == own.len() && first.iter().all(|name| own.contains(name)) {
        return Ok(first);
    }
    let is_out_of_place = |(place, name)| first.contains(name) && first.get(place) != Some(name);
    if !header && own.iter().enumerate().any(is_out_of_place) {
        return Err(invalid(format!(
            "its columns are {own:?} and the first file's are {first:?}, so one place means two \
             columns; pass `--header` and read them by name, or give each kind of file its own tag"
        )));
    }
    Ok(own)
}

/// The names of a file's own columns, and then of those that its folders add.
fn outermost_names(metadata: &ArrowReaderMetadata, file_name: &str) -> Vec<String> {
    let fields = metadata.schema().fields().iter();
    let mut names: Vec<String> = fields.map(|field| field.name().clone()).collect();
    let mut folders = folder_columns(file_name);
    folders.retain(|folder| !folder.is_among(&names));
    names.extend(folders.into_iter().map(|folder| folder.name));
    names
}

/// The columns of the first Parquet file that has the same tag as the one being read, if that is another.
fn first_columns(request: &Request<'_>) -> io::Result<Option<Vec<String>>> {
    let Request { inputs, piece, .. } = *request;
    let tag = inputs.files.describe(piece.file as usize).tag;
    if let Some(known) = request.first_columns.borrow().get(&tag) {
        return Ok(Some(known.clone()));
    }
    for index in 0..piece.file as usize {
        let file = inputs.files.describe(index);
        // Tools such as Hive give their Parquet files no ending.
        let may_be_parquet =
            is_parquet(&file.name, &[]) || Path::new(&file.name).extension().is_none();
        if file.tag != tag || !may_be_parquet {
            continue;
        }
        match read_footer(&inputs.stored_file(index)) {
            Ok(metadata) => {
                let names = outermost_names(&metadata, &file.name);
                request
                    .first_columns
                    .borrow_mut()
                    .insert(tag, names.clone());
                return Ok(Some(names));
            }
            // It is something else, or else the task that reads it will report the damage.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
