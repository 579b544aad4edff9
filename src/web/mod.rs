//! The status page, the report that is a copy of it, and what operators scrape.

mod audience;
mod metrics;
mod page;
mod report;
mod server;
mod site;

pub(crate) use audience::{Audience, Options};
pub(crate) use server::Server;
