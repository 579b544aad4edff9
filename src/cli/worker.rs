//! `mr worker`.

use std::path::PathBuf;
use std::time::Duration;

use mr_protocol::Guest;
use mr_worker::{Config, Worker};

use super::signals::Signals;
use crate::node::{self, Access, Child, Order, Resources};
use crate::run::Stop;
use crate::{App, RunError};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    access: Access,
    /// The HOST or HOST:PORT at which other workers reach this one [default: the address that reaches the coordinator]
    #[arg(long, value_name = "ADDR")]
    advertise: Option<String>,
    /// Where to serve map outputs [default: all addresses, at the port of --advertise or a free one]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// How long to wait for the coordinator of a one-job run to come back
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, default_value = "30s")]
    grace: Duration,
    /// What a program that a worker has started is for
    #[arg(long, hide = true, value_parser = |json: &str| serde_json::from_str::<Guest>(json))]
    pub(super) guest: Option<Guest>,
    /// Whether a child worker that loses its parent leaves its map outputs for a successor
    #[arg(long, hide = true)]
    resumable: bool,
    #[command(flatten)]
    resources: Resources,
}

pub(super) async fn main(app: App, args: Args) -> Result<(), RunError> {
    let (dir, (slots, memory)) = (args.resources.dir(), args.resources.share(1)?);
    let (secret, mut orders) = match node::is_child() {
        true => node::orders().map(|(secret, orders)| (secret, Some(orders)))?,
        false => (node::load_secret(true).await?, None),
    };
    let mut signals = Signals::catch(true)?;
    let cluster = args.access.cluster(&secret);
    // A hosted program is reached by the same host name, at a port of its own.
    let any_port = |flag: &str, address: &Option<String>| {
        address
            .as_ref()
            .map(|address| format!("--{flag}={}:0", mr_worker::host_of(address)))
    };
    let arguments = [
        any_port("advertise", &args.advertise),
        any_port("listen", &args.listen),
    ]
    .into_iter()
    .flatten()
    .collect();
    let hosted = Child {
        program: PathBuf::new(),
        access: args.access,
        secret,
        dir: dir.clone(),
        slots,
        memory,
        guest: None,
        arguments,
    };
    let config = node::worker_config(app, cluster.clone(), &dir, (slots, memory), Some(hosted));
    let worker = Worker::new(Config {
        listen: args.listen,
        advertise: args.advertise,
        grace: args.grace,
        guest: args.guest,
        ..config
    })?;

    let mut is_orphan = false;
    let obey = async {
        let mut is_draining = false;
        loop {
            let order = tokio::select! {
                stop = signals.next() => match stop {
                    // Ctrl-C reaches the parent too, which ends the job first and its children then.
                    Stop::Cancel if node::is_child() => continue,
                    Stop::Suspend if !is_draining => Order::Drain,
                    _ => Order::Quit,
                },
                order = async { orders.as_mut()?.recv().await }, if orders.is_some() => {
                    is_orphan = order.is_none();
                    order.unwrap_or(Order::Quit)
                }
            };
            if order == Order::Quit {
                return;
            }
            tracing::info!("draining: finishing what running jobs need from this worker");
            is_draining = true;
            worker.drain();
        }
    };
    let ended = tokio::select! {
        ended = worker.run() => ended,
        () = obey => Ok(()),
    };
    cluster.transport.shutdown().await;
    if is_orphan && args.resumable {
        worker.abandon();
    }
    Ok(ended?)
}
