//! A run as a program sets it up.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use mr_data::formats::{Compression, OutputFormat, Quotes};
use mr_flow::{Ending, Flow};
use mr_job::Job;
use mr_transport::Transport;
use mr_view::Allowed;

use super::options::Options;
use super::shaping::Requested;
use super::started::{FinishedRun, Interrupted, Started};
use super::summary::Summary;
use crate::app::{self, App};
use crate::error::RunError;
use crate::node::{self, Network};

/// One run of a job, from a program. Each method is the option of `mr run` that has its name.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("in.txt"), "to be or not to be")?;
///
/// let run = mr::Run::new(mr::jobs::WordCount).input(folder.path().join("in.txt"));
/// let summary = run.output(folder.path().join("out")).run()?;
///
/// assert_eq!(summary.counter("mr.records_out"), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "a run does nothing until it is run"]
pub struct Run {
    pub(super) app: App,
    name: String,
    job_options: Result<Vec<u8>, String>,
    pub(crate) options: Options,
    /// Whether the job is a value, which nothing outside this process can build or recognise.
    is_bare: bool,
}

macro_rules! setters {
    ($($(#[$doc:meta])* fn $name:ident($options:ident $(, $argument:ident: $type:ty)*) $set:block)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self $(, $argument: $type)*) -> Self {
            let $options = &mut self.options;
            $set
            self
        }
    )*};
}

impl App {
    /// Sets up a run of the job with this name, from this program.
    pub fn start(&self, name: &str) -> Run {
        Run::of(self.clone(), name, Ok(Vec::new()))
    }

    /// Likewise, for a job that was added with [`job_with`](Self::job_with).
    pub fn start_with(&self, name: &str, options: &impl serde::Serialize) -> Run {
        Run::of(
            self.clone(),
            name,
            app::encode(options).map_err(|error| error.to_string()),
        )
    }
}

impl Run {
    /// A run of this very value, in this process. Other processes can only build a job from its name
    /// and options, so for workers, a cluster or a journal use [`App::start`].
    pub fn new<J: Job>(job: J) -> Self {
        let name = std::any::type_name::<J>();
        Self {
            is_bare: true,
            ..App::new().job(name, job).start(name)
        }
    }

    /// A run of a flow in this process. For workers, a cluster or a journal, use [`App::flow`] and [`App::start`].
    pub fn flow(build: impl for<'a> Fn(Flow<'a>) -> Ending<'a> + Send + Sync + 'static) -> Self {
        Self {
            is_bare: true,
            ..App::new().flow("flow", build).start("flow")
        }
    }

    pub(crate) fn of(app: App, name: &str, job_options: Result<Vec<u8>, String>) -> Self {
        Self {
            app,
            name: name.into(),
            job_options,
            options: Options::default(),
            is_bare: false,
        }
    }

    setters! {
        /// Adds a file, folder, pattern or `s3://` URL to the input.
        fn input(o, path: impl Into<PathBuf>) { o.inputs.push(path.into()) }
        /// Adds an input whose files have this [tag](crate::FileInfo::tag).
        fn tagged_input(o, tag: &str, path: impl Into<PathBuf>) { o.tagged.push((tag.into(), path.into())) }
        /// Sets the output folder.
        fn output(o, path: impl Into<PathBuf>) { o.output = Some(path.into()) }
        /// Adds side data, which [`Job::setup`] finds under its last name.
        fn file(o, path: impl Into<PathBuf>) { o.files.push(path.into()) }
        /// Names the encoding of files that have no byte-order mark.
        fn encoding(o, name: &str) { o.reading.encoding = Some(name.into()) }
        /// Sets the byte between a table's fields.
        fn delimiter(o, byte: u8) { o.reading.delimiter = Some(byte) }
        /// Says how a table's fields are quoted.
        fn quotes(o, style: Quotes) { o.reading.quotes = Some(style) }
        /// Sets the decimal mark of a table's numbers.
        fn decimal(o, mark: u8) { o.reading.decimal = Some(mark) }
        /// Accepts rows with fewer or more fields than their table has.
        fn ragged(o) { o.reading.ragged = true }
        /// Passes over this many lines at the start of each file.
        fn skip_lines(o, lines: u64) { o.reading.skip_lines = lines }
        /// Allows this many bad records.
        fn skip_bad(o, records: u64) { o.reading.skip_bad = records }
        /// Sets the bytes of input for each map task.
        fn split_size(o, bytes: usize) { o.split_size = Some(bytes) }
        /// Sets the lines of input for each map task.
        fn split_lines(o, lines: u64) { o.split_lines = Some(lines) }
        /// Gives each file a map task of its own.
        fn whole_files(o) { o.whole_files = true }
        /// Sets the number of reducers.
        fn reducers(o, count: u32) { o.reducers = Some(count) }
        /// Replaces an earlier job's output.
        fn overwrite(o) { o.overwrite = true }
        /// Writes the output as a table in this format.
        fn format(o, format: OutputFormat) { o.writing.format = Some(format) }
        /// Names that table's columns, and gives them types if wanted, as in `day:date,total`.
        fn output_columns(o, list: &str) { o.writing.output_columns = Some(list.into()) }
        /// Adds a level of folders that are named by the values of this column.
        fn partition_by(o, column: &str) { o.writing.partition_by.push(column.into()) }
        /// Compresses the output.
        fn compress(o, format: Compression) { o.compress = Some(format) }
        /// Runs in this many child processes. See [`App::work_if_asked`].
        fn workers(o, count: usize) { o.workers = Some(count) }
        /// Runs on these hosts, through `ssh`: names with commas between them, or a file of names.
        /// See [`App::work_if_asked`].
        fn hosts(o, names: &str) { o.hosts.push(names.into()) }
        /// Coordinates the job at this address, for workers that are started elsewhere.
        fn listen(o, address: &str) { o.listen = Some(address.into()) }
        /// Runs on the cluster at these addresses, with commas between them. See [`App::work_if_asked`].
        fn coordinator(o, addresses: &str) { o.coordinator = addresses.split(',').map(String::from).collect() }
        /// Sets how processes talk to each other.
        fn transport(o, network: Network) { o.transport = network }
        /// Keeps a journal, so that the same run resumes one that was stopped, was killed or failed.
        fn state(o, path: impl Into<PathBuf>) { o.state = Some(path.into()) }
        /// Discards the unfinished job in the journal, with its finished tasks.
        fn start_over(o) { o.start_over = true }
        /// Keeps the finished tasks in the journal though the job's code has changed.
        fn keep_finished(o) { o.keep_finished = true }
        /// Sets the tries for each task.
        fn max_attempts(o, count: u32) { o.max_attempts = Some(count) }
        /// Starts no second attempt beside a slow one.
        fn no_backups(o) { o.no_backups = true }
        /// Fails an attempt that makes no progress for this long.
        fn task_timeout(o, time: Duration) { o.task_timeout = Some(time) }
        /// Sets how many tasks each worker runs at once.
        fn slots(o, count: usize) { o.resources.slots = Some(count) }
        /// Sets the bytes of memory for each process.
        fn memory(o, bytes: usize) { o.resources.memory = Some(bytes) }
        /// Sets where scratch files go.
        fn dir(o, path: impl Into<PathBuf>) { o.resources.dir = Some(path.into()) }
    }

    /// Like [`listen`](Self::listen), over a transport of your own. Its workers come from [`App::worker`].
    pub fn listen_with(mut self, transport: Arc<dyn Transport>, address: &str) -> Self {
        self.options.transport_of_caller = Some(transport);
        self.listen(address)
    }

    /// Like [`coordinator`](Self::coordinator), over a transport of your own. This program is not
    /// sent to the workers, so they must come from an [`App::worker`] of the same program.
    pub fn coordinator_with(mut self, transport: Arc<dyn Transport>, addresses: &str) -> Self {
        self.options.transport_of_caller = Some(transport);
        self.coordinator(addresses)
    }

    /// Runs the job and waits for it.
    pub fn run(self) -> Result<Summary, RunError> {
        Ok(self.run_to_end()?.summary)
    }

    pub(super) fn run_to_end(self) -> Result<FinishedRun, RunError> {
        self.spawn(Allowed::default())?.wait()
    }

    /// Plans and submits the job, unless `interrupted` ends first.
    pub(crate) async fn launch(self, interrupted: Interrupted<'_>) -> Result<Started, RunError> {
        let mut options = self.options;
        options.check()?;
        options.hosts = node::read_list(&options.hosts)?;
        if self.is_bare
            && (!options.is_local() || options.workers.is_some() || options.state.is_some())
        {
            let advice =
                "for workers, a cluster or a journal, add the job to an `App` and call `start`";
            return Err(RunError::Usage(format!(
                "`Run::new` and `Run::flow` run in this process only; {advice}"
            )));
        }
        let job_options = self.job_options.map_err(RunError::Usage)?;
        options.writing.is_joined = options.is_to_stdout();
        let job = Requested::new(&self.app, self.name, job_options, &mut options)?;
        Started::launch(self.app, job, options, interrupted).await
    }
}
