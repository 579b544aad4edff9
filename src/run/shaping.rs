//! Fits a user's options to the job that they are for.

use mr_data::{InputSource, Shape};

use super::options::Options;
use crate::error::RunError;

/// Gives each input the name that the job knows it by, and takes the job's word for how to write
/// wherever the user has said nothing.
pub(super) fn fit(options: &mut Options, shape: &Shape) -> Result<(), RunError> {
    name_inputs(options, &shape.sources).map_err(RunError::Usage)?;
    let writing = &mut options.writing;
    writing.format = writing.format.or(shape.writing.format);
    if writing.output_columns.is_none() {
        writing
            .output_columns
            .clone_from(&shape.writing.output_columns);
    }
    if writing.partition_by.is_empty() {
        writing.partition_by.clone_from(&shape.writing.partition_by);
    }
    Ok(())
}

fn name_inputs(options: &mut Options, sources: &[InputSource]) -> Result<(), String> {
    let has_inputs = !options.inputs.is_empty() || !options.tagged.is_empty();
    match (sources.is_empty(), has_inputs) {
        (true, true) => return Err("this job reads no files, so it takes no input".into()),
        (false, false) if sources.iter().any(|source| source.reads("")) => {
            return Err("name at least one input".into());
        }
        _ => {}
    }
    if sources.iter().any(|source| source.tag.is_none()) {
        return Ok(());
    }

    let mut names: Vec<&str> = Vec::new();
    for name in sources.iter().filter_map(|source| source.tag.as_deref()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if !names.contains(&"") && options.tagged.is_empty() && options.inputs.len() == names.len() {
        let paths = options.inputs.drain(..);
        options.tagged = names
            .iter()
            .map(|&name| name.to_owned())
            .zip(paths)
            .collect();
    }

    let plain = options.inputs.first().map(|_| "");
    let given: Vec<&str> = options
        .tagged
        .iter()
        .map(|(tag, _)| &tag[..])
        .chain(plain)
        .collect();
    if given.iter().all(|tag| names.contains(tag)) && names.iter().all(|name| given.contains(name))
    {
        return Ok(());
    }
    let usage = |name: &&str| {
        if name.is_empty() {
            "PATH...".into()
        } else {
            format!("--input {name}=PATH")
        }
    };
    let mut message = format!(
        "give this job's inputs as `{}`",
        names.iter().map(usage).collect::<Vec<_>>().join(" ")
    );
    if !names.contains(&"") {
        message += ", or as one plain path for each in that order";
    }
    Err(message)
}
