//! Finds the interpreter for a Python job, and builds the environment that it asks for.

use std::env;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use mr_protocol::Python;
use tokio::process::Command;

/// The environment variable that names the interpreter which a worker tries first.
const CHOICE: &str = "MR_PYTHON";
/// Prints an interpreter's version, and then its own path, which a shim on `PATH` hides.
const DESCRIBE: &str = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)";
/// The file that marks an environment as complete.
const READY: &str = "mr-ready";
const HIDDEN: &str = "****";
const LOCK_PAUSE: Duration = Duration::from_millis(100);
/// How many of its last lines explain why an installer failed.
const SHOWN_LINES: usize = 12;

/// The interpreter that runs a job's functions on this machine, or why there is none.
pub(crate) async fn find_python(
    python: &Python,
    is_users_machine: bool,
) -> Result<PathBuf, String> {
    let interpreter = if is_users_machine {
        python.interpreter.clone().into()
    } else {
        find_version(python).await?
    };
    if python.requirements.is_empty() {
        return Ok(interpreter);
    }
    let built = environment(&interpreter, python).await;
    built.map_err(|error| {
        let requirements = python.requirements.join(", ");
        hide_credentials(&format!(
            "cannot install the job's requirements ({requirements}): {error}"
        ))
    })
}

/// Compiled functions run only on the version of Python that compiled them.
///
/// On a host, `python/mr/_command.py` tries the same names from a shell, since this code can be
/// loaded there only by a Python. Any version will do for that.
async fn find_version(python: &Python) -> Result<PathBuf, String> {
    let wanted = &python.version;
    let usual = [
        python.interpreter.clone(),
        format!("python{wanted}").into(),
        "python3".into(),
    ];
    let mut others = Vec::new();
    for candidate in env::var_os(CHOICE).into_iter().chain(usual) {
        let described = run(Command::new(candidate).args(["-I", "-c", DESCRIBE])).await;
        let Ok(description) = described else { continue };
        match description.trim_end().split_once(' ') {
            Some((version, path)) if version == wanted => return Ok(path.into()),
            Some((version, path)) => others.push(format!("{version} at {path}")),
            None => {}
        }
    }
    others.dedup();
    let found = if others.is_empty() {
        "no Python".into()
    } else {
        format!("only {}", others.join(" and "))
    };
    Err(format!(
        "the job needs Python {wanted}, and this worker finds {found}; put python{wanted} on its \
         PATH, or name that in {CHOICE}"
    ))
}

/// The interpreter of an environment with the job's requirements, which is built if it is new.
async fn environment(base: &Path, python: &Python) -> io::Result<PathBuf> {
    let mut requirements = python.requirements.clone();
    requirements.sort();
    let identity = format!("{base:?} {requirements:?}");
    let hash = xxhash_rust::xxh3::xxh3_64(identity.as_bytes());
    let cache = cache_folder()?;
    let folder = cache.join(format!("{}-{hash:016x}", python.version));
    let interpreter = folder.join("bin/python");
    if folder.join(READY).exists() {
        return Ok(interpreter);
    }

    fs::create_dir_all(&cache)?;
    let _lock = lock(&folder.with_added_extension("lock")).await?;
    if folder.join(READY).exists() {
        return Ok(interpreter);
    }
    let shown = hide_credentials(&requirements.join(", "));
    tracing::info!("installing {shown} in {}", folder.display());
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let mut install;
    if run(Command::new("uv").arg("--version")).await.is_ok() {
        run(Command::new("uv")
            .args(["venv", "--no-project", "--python"])
            .arg(base)
            .arg(&folder))
        .await?;
        install = Command::new("uv");
        install
            .args(["pip", "install", "--python"])
            .arg(&interpreter);
    } else {
        run(Command::new(base).args(["-I", "-m", "venv"]).arg(&folder)).await?;
        install = Command::new(&interpreter);
        install.args([
            "-I",
            "-m",
            "pip",
            "install",
            "--no-input",
            "--disable-pip-version-check",
        ]);
    }
    run(install.arg("--").args(&requirements)).await?;
    fs::write(folder.join(READY), shown)?;
    Ok(interpreter)
}

/// Replaces the user, the password and the query of each URL in a text, since any may be a token.
fn hide_credentials(text: &str) -> String {
    let mut shown = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        let (mut url, after) =
            after.split_at(after.find(char::is_whitespace).unwrap_or(after.len()));
        shown += before;
        shown += "://";
        let authority = url.split('/').next().unwrap_or(url);
        if let Some(at) = authority.rfind('@') {
            shown += HIDDEN;
            url = &url[at..];
        }
        match url.split_once('?') {
            Some((address, _)) => shown += &format!("{address}?{HIDDEN}"),
            None => shown += url,
        }
        rest = after;
    }
    shown + rest
}

fn cache_folder() -> io::Result<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty());
    let cache = match (named, env::home_dir()) {
        (Some(folder), _) => folder.into(),
        (None, Some(home)) => home.join(".cache"),
        (None, None) => return Err(io::Error::other("set XDG_CACHE_HOME to a folder for them")),
    };
    Ok(cache.join("mr/python"))
}

/// Waits until no other worker or job builds the same environment.
async fn lock(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// Gives what a command prints, or fails with its last complaints.
async fn run(command: &mut Command) -> io::Result<String> {
    let output = command
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let complaints = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = complaints.lines().collect();
    let last_lines = &lines[lines.len().saturating_sub(SHOWN_LINES)..];
    let program = command.as_std().get_program().display();
    Err(io::Error::other(format!(
        "{program} ended with {}:\n{}",
        output.status,
        last_lines.join("\n")
    )))
}
