//! `mr worker`.

use std::future::pending;
use std::time::Duration;

use mr_worker::Config;

use crate::app::App;
use crate::error::RunError;
use crate::node::{self, ClusterOptions, Resources};

#[derive(clap::Args)]
pub(super) struct WorkerArgs {
    #[command(flatten)]
    access: ClusterOptions,
    /// The HOST or HOST:PORT at which other workers reach this one [default: the address that reaches the coordinator]
    #[arg(long, value_name = "ADDR")]
    advertise: Option<String>,
    /// Where to serve the outputs of tasks [default: all addresses, at the port of --advertise or a free one]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// How long to wait for the coordinator of a one-job run to come back
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, default_value = "30s")]
    grace: Duration,
    #[command(flatten)]
    resources: Resources,
}

pub(super) async fn main(app: App, args: WorkerArgs) -> Result<(), RunError> {
    let allotment = args.resources.allot(1)?;
    let cluster = args.access.cluster(&node::wait_for_secret().await?)?;
    let config = Config {
        listen: args.listen,
        advertise: args.advertise,
        grace: args.grace,
        ..node::worker_config(app, cluster, args.resources.dir(), allotment)
    };
    node::run_worker(config, true, pending()).await
}
