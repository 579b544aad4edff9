//! Fits a user's options to the job that they are for.

use std::collections::BTreeMap;

use mr_data::formats::{Needs, ReadError, Survey};
use mr_data::{InputSource, Shape};
use mr_store::InputList;

use super::options::Options;
use super::splits::input_set;
use crate::app::{App, BuiltJob, InputPlanner};
use crate::error::RunError;

/// The job that a user asks for.
pub(super) enum Requested {
    Built(BuiltJob),
    /// It can be built only once its input is listed, and has been saved if it is a pipe.
    Unplanned {
        app: App,
        name: String,
        job_options: Vec<u8>,
        planner: InputPlanner,
    },
}

impl Requested {
    /// Does all that needs no input, so that a mistake is reported before a pipe is read.
    pub(super) fn new(
        app: &App,
        name: String,
        job_options: Vec<u8>,
        options: &mut Options,
    ) -> Result<Self, RunError> {
        let Some(planner) = app.named(&name).and_then(|job| job.planner.clone()) else {
            return build_and_fit(app, &name, &job_options, options).map(Self::Built);
        };
        let source = |&tag: &&str| InputSource {
            tag: Some(tag.into()),
            needs: Needs::default(),
        };
        let sources: Vec<_> = planner.inputs.iter().map(source).collect();
        if !sources.is_empty() {
            name_inputs(options, &sources).map_err(RunError::Usage)?;
        }
        options.writing.check().map_err(RunError::Usage)?;
        Ok(Self::Unplanned {
            app: app.clone(),
            name,
            job_options,
            planner,
        })
    }

    /// `tags` has the tag of each path that `inputs` were listed from. It blocks.
    pub(super) fn build(
        self,
        options: &mut Options,
        inputs: &InputList,
        tags: &[String],
    ) -> Result<BuiltJob, RunError> {
        match self {
            Self::Built(job) => Ok(job),
            Self::Unplanned {
                app,
                name,
                job_options,
                planner,
            } => {
                let planned = (planner.plan)(&job_options, &survey(options, inputs, tags));
                let plan = planned.map_err(|error| match error.downcast::<ReadError>() {
                    Ok(unread) => unread.into(),
                    Err(error) => RunError::Usage(format!("{name}: {error:#}")),
                })?;
                build_and_fit(&app, &name, &plan, options)
            }
        }
    }
}

fn survey(options: &Options, inputs: &InputList, tags: &[String]) -> Survey {
    let mut files_by_tag = BTreeMap::<String, Vec<usize>>::new();
    for (index, file) in inputs.iter().enumerate() {
        let tag = tags[file.argument].clone();
        files_by_tag.entry(tag).or_default().push(index);
    }
    Survey {
        inputs: input_set(inputs, options.reading.clone(), Needs::default()),
        files_by_tag,
        writing: options.writing.clone(),
    }
}

fn build_and_fit(
    app: &App,
    name: &str,
    job_options: &[u8],
    options: &mut Options,
) -> Result<BuiltJob, RunError> {
    let job = app.build(name, job_options).map_err(RunError::Usage)?;
    fit(options, &job.runner.shape())?;
    options.writing.check().map_err(RunError::Usage)?;
    Ok(job)
}

/// Gives each input the name that the job knows it by, and takes the job's word for how to write
/// wherever the user has said nothing.
fn fit(options: &mut Options, shape: &Shape) -> Result<(), RunError> {
    name_inputs(options, &shape.sources).map_err(RunError::Usage)?;
    let writing = &mut options.writing;
    writing.format = writing.format.or(shape.writing.format);
    writing
        .own_extension
        .clone_from(&shape.writing.own_extension);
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
    match given
        .iter()
        .find(|tag| !tag.is_empty() && !names.contains(tag))
    {
        Some(unknown) => Err(format!("no input is named {unknown:?}; {message}")),
        None => Err(message),
    }
}
