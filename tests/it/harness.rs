//! Real processes in a temporary folder.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::TempDir;

pub const MR: &str = env!("CARGO_BIN_EXE_mr");
pub const TRANSPORTS: [&str; 2] = ["tcp", "quic"];

/// Only a failing test waits this long.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Waits until `probe` gives something.
#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < LONGEST_WAIT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// An example's executable, which `cargo test` has built.
pub fn example(name: &str) -> PathBuf {
    let path = Path::new(MR).with_file_name("examples").join(name);
    assert!(
        path.exists(),
        "{} is missing; run `cargo build --examples`",
        path.display()
    );
    path
}

/// The Python that has the packages which the tests with outside programs need.
pub fn python() -> OsString {
    std::env::var_os("MR_PYTHON").unwrap_or("python3".into())
}

/// A working folder with a secret, a scratch folder and logs of its own.
pub struct Sandbox {
    root: TempDir,
    started: AtomicUsize,
}

impl Sandbox {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for name in ["work", "scratch", "logs"] {
            fs::create_dir(root.path().join(name)).unwrap();
        }
        Self {
            root,
            started: AtomicUsize::new(0),
        }
    }

    /// A path in the working folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn scratch(&self) -> PathBuf {
        self.root.path().join("scratch")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// `program` with the words of `arguments`, in the working folder.
    pub fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(arguments.split_whitespace())
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
            .env("MR_SECRET_FILE", self.root.path().join("secret"))
            .env("TMPDIR", self.scratch());
        command.env("RUST_BACKTRACE", "0");
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        let log = self
            .root
            .path()
            .join("logs")
            .join(self.started.fetch_add(1, Relaxed).to_string());
        let [stdout, stderr] =
            ["out", "err"].map(|stream| File::create(log.with_extension(stream)).unwrap());
        Process {
            child: command.stdout(stdout).stderr(stderr).spawn().unwrap(),
            log,
            shown: format!("{command:?}"),
        }
    }

    /// Starts `mr` with the words of `arguments`.
    pub fn mr(&self, arguments: &str) -> Process {
        self.spawn(&mut self.command(MR, arguments))
    }

    /// Runs a job that must succeed, and gives its output.
    #[track_caller]
    pub fn job(&self, arguments: &str) -> String {
        self.mr(&format!("run {arguments} -o out --overwrite"))
            .succeeds();
        self.output("out")
    }

    /// Runs a job that must fail with exit code 1 and say each of `words`, leaving nothing behind.
    #[track_caller]
    pub fn job_fails(&self, arguments: &str, words: &[&str]) {
        self.mr(&format!("run {arguments} -o failed"))
            .fails(1, words);
        assert!(!self.path("failed").exists());
        self.assert_tidy();
    }

    /// The files of a complete output, joined in name order.
    #[track_caller]
    pub fn output_bytes(&self, folder: &str) -> Vec<u8> {
        assert!(
            self.path(folder).join("_SUCCESS").exists(),
            "{folder} is not complete"
        );
        let files = names(&self.path(folder))
            .into_iter()
            .filter(|name| !name.starts_with('_'));
        files
            .flat_map(|name| fs::read(self.path(folder).join(name)).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn output(&self, folder: &str) -> String {
        String::from_utf8(self.output_bytes(folder)).unwrap()
    }

    /// No scratch file and no staged output is left.
    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_eq!(names(&self.scratch()), [""; 0]);
        assert_eq!(
            names(&self.path(""))
                .into_iter()
                .find(|name| name.starts_with('.')),
            None
        );
    }
}

/// The names in a folder, in order.
pub fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

pub fn sorted(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines.into_iter().flat_map(|line| [line, "\n"]).collect()
}

/// A process that is killed when dropped. A failing test prints its log.
pub struct Process {
    pub child: Child,
    log: PathBuf,
    shown: String,
}

impl Process {
    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.log.with_extension(stream)).unwrap_or_default())
            .into_owned()
    }

    pub fn stdout(&self) -> String {
        self.read("out")
    }

    pub fn stderr(&self) -> String {
        self.read("err")
    }

    /// Waits for a whole line of standard error that holds `text`, and gives what follows that.
    #[track_caller]
    pub fn says(&self, text: &str) -> String {
        until(text, || {
            let said = self.stderr();
            let (_, after) = said.split_once(text)?;
            let (rest_of_line, _) = after.split_once('\n')?;
            Some(rest_of_line.to_owned())
        })
    }

    /// Where a coordinator listens.
    #[track_caller]
    pub fn address(&self) -> String {
        self.says("listening on ")
    }

    pub fn signal(&self, signal: Signal) {
        let pid = Pid::from_child(&self.child);
        kill_process(pid, signal).unwrap();
        if signal == Signal::STOP {
            waitid(
                WaitId::Pid(pid),
                WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
            )
            .unwrap();
        }
    }

    /// Its exit code, or nothing if a signal ended it.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        until("a process to exit", || self.child.try_wait().unwrap()).code()
    }

    #[track_caller]
    pub fn succeeds(&mut self) -> &mut Self {
        assert_eq!(self.wait(), Some(0));
        self
    }

    #[track_caller]
    pub fn fails(&mut self, code: i32, words: &[&str]) {
        assert_eq!(self.wait(), Some(code));
        for word in words {
            assert!(self.stderr().contains(word), "it does not say {word:?}");
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.shown, self.stderr());
        }
    }
}
