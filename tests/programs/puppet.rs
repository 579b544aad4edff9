//! A word count that the fault tests steer.
//!
//! Each task notes its start and end in `calls`, in the folder that `--strings` names, and waits
//! there while a file `hold-map`, `hold-map-3` or the like exists. `$PUPPET` gives one worker a vice.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use mr::{Context, Emit, Feed, Groups, Input, Job, Output, Result, Values};
use serde::{Deserialize, Serialize};

#[derive(mr::clap::Args, Serialize, Deserialize)]
struct Puppet {
    #[arg(long)]
    strings: PathBuf,
    /// Emit each word under a random key, so that no two attempts agree.
    #[arg(long)]
    fickle: bool,
}

impl Puppet {
    fn perform(
        &self,
        phase: &str,
        context: &Context,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let task = format!("{phase}-{}", context.task().index);
        let note = |event: &str| {
            let line = format!("{event} {task} {}\n", std::process::id());
            File::options()
                .create(true)
                .append(true)
                .open(self.strings.join("calls"))?
                .write_all(line.as_bytes())
        };
        note("start")?;
        let vice = std::env::var("PUPPET").unwrap_or_default();
        match (vice.as_str(), phase) {
            ("fails", _) => mr::bail!("this worker fails everything"),
            ("dies", _) if task == "map-1" => std::process::exit(1),
            ("hangs", _) if File::create_new(self.strings.join("hung")).is_ok() => {
                sleep(Duration::MAX)
            }
            ("crashes", _) => match fastrand::u8(..3) {
                0 => std::process::exit(1),
                1 => sleep(Duration::from_millis(fastrand::u64(..10_000))),
                _ => {}
            },
            ("takes-a-second", _) => sleep(Duration::from_secs(1)),
            ("plods", "map") => sleep(Duration::from_millis(fastrand::u64(2000..5000))),
            _ => {}
        }
        let holds = [phase, &task, &std::process::id().to_string()]
            .map(|name| self.strings.join(format!("hold-{name}")));
        while holds.iter().any(|hold| hold.exists()) {
            context.check()?;
            sleep(Duration::from_millis(5));
        }
        work()?;
        Ok(note("end")?)
    }
}

impl Job for Puppet {
    type Key = str;
    type Value = String;

    fn feed(&self) -> Feed {
        Feed::Files
    }

    fn version(&self) -> Option<&str> {
        Some("1")
    }

    fn setup(&self, _: &std::path::Path) -> Result<Option<Self>> {
        if std::env::var("PUPPET").is_ok_and(|vice| vice == "sets-up-slowly") {
            sleep(Duration::from_secs(3));
        }
        Ok(None)
    }

    fn map(&self, file: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let mut words = Vec::new();
        self.perform("map", out.context(), || {
            words.extend(mr::words(file.text()?));
            Ok(())
        })?;
        for word in words {
            out.emit(
                if self.fickle {
                    fastrand::u64(..).to_string()
                } else {
                    word.to_string()
                },
                word.to_string(),
            );
        }
        Ok(())
    }

    fn reduce(&self, word: &str, mut copies: Values<'_, Self>, out: &mut Output) -> Result<()> {
        match self.fickle {
            true => copies.try_for_each(|word| out.row(word)),
            false => out.row_with(b' ', (word, copies.count())),
        }
    }

    fn reduce_task(&self, groups: &mut Groups<'_, Self>, out: &mut Output) -> Result<()> {
        self.perform("reduce", &out.context().clone(), || {
            groups.for_each(|word, copies| self.reduce(word, copies, out))
        })
    }
}

fn main() -> std::process::ExitCode {
    let is_worker = std::env::args().any(|argument| argument == "worker" || argument == "execute");
    let vice = std::env::var("PUPPET").unwrap_or_default();
    assert!(!is_worker || vice != "never-starts");
    let build = move |puppet: Puppet| {
        assert_ne!(vice, "panics");
        if is_worker && vice == "aborts" {
            std::process::abort();
        }
        Ok(puppet)
    };
    mr::App::new().job_with("puppet", build).run()
}
