//! The connections of the workers.

use std::collections::HashMap;
use std::sync::Arc;

use mr_core::{Action, Event, WorkerId};
use mr_protocol::Addresses;

use crate::command::{WorkerLink, WorkerOrder};

#[derive(Default)]
pub(super) struct WorkerLinks {
    links: HashMap<WorkerId, WorkerLink>,
    addresses: Addresses,
}

impl WorkerLinks {
    /// Any earlier connection of the worker is closed.
    pub(super) fn connect(&mut self, worker: WorkerId, link: WorkerLink) {
        self.links.insert(worker, link);
    }

    /// Notes an event, and returns whether it came from the worker's present connection.
    pub(super) fn accept(&mut self, worker: WorkerId, connection: u64, event: &Event) -> bool {
        if self
            .links
            .get(&worker)
            .is_none_or(|link| link.connection != connection)
        {
            return false;
        }
        match event {
            Event::Join { name, .. } => {
                tracing::info!("worker {name} joined");
                Arc::make_mut(&mut self.addresses).insert(worker, name.clone());
            }
            Event::Lost { .. } => self.disconnect(worker),
            _ => {}
        }
        true
    }

    pub(super) fn send(&self, worker: WorkerId, action: Action) {
        if let Some(link) = self.links.get(&worker) {
            let addresses = self.addresses.clone();
            // A connection that has closed is reported by its own task.
            let _ = link.orders.send(WorkerOrder { action, addresses });
        }
    }

    pub(super) fn disconnect(&mut self, worker: WorkerId) {
        self.links.remove(&worker);
        Arc::make_mut(&mut self.addresses).remove(&worker);
    }

    pub(super) fn address(&self, worker: WorkerId) -> &str {
        self.addresses.get(&worker).map_or("", String::as_str)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.links.is_empty()
    }
}
