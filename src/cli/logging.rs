//! What goes to standard error.

use std::io::Write;

use clap::{ArgAction, Args};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[command(next_help_heading = "Messages", about = None, long_about = None)]
pub(crate) struct Verbosity {
    /// Say more; twice, every task
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 900)]
    pub(super) verbose: u8,
    /// Say nothing but errors
    #[arg(short, long, global = true, conflicts_with = "verbose", display_order = 900)]
    pub(super) quiet: bool,
}

/// A service says one level more than a command. What has the target `mr::user` is for both.
pub(super) fn start(verbosity: &Verbosity, is_service: bool) {
    let levels = [LevelFilter::WARN, LevelFilter::INFO, LevelFilter::DEBUG];
    let level = levels[(usize::from(verbosity.verbose) + usize::from(is_service)).min(2)];
    let targets = match verbosity.quiet {
        true => Targets::new().with_target("mr", LevelFilter::ERROR),
        false => Targets::new().with_target("mr", level).with_target("mr::user", LevelFilter::INFO),
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    // A program that has set up its own logging keeps it.
    let _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
}

pub(super) fn print_error(error: &dyn std::error::Error) {
    let _ = writeln!(std::io::stderr(), "error: {}", printable(&error.to_string()));
}

/// Escapes what a terminal would obey, since messages quote file names and users' data.
pub(crate) fn printable(text: &str) -> String {
    let escape = |c: char| {
        if c.is_control() && !"\n\t".contains(c) { c.escape_debug().collect() } else { c.to_string() }
    };
    text.chars().map(escape).collect()
}
