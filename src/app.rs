//! A program's jobs, by name.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use clap::{ArgMatches, Args, Command};
use mr_data::Runner;
use mr_data::formats::Survey;
use mr_flow::{Ending, Flow, Pipeline};
use mr_job::Job;
use mr_protocol::Code;
use mr_worker::Catalog;
use serde::{Serialize, de::DeserializeOwned};

use crate::error::{RunError, cannot};

/// How many digits of its hash name an executable.
const HASH_DIGITS: usize = 16;

/// It is set if this library runs within an interpreter, and not as a program of its own.
pub(crate) static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();

/// How to start this library again within its interpreter.
pub struct Interpreter {
    /// The interpreter's path.
    pub path: PathBuf,
    /// The arguments that make it run the command line of `mr`.
    pub arguments: Vec<String>,
    /// The file that holds this library's code.
    pub library: PathBuf,
    /// The shell code that runs a copy of that file at `$program` on a host, with the arguments `"$@"`.
    pub launcher: String,
}

type BuildFn = dyn Fn(&[u8]) -> mr_job::Result<Arc<dyn Runner>> + Send + Sync;

type PlanFn = dyn Fn(&[u8], &Survey) -> mr_job::Result<Vec<u8>> + Send + Sync;

/// A program's jobs. [`run`](Self::run) gives it the whole command line of `mr`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     mr::App::new().job("wc", mr::jobs::WordCount).run()
/// }
/// ```
#[derive(Clone, Default)]
pub struct App {
    pub(crate) jobs: Vec<NamedJob>,
}

#[derive(Clone)]
pub(crate) struct NamedJob {
    pub(crate) name: String,
    pub(crate) about: Option<String>,
    pub(crate) examples: Vec<Example>,
    /// Adds the job's own options to its command.
    pub(crate) augment: fn(Command) -> Command,
    /// Those options as parsed, in postcard.
    pub(crate) encode: fn(&ArgMatches) -> Result<Vec<u8>, RunError>,
    pub(crate) planner: Option<InputPlanner>,
    build: Arc<BuildFn>,
}

/// Fits a job to its input, in the process that starts it.
#[derive(Clone)]
pub(crate) struct InputPlanner {
    /// The names of the job's inputs, if they have any.
    pub(crate) inputs: &'static [&'static str],
    /// Turns the user's options into those that the job is built from, both in postcard.
    pub(crate) plan: Arc<PlanFn>,
}

/// An example for `--help`.
#[derive(Clone)]
pub(crate) struct Example {
    pub(crate) purpose: String,
    pub(crate) arguments: String,
}

impl Example {
    pub(crate) fn new(purpose: &str, arguments: &str) -> Self {
        Self {
            purpose: purpose.into(),
            arguments: arguments.into(),
        }
    }
}

/// A job with its options, and what names it to other processes.
pub(crate) struct BuiltJob {
    pub(crate) runner: Arc<dyn Runner>,
    pub(crate) code: Code,
}

impl App {
    /// A program with no jobs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a job.
    pub fn job(self, name: &str, job: impl Job) -> Self {
        self.runner(name, job)
    }

    /// Adds a job of any number of stages. This is for libraries that offer other ways to write a
    /// job, and build on the crate `mr-data`.
    pub fn runner(self, name: &str, job: impl Runner + 'static) -> Self {
        let job: Arc<dyn Runner> = Arc::new(job);
        self.add_plain(name, move || Ok(job.clone()))
    }

    /// Adds a job that has options of its own. They become part of its command line, with their doc
    /// comments as help, and travel to each worker, which calls `build` on them.
    pub fn job_with<O, J>(
        self,
        name: &str,
        build: impl Fn(O) -> mr_job::Result<J> + Send + Sync + 'static,
    ) -> Self
    where
        O: Args + Serialize + DeserializeOwned,
        J: Job,
    {
        self.add_with_options(name, move |options| Ok(Arc::new(build(options)?)))
    }

    /// Adds a flow. Every process of a run calls `build`, and must get the same flow from it.
    pub fn flow(
        self,
        name: &str,
        build: impl for<'a> Fn(Flow<'a>) -> Ending<'a> + Send + Sync + 'static,
    ) -> Self {
        self.add_plain(name, move || {
            Ok(Arc::new(Pipeline::new(|flow| Ok(build(flow)))?))
        })
    }

    /// Adds a flow that has options of its own, as [`job_with`](Self::job_with) does for a job.
    pub fn flow_with<O: Args + Serialize + DeserializeOwned>(
        self,
        name: &str,
        build: impl for<'a> Fn(Flow<'a>, O) -> mr_job::Result<Ending<'a>> + Send + Sync + 'static,
    ) -> Self {
        self.add_with_options(name, move |options| {
            Ok(Arc::new(Pipeline::new(|flow| build(flow, options))?))
        })
    }

    /// Adds a job that only a program starts. `build` gets its options in postcard.
    #[doc(hidden)]
    pub fn runner_from_bytes(
        self,
        name: &str,
        build: impl Fn(&[u8]) -> mr_job::Result<Arc<dyn Runner>> + Send + Sync + 'static,
    ) -> Self {
        self.add(NamedJob {
            name: name.into(),
            about: None,
            examples: Vec::new(),
            augment: |command| command,
            encode: |_| Ok(Vec::new()),
            planner: None,
            build: Arc::new(build),
        })
    }

    fn add_plain(
        self,
        name: &str,
        build: impl Fn() -> mr_job::Result<Arc<dyn Runner>> + Send + Sync + 'static,
    ) -> Self {
        self.runner_from_bytes(name, move |_| build())
    }

    fn add_with_options<O: Args + Serialize + DeserializeOwned>(
        self,
        name: &str,
        build: impl Fn(O) -> mr_job::Result<Arc<dyn Runner>> + Send + Sync + 'static,
    ) -> Self {
        self.add(NamedJob {
            name: name.into(),
            about: None,
            examples: Vec::new(),
            augment: O::augment_args,
            encode: encode_matches::<O>,
            planner: None,
            build: Arc::new(move |options| build(decode(options)?)),
        })
    }

    /// Adds a job that is built from what `plan` makes of its options and its input. Only the process
    /// that starts the job looks at the input, and its plan travels to each worker.
    #[cfg(feature = "builtin")]
    pub(crate) fn add_planned<O, P>(
        self,
        name: &str,
        inputs: &'static [&'static str],
        plan: fn(O, &Survey) -> mr_job::Result<P>,
        build: fn(P) -> mr_job::Result<Arc<dyn Runner>>,
    ) -> Self
    where
        O: Args + Default + Serialize + DeserializeOwned + 'static,
        P: Serialize + DeserializeOwned + 'static,
    {
        let plan = Arc::new(move |options: &[u8], survey: &Survey| {
            // `App::start` gives no options.
            let options = if options.is_empty() {
                O::default()
            } else {
                decode(options)?
            };
            Ok(postcard::to_stdvec(&plan(options, survey)?)?)
        });
        self.add(NamedJob {
            name: name.into(),
            about: None,
            examples: Vec::new(),
            augment: O::augment_args,
            encode: encode_matches::<O>,
            planner: Some(InputPlanner { inputs, plan }),
            build: Arc::new(move |plan| build(decode(plan)?)),
        })
    }

    /// Describes the job that was added last, for `--help`.
    pub fn about(mut self, text: &str) -> Self {
        if let Some(job) = self.jobs.last_mut() {
            job.about = Some(text.into());
        }
        self
    }

    /// Adds an example to the `--help` of the job that was added last. `arguments` follow its name.
    pub fn example(mut self, purpose: &str, arguments: &str) -> Self {
        if let Some(job) = self.jobs.last_mut() {
            job.examples.push(Example::new(purpose, arguments));
        }
        self
    }

    fn add(mut self, new: NamedJob) -> Self {
        self.jobs.retain(|job| job.name != new.name);
        self.jobs.push(new);
        self
    }

    pub(crate) fn named(&self, name: &str) -> Option<&NamedJob> {
        self.jobs.iter().find(|job| job.name == name)
    }

    /// The job with this name and these options.
    pub(crate) fn build(&self, name: &str, options: &[u8]) -> Result<BuiltJob, String> {
        let Some(job) = self.named(name) else {
            let names: Vec<_> = self.jobs.iter().map(|job| job.name.as_str()).collect();
            return Err(format!(
                "this program has no job {name:?}, only: {}",
                names.join(", ")
            ));
        };
        let runner = (job.build)(options).map_err(|error| format!("{name}: {error:#}"))?;
        let version = match runner.shape().version {
            Some(version) => version,
            None => format!("executable {}", hash_of_this_program()?),
        };
        let code = Code {
            name: name.into(),
            options: options.into(),
            version,
            executable: None,
            python: None,
        };
        Ok(BuiltJob { runner, code })
    }
}

impl Catalog for App {
    fn load(&self, wanted: &Code) -> Result<Arc<dyn Runner>, String> {
        let BuiltJob { runner, code } = self.build(&wanted.name, &wanted.options)?;
        if code.version != wanted.version {
            return Err(format!(
                "the job {:?} is from {}, and this worker's is from {}; run the same program on every machine",
                wanted.name, wanted.version, code.version
            ));
        }
        Ok(runner)
    }
}

fn encode_matches<O: Args + Serialize>(matches: &ArgMatches) -> Result<Vec<u8>, RunError> {
    let options = O::from_arg_matches(matches);
    encode(&options.map_err(|error| RunError::Usage(error.to_string()))?)
}

fn decode<O: DeserializeOwned>(options: &[u8]) -> mr_job::Result<O> {
    match postcard::take_from_bytes(options) {
        Ok((options, [])) => Ok(options),
        _ => mr_job::bail!("its options are not a `{}`", std::any::type_name::<O>()),
    }
}

pub(crate) fn encode(options: &impl Serialize) -> Result<Vec<u8>, RunError> {
    postcard::to_stdvec(options)
        .map_err(|error| RunError::Usage(format!("the job's options cannot be sent: {error}")))
}

/// A path to this program that stays good if its file is replaced.
pub(crate) fn this_program() -> std::io::Result<PathBuf> {
    if let Some(interpreter) = INTERPRETER.get() {
        return Ok(interpreter.library.clone());
    }
    if cfg!(target_os = "linux") {
        return Ok("/proc/self/exe".into());
    }
    std::env::current_exe()
}

pub(crate) fn read_this_program() -> Result<Vec<u8>, RunError> {
    this_program()
        .and_then(std::fs::read)
        .map_err(cannot("read this program's executable"))
}

pub(crate) fn hash_of_file(file: &File) -> std::io::Result<String> {
    let hash = blake3::Hasher::new().update_reader(file)?.finalize();
    Ok(hash.to_hex()[..HASH_DIGITS].to_owned())
}

fn hash_of_this_program() -> Result<String, String> {
    static HASH: OnceLock<Result<String, String>> = OnceLock::new();
    let hash = || hash_of_file(&File::open(this_program()?)?);
    let explain = |error| format!("cannot read this program's executable: {error}");
    HASH.get_or_init(|| hash().map_err(explain)).clone()
}
