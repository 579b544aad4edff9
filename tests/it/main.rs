//! The integration tests, in one binary. Those that need outside programs are ignored by default.

mod books;
mod command_line;
mod examples;
mod harness;
mod inputs;
mod library;
mod reference;
mod tables;
