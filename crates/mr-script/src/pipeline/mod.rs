//! Noticing that an early stage of a pipeline has failed. A shell reports only the last one's status.
//!
//! `pipefail` would not do: some shells lack it, and it fails `… | head` and `grep nothing | cut`. So
//! each stage is wrapped in a subshell that logs its status. The wrapper holds the stage's pipes open
//! until it has logged, so the log's order tells whether a stage's reader had already ended.

mod syntax;

use std::path::Path;

use syntax::PipelineStage;

/// Programs for which the status 1 is an answer, not a failure.
const TESTERS: &[&str] = &["[", "cmp", "diff", "expr", "look", "read", "rg", "test"];
/// The status of `xargs` when a command that it ran did not give 0.
const XARGS_STATUS: i32 = 123;

/// The pipelines of a command.
pub(crate) struct Pipelines<'a> {
    command: &'a str,
    /// The stages of one pipeline are adjacent and in order.
    stages: Vec<PipelineStage>,
}

/// A stage that failed while the next one was still reading.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct FailedStage<'a> {
    pub(crate) text: &'a str,
    /// Its status as the shell gives it, which for a signal is 128 more than the signal's number.
    pub(crate) status: i32,
}

impl<'a> Pipelines<'a> {
    /// A command that is not in POSIX's syntax is left as it is.
    pub(crate) fn find(command: &'a str) -> Self {
        Self {
            command,
            stages: syntax::stages(command).unwrap_or_default(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stages.is_empty()
    }

    /// The command, changed so that each stage appends its index and its status to `log`.
    pub(crate) fn with_logging(&self, log: &Path) -> String {
        if self.is_empty() {
            return self.command.to_owned();
        }
        let mut insertions = Vec::new();
        for (index, stage) in self.stages.iter().enumerate() {
            let trap = format!("trap '_mr_log {index} $?' EXIT");
            let opening = if self.text(stage).contains("$?") {
                // `trap` resets the status that the stage is about to read.
                format!(" ( _mr_status=$?; {trap}; ( (exit $_mr_status) && :; ")
            } else {
                format!(" ( {trap}; ( ")
            };
            insertions.push((stage.range.start, opening));
            insertions.push((stage.range.end, " ) )".to_owned()));
        }
        insertions.sort_by_key(|(at, _)| *at);

        let log = log.to_string_lossy();
        let log = shlex::try_quote(&log).expect("a path holds no zero byte");
        // A failure that cannot be logged must not pass for a success.
        let mut text = format!(r#"_mr_log() {{ echo "$1 $2" >> {log} || kill -s KILL $$; }}; "#);
        let mut copied = 0;
        for (at, insertion) in insertions {
            text += &self.command[copied..at];
            text += &insertion;
            copied = at;
        }
        text + &self.command[copied..]
    }

    /// The first failure in the log. `was_silent` tells whether standard error stayed empty.
    pub(crate) fn first_failure(&self, log: &str, was_silent: bool) -> Option<FailedStage<'a>> {
        // A pipeline in a loop runs many times, so ends are counted.
        let mut ends = vec![0u64; self.stages.len()];
        for (index, status) in log.lines().filter_map(parse_log_line) {
            let stage = self.stages.get(index)?;
            ends[index] += 1;
            // The shell itself sees the last stage's status. What a stage does once its reader has
            // ended cannot change the output, and is most often a complaint about the broken pipe.
            if status == 0 || stage.is_last || ends[index + 1] >= ends[index] {
                continue;
            }
            let text = self.text(stage);
            if !is_answer(text, status, was_silent) {
                return Some(FailedStage { text, status });
            }
        }
        None
    }

    fn text(&self, stage: &PipelineStage) -> &'a str {
        &self.command[stage.range.clone()]
    }
}

fn parse_log_line(line: &str) -> Option<(usize, i32)> {
    let (index, status) = line.split_once(' ')?;
    Some((index.parse().ok()?, status.parse().ok()?))
}

/// Whether a stage's status only means "no", as when `grep` finds nothing.
fn is_answer(stage: &str, status: i32, was_silent: bool) -> bool {
    let is_tester = |word: &str| is_grep(word) || TESTERS.contains(&file_name(word));
    let mut words = stage.split_whitespace().filter(|word| !word.contains('='));
    if status == 1 && words.next().is_some_and(is_tester) {
        return true;
    }
    // A tester within a loop, or behind `xargs` or `env`, may or may not be what gave the status.
    // A crash nearly always says something.
    let mut words = stage.split([' ', '\t', '\n', ';', '(', '&', '|']);
    was_silent && matches!(status, 1 | XARGS_STATUS) && words.any(is_tester)
}

/// Whether a program is `grep` or one of its relatives, such as `zgrep`.
pub(crate) fn is_grep(program: &str) -> bool {
    program.ends_with("grep") || file_name(program) == "rg"
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    /// The stage that failed. It checks that the logging changes neither the output nor the status.
    fn failure(command: &str) -> Option<&str> {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("it's a log");
        let run = |text: &str| {
            let mut shell = Command::new("/bin/sh");
            shell
                .args(["-c", text])
                .stdin(Stdio::null())
                .output()
                .unwrap()
        };
        let pipelines = Pipelines::find(command);
        let plain = run(command);
        let logged = run(&pipelines.with_logging(&log));
        assert_eq!(
            (plain.stdout, plain.status),
            (logged.stdout, logged.status),
            "{command}"
        );
        let log = std::fs::read_to_string(log).expect(command);
        let failed = pipelines.first_failure(&log, logged.stderr.is_empty());
        failed.map(|stage| stage.text)
    }

    #[test]
    fn a_failure_is_found_in_any_construct() {
        for command in [
            "false|cat",
            "echo a | false | cat | cat",
            "false |\n # a | b\n cat # c | d",
            "true && false | cat || true",
            "false | grep a || [ $? = 1 ]",
            "{ false | cat; } 2>&1 | cat",
            "(false | cat) >| /dev/null",
            "echo \"$(false | cat) | \" '|' \\| ${x:-a|b} $((1|2)) `echo '|'`",
            "f() { false | cat; }; f",
            "for a in 1 done; do echo $a | cat; done; if true; then false | cat; fi",
            "case a in (b) ;; a|c) false | cat;; esac",
            "cat <<-'END' | cat\n\ta | ) '\n\tEND\nfalse | cat",
            "set -e; ! false | cat",
        ] {
            assert_eq!(failure(command), Some("false"), "{command}");
        }
        for stage in [
            "exit 3",
            "exec sh -c 'kill -9 $$'",
            "grep a /no/such/file",
            "{ test a; ls /no/such; }",
        ] {
            assert_eq!(failure(&format!("{stage} | cat")), Some(stage));
        }
    }

    #[test]
    fn a_closed_pipe_and_an_answer_are_no_failures() {
        for command in [
            "yes | head -n 1",
            "yes | cat | cat | head -n 1",
            "{ trap '' PIPE; yes; } | head -n 1",
            "for a in 1 2 3; do yes | head -n 1; done",
            "echo a | LC_ALL=C grep b | cut -f1; echo warning >&2",
            "echo /dev/null | xargs grep b | cat",
            "echo a | while read -r a; do [ $a = b ] && echo; done | cat",
            "{ false || true; } | cat",
            "false; echo $? | cat",
            "echo a | false",
        ] {
            assert_eq!(failure(command), None, "{command}");
        }
    }

    #[test]
    fn other_syntax_is_left_alone() {
        for command in [
            "[[ a =~ a|b ]]",
            "a |& b",
            "cat <(a | b)",
            "a | 'b",
            "a | ",
            "((1|2))",
        ] {
            assert!(Pipelines::find(command).is_empty(), "{command}");
        }
    }
}
