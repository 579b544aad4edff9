//! What a run starts in and beside this process: a coordinator, and a worker or child workers.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use mr_coordinator::{Coordinator, State};
use mr_protocol::{Client, Cluster};
use mr_transport::{Listener, MemoryTransport, Secret, Transport};
use mr_worker::Worker;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Options;
use crate::error::cannot;
use crate::node::{self, Access, Child};
use crate::{App, RunError};

pub(super) struct Crew {
    /// How this process reaches the job's coordinator.
    cluster: Cluster,
    /// How other processes do, if it is here.
    network: Option<(Arc<dyn Transport>, Secret, Access)>,
    listeners: Vec<Listener>,
    coordinates: bool,
    hint: String,
    members: JoinSet<Result<(), RunError>>,
    worker: Option<Arc<Worker>>,
    dismissal: CancellationToken,
}

impl Crew {
    /// Binds the ports, or finds the cluster. It starts nothing.
    pub(super) async fn open(
        options: &Options,
        own: Option<Arc<dyn Transport>>,
    ) -> Result<Self, RunError> {
        let memory = Arc::new(MemoryTransport::new());
        let mut crew = Self {
            cluster: Cluster {
                transport: memory.clone(),
                addresses: vec!["coordinator".into()],
            },
            network: None,
            listeners: Vec::new(),
            coordinates: options.coordinator.is_empty(),
            hint: String::new(),
            members: JoinSet::new(),
            worker: None,
            dismissal: CancellationToken::new(),
        };
        if options.has_local_workers() {
            options.resources.share(options.workers.unwrap_or(1))?;
        }
        if !crew.coordinates {
            let access = Access {
                coordinator: options.coordinator.clone(),
                transport: options.transport,
            };
            crew.cluster = access.cluster(&node::load_secret(false).await?);
            crew.cluster
                .find_leader_within(Duration::from_secs(10))
                .await?;
            crew.hint = hint(&options.coordinator.join(","), options);
            return Ok(crew);
        }
        crew.listeners.push(memory.listen("coordinator").await?);
        if let (Some(transport), Some(address)) = (own, &options.listen) {
            crew.listeners.push(transport.listen(address).await?);
            return Ok(crew);
        }
        let (secret, address) = match (&options.listen, options.workers) {
            (Some(address), _) => (
                Secret::load_or_create(&Secret::default_path()?)?,
                address.as_str(),
            ),
            (None, Some(_)) => (Secret::random(), "127.0.0.1:0"),
            (None, None) => return Ok(crew),
        };
        let transport = options.transport.transport(&secret);
        let listener = transport.listen(address).await?;
        let mut from_here = listener.address().to_owned();
        if options.listen.is_some() {
            tracing::info!(target: "mr::user", "listening on {from_here}");
            crew.hint = hint(
                &from_here.replace("0.0.0.0", "HOST").replace("[::]", "HOST"),
                options,
            );
        }
        if let Ok(bound) = from_here.parse::<SocketAddr>()
            && bound.ip().is_unspecified()
        {
            from_here = SocketAddr::from((Ipv4Addr::LOCALHOST, bound.port())).to_string();
        }
        crew.network = Some((
            transport,
            secret,
            Access {
                coordinator: vec![from_here],
                transport: options.transport,
            },
        ));
        crew.listeners.push(listener);
        Ok(crew)
    }

    pub(super) fn start(
        &mut self,
        app: App,
        options: &Options,
        state: Option<State>,
    ) -> Result<Client, RunError> {
        let is_resumable = state.is_some();
        if options.has_local_workers() {
            // Beside the journal, no other job's worker takes a resumable job's map outputs for litter.
            let beside_state = options
                .state
                .clone()
                .filter(|state| options.resources.dir.is_none() && state.is_dir());
            let dir = beside_state.unwrap_or_else(|| options.resources.dir());
            let (slots, memory) = options.resources.share(options.workers.unwrap_or(1))?;
            match (options.workers, &self.network) {
                (Some(count), Some((_, secret, access))) => {
                    let flags = [
                        (options.is_local(), "--listen=127.0.0.1:0"),
                        (is_resumable, "--resumable"),
                    ];
                    let arguments = flags
                        .iter()
                        .filter(|(is_set, _)| *is_set)
                        .map(|(_, flag)| flag.to_string())
                        .collect();
                    let program = node::this_program().map_err(cannot("find this program"))?;
                    let child = Child {
                        program,
                        access: access.clone(),
                        secret: secret.clone(),
                        dir,
                        slots,
                        memory,
                        guest: None,
                        arguments,
                    };
                    for _ in 0..count {
                        self.members.spawn(
                            child
                                .clone()
                                .supervise(CancellationToken::new(), self.dismissal.clone()),
                        );
                    }
                }
                _ => {
                    let config =
                        node::worker_config(app, self.cluster.clone(), &dir, (slots, memory), None);
                    let config = mr_worker::Config {
                        listen: Some("local".into()),
                        write_behind: is_resumable,
                        ..config
                    };
                    let (worker, dismissal) = (
                        self.worker.insert(Worker::new(config)?.into()).clone(),
                        self.dismissal.clone(),
                    );
                    self.members.spawn(async move {
                        Ok(dismissal
                            .run_until_cancelled(worker.run())
                            .await
                            .unwrap_or(Ok(()))?)
                    });
                }
            }
        }
        if self.coordinates {
            let coordinator = Coordinator {
                listeners: std::mem::take(&mut self.listeners),
                state,
            };
            let leading = coordinator.run_one(self.dismissal.clone());
            self.members.spawn(async { Ok(leading.await?) });
        }
        Ok(Client(self.cluster.clone()))
    }

    pub(super) fn coordinates(&self) -> bool {
        self.coordinates
    }

    /// How to add a worker, as the end of a sentence.
    pub(super) fn hint(&self) -> &str {
        &self.hint
    }

    /// Waits for `work`, unless a member fails first.
    pub(super) async fn watch<T>(&mut self, work: impl Future<Output = T>) -> Result<T, RunError> {
        let failure = async {
            loop {
                match self.members.join_next().await {
                    Some(Ok(Err(error))) => return error,
                    Some(Err(error)) => std::panic::resume_unwind(error.into_panic()),
                    Some(Ok(Ok(()))) => {}
                    None => std::future::pending().await,
                }
            }
        };
        tokio::select! {
            done = work => Ok(done),
            error = failure => Err(error),
        }
    }

    /// Lets every member leave and tidy up.
    pub(super) async fn disband(mut self) {
        self.dismissal.cancel();
        while self.members.join_next().await.is_some() {}
        self.hang_up().await;
    }

    /// Leaves as a crash would, so that a later run can resume.
    pub(super) async fn abandon(mut self) {
        self.members.shutdown().await;
        self.hang_up().await;
        self.worker
            .and_then(Arc::into_inner)
            .into_iter()
            .for_each(Worker::abandon);
    }

    async fn hang_up(&self) {
        self.cluster.transport.shutdown().await;
        if let Some((transport, ..)) = &self.network {
            transport.shutdown().await;
        }
    }
}

fn hint(address: &str, options: &Options) -> String {
    let program = std::env::args()
        .next()
        .filter(|_| options.listen.is_some())
        .unwrap_or("mr".into());
    format!(
        "; start one with `{program} worker --coordinator {address} --transport {}`",
        options.transport.name()
    )
}
