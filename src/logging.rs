//! Log lines on standard error: a command's messages, a service's log, or JSON.

use std::fmt::Debug;
use std::sync::OnceLock;
use std::time::SystemTime;

use clap::{ArgAction, Args, ValueEnum};
use console::style;
use mr_view::{terminal, text};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

/// The target of the lines that are for the user of a command and of a service alike.
pub(crate) const USER_TARGET: &str = "mr::user";

static CHOSEN: OnceLock<Verbosity> = OnceLock::new();

#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[command(next_help_heading = "Messages", about = None, long_about = None)]
pub(crate) struct Verbosity {
    /// Say more; twice, every task
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 900)]
    pub(crate) verbose: u8,
    /// Say nothing but errors
    #[arg(
        short,
        long,
        global = true,
        conflicts_with = "verbose",
        display_order = 900
    )]
    pub(crate) quiet: bool,
    /// How to write messages; json is one object a line
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        value_enum,
        default_value_t,
        display_order = 900
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

impl Verbosity {
    /// Whether standard error may hold more than log lines.
    pub(crate) fn is_for_people(&self) -> bool {
        !self.quiet && self.log_format == LogFormat::Text
    }
}

/// Who reads a process's log.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audience {
    /// Someone who waits for a command to end.
    Person,
    /// A service says one level more, and puts the time on each line.
    ServiceLog,
}

/// What makes a child process, which shares this one's standard error, write there alike.
pub(crate) fn for_children() -> Verbosity {
    Verbosity {
        verbose: 0,
        ..CHOSEN.get().cloned().unwrap_or_default()
    }
}

pub(crate) fn start(verbosity: &Verbosity, audience: Audience) {
    let level = match verbosity
        .verbose
        .saturating_add(u8::from(audience == Audience::ServiceLog))
    {
        0 => Level::WARN,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let targets = if verbosity.quiet {
        Targets::new().with_target("mr", Level::ERROR)
    } else {
        Targets::new()
            .with_target("mr", level)
            .with_target(USER_TARGET, Level::INFO)
    };
    let lines = match (
        CHOSEN.get_or_init(|| verbosity.clone()).log_format,
        audience,
    ) {
        (LogFormat::Json, _) => Lines::Json,
        (LogFormat::Text, Audience::ServiceLog) => Lines::Service,
        (LogFormat::Text, Audience::Person) => Lines::Command,
    };
    // A program that has set up its own logging keeps it.
    let _ = tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .try_init();
}

/// The last word goes to standard error even where a program has its own logging.
pub(crate) fn print_error(error: &dyn std::error::Error) {
    let fields = LogFields(Map::from_iter([(
        "message".into(),
        error.to_string().into(),
    )]));
    let lines = if is_json() {
        Lines::Json
    } else {
        Lines::Command
    };
    lines.write(Level::ERROR, fields);
}

/// Passes on a line that a worker or a job's code has printed on a host.
pub(crate) fn print_from_host(host: &str, line: &str) {
    if !is_json() {
        return terminal::say(&text::printable(&format!("{host}: {line}")));
    }
    let mut fields: Map<String, Value> = serde_json::from_str(line).unwrap_or_default();
    let is_log_line = fields.contains_key("level");
    if !is_log_line {
        fields = Map::from_iter([("message".into(), line.into())]);
    }
    fields.insert("host".into(), host.into());
    if is_log_line {
        terminal::say(&text::json(&fields));
    } else {
        Lines::Json.write(Level::INFO, LogFields(fields));
    }
}

fn is_json() -> bool {
    let chosen = CHOSEN.get();
    chosen.is_some_and(|chosen| chosen.log_format == LogFormat::Json)
}

pub(crate) fn print_summary(summary: &mr_view::Summary, verbosity: &Verbosity) {
    if verbosity.is_for_people() {
        terminal::say(&summary.to_text());
    } else if !verbosity.quiet
        && let Value::Object(fields) = summary.to_json()
    {
        Lines::Json.write(Level::INFO, LogFields(fields));
    }
}

enum Lines {
    Command,
    Service,
    Json,
}

impl Lines {
    fn write(&self, level: Level, LogFields(mut fields): LogFields) {
        let time = humantime::format_rfc3339_millis(SystemTime::now());
        terminal::say(&match (self, level) {
            (Self::Json, _) => {
                fields.insert("time".into(), time.to_string().into());
                fields.insert("level".into(), level.as_str().to_lowercase().into());
                text::json(&fields)
            }
            (Self::Service, _) => format!("{time} {level:>5} {}", sentence(fields)),
            (_, Level::ERROR) => {
                format!(
                    "{} {}",
                    style("error:").for_stderr().red().bold(),
                    sentence(fields)
                )
            }
            (_, Level::WARN) => {
                format!(
                    "{} {}",
                    style("warning:").for_stderr().yellow().bold(),
                    sentence(fields)
                )
            }
            _ => sentence(fields),
        });
    }
}

/// The message, and then the other fields as `name=value`.
fn sentence(mut fields: Map<String, Value>) -> String {
    let plain = |value: Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let message = fields.remove("message").map(plain);
    let rest = fields
        .into_iter()
        .map(|(name, value)| format!("{name}={}", plain(value)));
    text::paragraph(
        &message
            .into_iter()
            .chain(rest)
            .collect::<Vec<_>>()
            .join(" "),
    )
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = LogFields(Map::new());
        event.record(&mut fields);
        self.write(*event.metadata().level(), fields);
    }
}

struct LogFields(Map<String, Value>);

impl Visit for LogFields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }
}
