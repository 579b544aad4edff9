//! What a run starts in and beside this process: a coordinator, and a worker or child workers.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use mr_coordinator::{Coordinator, State};
use mr_protocol::{Client, Cluster};
use mr_transport::{Listener, MemoryTransport, Secret, Transport};
use mr_worker::Worker;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::options::Options;
use crate::app::App;
use crate::error::RunError;
use crate::logging::{self, USER_TARGET};
use crate::node::{self, Access, Allotment, ChildWorker};

/// The addresses of the coordinator and the worker within this process.
const OWN_COORDINATOR: &str = "coordinator";
const OWN_WORKER: &str = "local";
const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";

pub(super) struct Processes {
    /// How this process reaches the job's coordinator.
    pub(super) client: Client,
    /// How to add a worker, as the end of a sentence.
    pub(super) hint: String,
    /// What each worker on this machine gets, if there are any.
    allotment: Option<Allotment>,
    /// The listeners of the coordinator, if it is here and has not started yet.
    listeners: Vec<Listener>,
    network: Option<OwnNetwork>,
    members: JoinSet<Result<(), RunError>>,
    dismissal: CancellationToken,
}

/// How other processes reach a coordinator that is here.
struct OwnNetwork {
    transport: Arc<dyn Transport>,
    secret: Secret,
    access: Access,
}

impl Processes {
    /// Binds the ports, or finds the cluster. It starts nothing. `own_transport` takes the place of
    /// the one that the options name.
    pub(super) async fn open(
        options: &Options,
        own_transport: Option<Arc<dyn Transport>>,
    ) -> Result<Self, RunError> {
        let memory = Arc::new(MemoryTransport::new());
        let mut processes = Self {
            client: Client(Cluster {
                transport: memory.clone(),
                addresses: vec![OWN_COORDINATOR.into()],
            }),
            hint: String::new(),
            allotment: None,
            listeners: Vec::new(),
            network: None,
            members: JoinSet::new(),
            dismissal: CancellationToken::new(),
        };
        if options.has_local_workers() {
            processes.allotment = Some(options.resources.allot(options.workers.unwrap_or(1))?);
        }
        if options.is_on_cluster() {
            let access = Access {
                coordinator: options.coordinator.clone(),
                transport: options.transport,
            };
            processes.client = Client(access.cluster(&node::load_secret()?));
            processes.client.check_leader().await?;
            processes.hint = hint("mr", &options.coordinator.join(","), options);
            return Ok(processes);
        }

        processes
            .listeners
            .push(memory.listen(OWN_COORDINATOR).await?);
        match (&options.listen, own_transport) {
            (Some(address), Some(transport)) => {
                processes.listeners.push(transport.listen(address).await?)
            }
            (Some(address), None) => {
                let secret = Secret::load_or_create(&Secret::default_path()?)?;
                let bound = processes.listen(address, secret, options).await?;
                tracing::info!(target: USER_TARGET, "listening on {bound}");
                let program = std::env::args().next().unwrap_or("mr".into());
                let address = bound.replace("0.0.0.0", "HOST").replace("[::]", "HOST");
                processes.hint = hint(&program, &address, options);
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

    /// Lets other processes reach the coordinator, and returns the address that was bound.
    async fn listen(
        &mut self,
        address: &str,
        secret: Secret,
        options: &Options,
    ) -> Result<String, RunError> {
        let transport = options.transport.transport(&secret);
        let listener = transport.listen(address).await?;
        let bound = listener.address().to_owned();
        let from_here = match bound.parse::<SocketAddr>() {
            Ok(bound) if bound.ip().is_unspecified() => {
                SocketAddr::from((Ipv4Addr::LOCALHOST, bound.port())).to_string()
            }
            _ => bound.clone(),
        };
        let access = Access {
            coordinator: vec![from_here],
            transport: options.transport,
        };
        self.network = Some(OwnNetwork {
            transport,
            secret,
            access,
        });
        self.listeners.push(listener);
        Ok(bound)
    }

    /// Starts all that runs on this machine. Workers make their scratch folders in `dir`.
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
                        .spawn(child.clone().supervise(self.dismissal.clone()));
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
                    .spawn(async { Ok(working.await.unwrap_or(Ok(()))?) });
            }
        }
        if !options.is_on_cluster() {
            let listeners = std::mem::take(&mut self.listeners);
            let leading = Coordinator { listeners, state }.run_one(self.dismissal.clone());
            self.members.spawn(async { Ok(leading.await?) });
        }
        Ok(())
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

fn hint(program: &str, address: &str, options: &Options) -> String {
    let transport = options.transport.name();
    format!("; start one with `{program} worker --coordinator {address} --transport {transport}`")
}
