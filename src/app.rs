//! A program's jobs, by name.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use clap::{ArgMatches, Args, Command};
use mr_data::Runner;
use mr_job::Job;
use mr_protocol::{Cluster, Code};
use mr_transport::Transport;
use serde::{Serialize, de::DeserializeOwned};

use crate::error::cannot;
use crate::node::{self, Resources};
use crate::{Run, RunError, jobs};

type Build = dyn Fn(&[u8]) -> mr_job::Result<Arc<dyn Runner>> + Send + Sync;

/// A program's jobs. [`run`](Self::run) gives it the whole command line of `mr`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     mr::App::new().job("wc", mr::jobs::WordCount).run()
/// }
/// ```
#[derive(Clone, Default)]
pub struct App {
    pub(crate) jobs: Vec<Entry>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) about: Option<String>,
    /// What each example does, and its arguments.
    pub(crate) examples: Vec<(String, String)>,
    /// Adds the job's own options to its command.
    pub(crate) augment: fn(Command) -> Command,
    /// Those options as parsed, in postcard.
    pub(crate) encode: fn(&ArgMatches) -> Result<Vec<u8>, RunError>,
    build: Arc<Build>,
}

impl App {
    /// A program with no jobs.
    pub fn new() -> Self {
        Self::default()
    }

    /// A program with the jobs of `mr` itself.
    pub fn with_builtin_jobs() -> Self {
        let app = jobs::builtin();
        #[cfg(feature = "hadoop")]
        let app = crate::cli::hadoop::add_job(app);
        app
    }

    /// Adds a job.
    pub fn job(self, name: &str, job: impl Job) -> Self {
        let job: Arc<dyn Runner> = Arc::new(job);
        self.add(Entry {
            name: name.into(),
            about: None,
            examples: Vec::new(),
            augment: |command| command,
            encode: |_| Ok(Vec::new()),
            build: Arc::new(move |_| Ok(job.clone())),
        })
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
        self.add(Entry {
            name: name.into(),
            about: None,
            examples: Vec::new(),
            augment: O::augment_args,
            encode: |matches| {
                encode(
                    &O::from_arg_matches(matches)
                        .map_err(|error| RunError::Usage(error.to_string()))?,
                )
            },
            build: Arc::new(move |options| match postcard::take_from_bytes(options) {
                Ok((options, [])) => Ok(Arc::new(build(options)?)),
                _ => mr_job::bail!("its options are not a `{}`", std::any::type_name::<O>()),
            }),
        })
    }

    /// Describes the job that was added last, for `--help`.
    pub fn about(mut self, text: &str) -> Self {
        self.jobs
            .last_mut()
            .into_iter()
            .for_each(|job| job.about = Some(text.into()));
        self
    }

    /// Adds an example to the `--help` of the job that was added last. `arguments` follow its name.
    pub fn example(mut self, purpose: &str, arguments: &str) -> Self {
        self.jobs
            .last_mut()
            .into_iter()
            .for_each(|job| job.examples.push((purpose.into(), arguments.into())));
        self
    }

    fn add(mut self, entry: Entry) -> Self {
        self.jobs.retain(|job| job.name != entry.name);
        self.jobs.push(entry);
        self
    }

    /// Does what the process's arguments say, and gives its exit code: 0 for success, 2 for wrong
    /// usage, 1 otherwise.
    pub fn run(self) -> ExitCode {
        crate::cli::main(self, std::env::args_os().collect())
    }

    /// Sets up a run of the job with this name, from this program.
    pub fn start(&self, name: &str) -> Run {
        Run::of(self.clone(), name, Ok(Vec::new()))
    }

    /// Likewise, for a job that was added with [`job_with`](Self::job_with).
    pub fn start_with(&self, name: &str, options: &impl Serialize) -> Run {
        Run::of(
            self.clone(),
            name,
            encode(options).map_err(|error| error.to_string()),
        )
    }

    /// If this process was started as a worker for one of these jobs, works and then exits.
    ///
    /// A [`Run`] with child workers or on a cluster starts this same program as its workers. So a
    /// program that has such runs calls this first, on an app with all of its jobs.
    pub fn work_if_asked(&self) {
        if node::is_child() {
            std::process::exit(
                crate::cli::exit_code(self.clone(), std::env::args_os().collect()).into(),
            );
        }
    }

    /// Works for the coordinator at an address of your own transport, as `mr worker` does, and returns
    /// when that is done. Other workers fetch from this one at `listen`. See [`Run::listen_with`].
    pub fn work(
        &self,
        transport: Arc<dyn Transport>,
        coordinator: &str,
        listen: &str,
    ) -> Result<(), RunError> {
        let (cluster, resources) = (
            Cluster {
                transport,
                addresses: vec![coordinator.into()],
            },
            Resources::default(),
        );
        let config = node::worker_config(
            self.clone(),
            cluster,
            &resources.dir(),
            resources.share(1)?,
            None,
        );
        let config = mr_worker::Config {
            listen: Some(listen.into()),
            ..config
        };
        node::block_on(async { Ok(mr_worker::Worker::new(config)?.run().await?) })
    }

    /// The job with these options, and its version.
    pub(crate) fn build(
        &self,
        name: &str,
        options: &[u8],
    ) -> Result<(Arc<dyn Runner>, String), String> {
        let Some(entry) = self.jobs.iter().find(|job| job.name == name) else {
            let names: Vec<_> = self.jobs.iter().map(|job| job.name.as_str()).collect();
            return Err(format!(
                "this program has no job {name:?}, only: {}",
                names.join(", ")
            ));
        };
        let runner = (entry.build)(options).map_err(|error| format!("{name}: {error:#}"))?;
        let version = runner.shape().version.map_or_else(
            || program_hash().map(|hash| format!("executable {hash}")),
            Ok,
        )?;
        Ok((runner, version))
    }

    /// The job that a coordinator names, if this program has the same.
    pub(crate) fn load(&self, code: &Code) -> Result<Arc<dyn Runner>, String> {
        match self.build(&code.name, &code.options)? {
            (runner, version) if version == code.version => Ok(runner),
            (_, version) => Err(format!(
                "the job {:?} is from {}, and this worker's is from {version}; run the same program on every machine",
                code.name, code.version
            )),
        }
    }
}

fn encode(options: &impl Serialize) -> Result<Vec<u8>, RunError> {
    postcard::to_stdvec(options)
        .map_err(|error| RunError::Usage(format!("the job's options cannot be sent: {error}")))
}

/// This program's executable.
pub(crate) fn program() -> Result<Vec<u8>, RunError> {
    node::this_program()
        .and_then(std::fs::read)
        .map_err(cannot("read this program's executable"))
}

fn program_hash() -> Result<&'static str, String> {
    static HASH: OnceLock<Result<String, String>> = OnceLock::new();
    let hash = || {
        let file = node::this_program().and_then(std::fs::File::open)?;
        Ok::<_, std::io::Error>(
            blake3::Hasher::new()
                .update_reader(file)?
                .finalize()
                .to_hex()[..16]
                .to_owned(),
        )
    };
    HASH.get_or_init(|| {
        hash().map_err(|error| format!("cannot read this program's executable: {error}"))
    })
    .as_deref()
    .map_err(String::clone)
}
