//! What one process needs to be part of a job: a runtime, a transport, a worker, and workers in child
//! processes or on other hosts.

mod background;
mod children;
mod hosts;
mod machine;
mod network;
mod runtime;
mod signals;
mod worker;

pub(crate) use background::BackgroundWork;
pub(crate) use children::ChildWorker;
pub(crate) use hosts::{AgentSettings, Hosts, read_list};
pub(crate) use machine::{Allotment, Resources, cores, host_name};
pub(crate) use mr_protocol::blocking;
pub use network::Network;
pub(crate) use network::{
    ClusterOptions, load_or_create_secret, load_secret, own_client, wait_for_secret,
};
pub(crate) use runtime::block_on;
pub(crate) use signals::Signals;
pub(crate) use worker::{run_worker, worker_config};
