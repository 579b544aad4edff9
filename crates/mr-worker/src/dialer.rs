//! Reaches a worker's peers over its transport, at the addresses that its leader has given.

use std::io::ErrorKind;
use std::sync::Arc;

use mr_protocol::{Addresses, Error, Leader, greet};
use mr_transport::{Stream, Transport, async_trait};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::address;
use crate::peers::{Dial, Peer};

pub(crate) struct Dialer {
    transport: Arc<dyn Transport>,
    directory: Mutex<Directory>,
}

#[derive(Default)]
struct Directory {
    /// The leader's address, as the user gave it.
    leader: String,
    /// The same, as the network resolved it.
    leader_resolved: String,
    workers: Addresses,
    /// Fires when that leader is left.
    left: CancellationToken,
}

impl Dialer {
    pub(crate) fn new(transport: Arc<dyn Transport>) -> Self {
        Self {
            transport,
            directory: Mutex::default(),
        }
    }

    pub(crate) fn follow(&self, leader: &Leader) {
        let mut directory = self.directory.lock();
        directory.left.cancel();
        *directory = Directory {
            leader: leader.address.clone(),
            leader_resolved: leader.stream.peer().to_owned(),
            ..Directory::default()
        };
    }

    pub(crate) fn set_workers(&self, workers: &Addresses) {
        self.directory.lock().workers = workers.clone();
    }

    /// Fires when another leader is followed, after which no stream from before should be used.
    pub(crate) fn leader_left(&self) -> CancellationToken {
        self.directory.lock().left.clone()
    }

    fn address_of(&self, peer: Peer) -> Result<String, mr_transport::Error> {
        let directory = self.directory.lock();
        let Peer::Worker(worker) = peer else {
            return Ok(directory.leader.clone());
        };
        match directory.workers.get(&worker) {
            Some(address) => Ok(address::reachable(
                address.clone(),
                &directory.leader_resolved,
            )),
            None => Err(mr_transport::Error::connect(
                &format!("worker {worker}"),
                ErrorKind::NotFound.into(),
            )),
        }
    }
}

#[async_trait]
impl Dial for Dialer {
    async fn dial(&self, peer: Peer) -> Result<Stream, Error> {
        let mut stream = self.transport.connect(&self.address_of(peer)?).await?;
        greet(&mut stream).await?;
        Ok(stream)
    }
}
