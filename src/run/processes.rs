//! What a run starts in and beside this process: a coordinator, and workers here or on hosts.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use mr_coordinator::{Coordinator, State};
use mr_protocol::{Client, Cluster};
use mr_transport::{Listener, Secret, Transport};
use mr_worker::Worker;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::leftovers;
use super::options::Options;
use crate::app::App;
use crate::error::RunError;
use crate::logging::{self, USER_TARGET};
use crate::node::{self, AgentSettings, Allotment, ChildWorker, ClusterOptions, Hosts};

/// The address of the worker within this process.
const OWN_WORKER: &str = "local";
const ANY_PORT: &str = "[::]:0";
const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";
const NO_WORKERS: &str = "waiting for workers";

pub(super) struct Processes {
    /// How this process reaches the job's coordinator.
    pub(super) client: Client,
    /// What to say if the job has no worker for long. Hosts tell of their own delays, so with them
    /// there is nothing to say.
    pub(super) no_workers_warning: Option<String>,
    /// Where the coordinator listens for other processes, if it is here.
    pub(super) address: Option<String>,
    /// What each worker on this machine gets, if there are any.
    allotment: Option<Allotment>,
    /// The listeners of the coordinator, if it is here and has not started yet.
    listeners: Vec<Listener>,
    network: Option<OwnNetwork>,
    members: JoinSet<Result<(), RunError>>,
    dismissal: CancellationToken,
    /// Fires before the dismissal if no later run can use what the workers hold.
    discard: CancellationToken,
}

/// How other processes reach a coordinator that is here.
struct OwnNetwork {
    transport: Arc<dyn Transport>,
    secret: Secret,
    access: ClusterOptions,
}

impl Processes {
    /// Binds the ports, or finds the cluster. It starts nothing.
    pub(super) async fn open(options: &Options) -> Result<Self, RunError> {
        let (own_listener, client) = node::own_client().await?;
        let mut processes = Self {
            client,
            no_workers_warning: Some(NO_WORKERS.into()),
            address: None,
            allotment: None,
            listeners: Vec::new(),
            network: None,
            members: JoinSet::new(),
            dismissal: CancellationToken::new(),
            discard: CancellationToken::new(),
        };
        if options.has_local_workers() {
            processes.allotment = Some(options.resources.allot(options.workers.unwrap_or(1))?);
        }
        if options.is_on_cluster() {
            processes.find_cluster(options).await?;
            return Ok(processes);
        }

        processes.listeners.push(own_listener);
        match (&options.listen, &options.transport_of_caller) {
            (address, _) if !options.hosts.is_empty() => {
                let address = address.as_deref().unwrap_or(ANY_PORT);
                processes.listen(address, Secret::random(), options).await?;
                processes.no_workers_warning = None;
            }
            (Some(address), Some(transport)) => {
                let listener = transport.listen(address).await?;
                processes.address = Some(listener.address().into());
                processes.listeners.push(listener);
            }
            (Some(address), None) => {
                let secret = node::load_or_create_secret()?;
                let bound = processes.listen(address, secret, options).await?;
                tracing::info!(target: USER_TARGET, "listening on {bound}");
                let program = std::env::args().next().unwrap_or("mr".into());
                let address = bound.replace("0.0.0.0", "HOST").replace("[::]", "HOST");
                processes.no_workers_warning =
                    Some(how_to_add_a_worker(&program, &address, options));
            }
            (None, _) if options.workers.is_some() => {
                processes
                    .listen(ANY_LOOPBACK_PORT, Secret::random(), options)
                    .await?;
            }
            (None, _) => {}
        }
        Ok(processes)
    }

    async fn find_cluster(&mut self, options: &Options) -> Result<(), RunError> {
        let addresses = options.coordinator.clone();
        let transport = match &options.transport_of_caller {
            Some(transport) => transport.clone(),
            None => {
                self.no_workers_warning =
                    Some(how_to_add_a_worker("mr", &addresses.join(","), options));
                options.transport.transport(&node::load_secret()?)?
            }
        };
        self.client = Client(Cluster {
            transport,
            addresses,
        });
        Ok(self.client.check_leader().await?)
    }

    /// Lets other processes reach the coordinator, and returns the address that was bound.
    async fn listen(
        &mut self,
        address: &str,
        secret: Secret,
        options: &Options,
    ) -> Result<String, RunError> {
        let transport = options.transport.transport(&secret)?;
        let listener = transport.listen(address).await?;
        let bound = listener.address().to_owned();
        let from_here = match bound.parse::<SocketAddr>() {
            Ok(bound) if bound.ip().is_unspecified() => {
                SocketAddr::from((Ipv4Addr::LOCALHOST, bound.port())).to_string()
            }
            _ => bound.clone(),
        };
        let access = ClusterOptions {
            coordinator: vec![from_here],
            transport: options.transport,
        };
        self.network = Some(OwnNetwork {
            transport,
            secret,
            access,
        });
        self.listeners.push(listener);
        self.address = Some(bound.clone());
        Ok(bound)
    }

    /// Starts the coordinator and the workers. Those on this machine make their scratch folders in `dir`.
    pub(super) fn start(
        &mut self,
        app: App,
        options: &Options,
        dir: PathBuf,
        state: Option<State>,
    ) -> Result<(), RunError> {
        let is_resumable = state.is_some();
        match (self.allotment, options.workers, &self.network) {
            (None, ..) => {}
            (Some(allotment), Some(count), Some(network)) => {
                let child = ChildWorker {
                    access: network.access.clone(),
                    secret: network.secret.expose().into(),
                    dir: dir.into(),
                    allotment,
                    listen: options.is_local().then(|| ANY_LOOPBACK_PORT.into()),
                    verbosity: logging::for_children(),
                    is_resumable,
                };
                for _ in 0..count {
                    self.members
                        .spawn(child.clone().supervise(self.dismissal.clone()).boxed());
                }
            }
            (Some(allotment), ..) => {
                let worker = Worker::new(mr_worker::Config {
                    listen: Some(OWN_WORKER.into()),
                    write_behind: is_resumable,
                    ..node::worker_config(app, self.client.0.clone(), dir, allotment)
                })?;
                let working = self
                    .dismissal
                    .clone()
                    .run_until_cancelled_owned(worker.run());
                self.members
                    .spawn(async { Ok(working.await.unwrap_or(Ok(()))?) }.boxed());
            }
        }
        if let Some(hosts) = self.hosts(options) {
            self.members.spawn(hosts.run().boxed());
        }
        if !options.is_on_cluster() {
            let listeners = std::mem::take(&mut self.listeners);
            let leading = Coordinator { listeners, state }.run_one(self.dismissal.clone());
            self.members.spawn(async { Ok(leading.await?) }.boxed());
        }
        Ok(())
    }

    fn hosts(&self, options: &Options) -> Option<Hosts> {
        if options.hosts.is_empty() {
            return None;
        }
        let network = self.network.as_ref().expect("a run with hosts listens");
        let bound = self.address.as_ref().expect("so it has an address");
        Some(Hosts {
            names: options.hosts.clone(),
            settings: AgentSettings {
                access: network.access.clone(),
                secret: network.secret.expose().into(),
                resources: options.resources.clone(),
                verbosity: logging::for_children(),
                worker_port: options.listen.as_deref().and_then(port_after),
                kept_folder: options.state.as_deref().map(leftovers::folder_on_hosts),
            },
            listener: bound.parse().expect("QUIC and TCP bind an IP address"),
            are_needed: !options.has_local_workers(),
            dismissal: self.dismissal.clone(),
            discard: self.discard.clone(),
        })
    }

    /// Waits for `work`, unless something that was started here fails first.
    pub(super) async fn supervise<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, RunError> {
        let failure = async {
            while let Some(ended) = self.members.join_next().await {
                match ended {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) => return error,
                    Err(panic) => std::panic::resume_unwind(panic.into_panic()),
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            done = work => Ok(done),
            error = failure => Err(error),
        }
    }

    /// Tells the hosts that no later run can use the outputs that they hold.
    pub(super) fn discard_outputs(&self) {
        self.discard.cancel();
    }

    /// Lets all that was started here leave and tidy up.
    pub(super) async fn dismiss(mut self) {
        self.dismissal.cancel();
        while self.members.join_next().await.is_some() {}
        self.client.0.transport.shutdown().await;
        if let Some(network) = &self.network {
            network.transport.shutdown().await;
        }
    }
}

/// The port that follows that of `address`, unless that leaves the choice to the system.
fn port_after(address: &str) -> Option<u16> {
    let port: NonZeroU16 = address.rsplit(':').next()?.parse().ok()?;
    port.get().checked_add(1)
}

fn how_to_add_a_worker(program: &str, address: &str, options: &Options) -> String {
    let transport = options.transport.name();
    let command = format!("{program} worker --coordinator {address} --transport {transport}");
    format!("{NO_WORKERS}; start one with `{command}`")
}
