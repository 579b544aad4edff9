//! What a job's result depends on besides its options: the inherited environment, and files beside the user.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::mentions::{Mentions, is_script};
use crate::options::StreamOptions;

/// Variables that describe a terminal, a login, a scheduler's job or a passing credential. They change
/// from one run to the next without anyone meaning it. A `*` at either end stands for any text.
const SESSION_VARIABLES: &str = "
    _ __* OLDPWD PWD PROMPT_COMMAND PS1 PS2 SHELL SHLVL ZDOTDIR USER_ZDOTDIR TMPDIR TMP
    TERM TERM_PROGRAM* TERMCAP TERMINFO* COLORFGBG COLORTERM CLICOLOR* FORCE_COLOR NO_COLOR
    LSCOLORS LS_COLORS *PAGER MANPATH INFOPATH LC_TERMINAL* TTY *_TTY WINDOWID WINDOWPATH
    ALACRITTY_* GHOSTTY_* GNOME_* ITERM_* KDE_* KITTY_* KONSOLE_* TERMINATOR_* TILIX_* VSCODE_*
    VTE_* WARP_* WEZTERM_* WSL_* WSLENV WT_* INSIDE_EMACS NVIM* VIM* JPY_* BYOBU_* STY TMUX*
    ZELLIJ* ATUIN_* DIRENV_* FNM_* MCFLY_* P9K_* _P9K_* STARSHIP_*
    *_ASKPASS SSH_* MOSH_* SUDO_* MAIL MOTD_SHOWN HUSHLOGIN LOGNAME HOSTNAME KRB5CCNAME
    DISPLAY WAYLAND_DISPLAY XAUTHORITY XMODIFIERS XDG_ACTIVATION_TOKEN XDG_CURRENT_DESKTOP
    XDG_MENU_PREFIX XDG_RUNTIME_DIR XDG_SEAT* XDG_SESSION_* XDG_VTNR DBUS_* DESKTOP_* GDM* GIO_*
    GTK_* QT_* HYPRLAND_* I3SOCK SWAYSOCK XPC_* SECURITYSESSIONID SESSION_MANAGER GPG_AGENT_INFO
    INVOCATION_ID JOURNAL_STREAM MANAGERPID* MEMORY_PRESSURE_* NOTIFY_SOCKET SYSTEMD_*
    SLURM_JOB* PBS_JOBID SBATCH_* SRUN_* PMI_* PMIX_* *_VISIBLE_DEVICES GPU_DEVICE_ORDINAL
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
    MR_CHILD_WORKER MR_SCRIPT_* MR_SECRET* RUST_BACKTRACE RUST_LOG
";
/// Variables that are most often of that kind, but that may be a script's setting. They count if a
/// command or a script has their name.
const AMBIGUOUS_VARIABLES: &str = "
    BROWSER COLUMNS EDITOR HIST* HOST LESS* LINES PROMPT TEMP TERM_* TERMINAL* USER USERNAME
    VISUAL WINDOW *_EXPIRATION *_PID *_SESSION_ID *_SOCK *_WINDOW_ID
    SLURM* PBS_* LSB_* SGE_* JOB_* KUBERNETES_*
    CI CI_* ACTIONS_* GITHUB_* RUNNER_* GITLAB_* BUILD_* BUILDKITE* CIRCLE_* JENKINS_* HUDSON_*
    TRAVIS_* EXECUTOR_NUMBER NODE_NAME
";
/// Variables that list more folders with modules.
const MODULE_PATHS: &[&str] = &["NODE_PATH", "PERL5LIB", "PYTHONPATH", "RUBYLIB"];
/// A larger file is known by its length and its time, so that a job starts without reading it.
const MAX_HASHED_BYTES: u64 = 64 << 20;

/// Each has a name for a person, and the bytes to compare.
pub(crate) fn of(options: &StreamOptions) -> Vec<(String, Vec<u8>)> {
    let here = env::current_dir().unwrap_or_default();
    let given: BTreeMap<_, _> = options.env.iter().cloned().collect();
    let variable = |name: &str| {
        given
            .get(name)
            .map(Into::into)
            .or_else(|| env::var_os(name))
    };
    let mut folders = vec![here.clone()];
    for &name in MODULE_PATHS {
        let list = variable(name);
        folders.extend(
            list.iter()
                .flat_map(env::split_paths)
                .map(|folder| here.join(folder)),
        );
    }
    let mentions = Mentions::find(options.commands(), &folders);

    let mut fingerprints = BTreeMap::new();
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy();
        if matters(&name, &mentions) && !given.contains_key(&*name) {
            let value = if name == "PATH" {
                env::join_paths(searched_folders(&value))
                    .unwrap_or(value)
                    .into_encoded_bytes()
            } else {
                value.into_encoded_bytes()
            };
            fingerprints.insert(format!("the variable {name}"), value);
        }
    }
    let mut files = mentions.files.clone();
    files.extend(mentions.absolute_files());
    files.extend(mentions.programs_in(&searched_folders(&variable("PATH").unwrap_or_default())));
    for path in &files {
        // `mr`'s own messages may be going to it.
        if path.extension().is_some_and(|ending| ending == "log") {
            continue;
        }
        let kind = if is_script(path) { "script" } else { "file" };
        let name = path.strip_prefix(&here).unwrap_or(path).display();
        fingerprints.insert(
            format!("the {kind} {name}"),
            digest(path).unwrap_or_default(),
        );
    }
    fingerprints.into_iter().collect()
}

fn matters(variable: &str, mentions: &Mentions) -> bool {
    !is_among(variable, SESSION_VARIABLES)
        && (!is_among(variable, AMBIGUOUS_VARIABLES) || mentions.has_word(variable))
}

fn is_among(name: &str, patterns: &str) -> bool {
    patterns.split_whitespace().any(|pattern| {
        if let Some(start) = pattern.strip_suffix('*') {
            name.starts_with(start)
        } else if let Some(end) = pattern.strip_prefix('*') {
            name.ends_with(end)
        } else {
            name == pattern
        }
    })
}

/// The folders that a `PATH` really searches. A nested shell repeats some, and tools add links that
/// are new in each terminal.
fn searched_folders(path: &OsStr) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = Vec::new();
    for folder in env::split_paths(path) {
        if let Ok(folder) = folder.canonicalize()
            && !folders.contains(&folder)
        {
            folders.push(folder);
        }
    }
    folders
}

fn digest(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.len() > MAX_HASHED_BYTES {
        return Ok(format!(
            "{} {} {}",
            metadata.len(),
            metadata.mtime(),
            metadata.mtime_nsec()
        )
        .into());
    }
    Ok(blake3::Hasher::new()
        .update_reader(file)?
        .finalize()
        .as_bytes()
        .to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_and_the_modules_that_it_leads_to_are_named() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("map.py", "from pkg.sub import helper"),
            ("pkg/__init__.py", ""),
            ("pkg/sub/helper.py", "import deep; open('table.csv')"),
            ("pkg/sub/deep.py", ""),
            ("pkg/unused.py", ""),
            ("table.csv", ""),
            ("unused.csv", ""),
        ] {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let prefix = format!("{}/", folder.path().display());
        let options = StreamOptions {
            mapper: Some(format!("python3 {prefix}map.py").as_str().into()),
            ..StreamOptions::default()
        };
        let names = of(&options).into_iter().map(|(name, _)| name);
        let names: Vec<_> = names
            .filter(|name| name.contains(&prefix))
            .map(|name| name.replace(&prefix, ""))
            .collect();
        assert_eq!(
            names,
            [
                "the file table.csv",
                "the script map.py",
                "the script pkg/__init__.py",
                "the script pkg/sub/deep.py",
                "the script pkg/sub/helper.py"
            ]
        );
    }

    #[test]
    fn only_the_variables_of_a_session_are_passed_over() {
        let mentions = Mentions::find(["echo $TERM $WINDOW"].into_iter(), &[]);
        for name in [
            "TERM",
            "SSH_AUTH_SOCK",
            "XDG_SESSION_ID",
            "SLURM_JOB_ID",
            "CI_JOB_ID",
            "_",
        ] {
            assert!(!matters(name, &mentions), "{name}");
        }
        for name in ["X", "LANG", "LC_ALL", "TZ", "PATH", "TERMS", "WINDOW"] {
            assert!(matters(name, &mentions), "{name}");
        }
    }
}
