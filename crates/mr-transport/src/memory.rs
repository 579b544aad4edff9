//! The transport within one process.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use tokio::sync::mpsc;

use crate::receiver::Inlet;
use crate::sender::Outlet;
use crate::{Error, Listener, Result, Stream, Transport};

/// How many payloads may be in flight in each direction of a stream.
const WINDOW: usize = 16;

/// A transport that hands buffers from task to task without copying them.
///
/// A transport and its clones form one private network. Any text is an address, and one that ends in
/// `:0` gets a free port.
#[derive(Clone, Debug, Default)]
pub struct MemoryTransport {
    listeners: Arc<Mutex<HashMap<String, mpsc::Sender<Stream>>>>,
}

impl MemoryTransport {
    /// A new network with no listeners.
    pub fn new() -> Self {
        Self::default()
    }

    fn listeners(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Stream>>> {
        self.listeners
            .lock()
            .expect("nothing panics while it holds the lock")
    }
}

#[async_trait]
impl Transport for MemoryTransport {
    async fn listen(&self, address: &str) -> Result<Listener> {
        let mut listeners = self.listeners();
        listeners.retain(|_, queue| !queue.is_closed());
        let is_free = |address: &String| !listeners.contains_key(address);
        let free = match address.strip_suffix(":0") {
            Some(host) => (1..=u16::MAX)
                .map(|port| format!("{host}:{port}"))
                .find(is_free),
            None => Some(address.to_owned()).filter(is_free),
        };
        let bound = free.ok_or_else(|| Error::AddressInUse {
            address: address.to_owned(),
        })?;
        Ok(Listener::spawn(bound.clone(), |queue| {
            listeners.insert(bound, queue);
            std::future::ready(())
        }))
    }

    async fn connect(&self, address: &str) -> Result<Stream> {
        let refused = || Error::connect(address, io::ErrorKind::ConnectionRefused.into());
        let queue = self.listeners().get(address).cloned().ok_or_else(refused)?;
        let (to_server, from_client) = mpsc::channel(WINDOW);
        let (to_client, from_server) = mpsc::channel(WINDOW);
        let accepted = Stream::new(
            Outlet::Channel(to_client),
            Inlet::Channel(from_client),
            "this process",
        );
        queue.send(accepted).await.map_err(|_| refused())?;
        Ok(Stream::new(
            Outlet::Channel(to_server),
            Inlet::Channel(from_server),
            address,
        ))
    }
}
