//! A value for each tokio runtime that asks for one.
//!
//! quinn drives a socket from the runtime on which it was opened, and stops when that one does. So
//! runtimes that share a transport cannot share its sockets and connections.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::runtime::{Handle, Id};
use tokio_util::task::AbortOnDropHandle;

pub(crate) struct PerRuntime<T>(Mutex<HashMap<Id, Held<T>>>);

struct Held<T> {
    value: Weak<T>,
    /// A task that owns the value, and so drops it when either its runtime or this map goes.
    _owner: AbortOnDropHandle<()>,
}

impl<T: Send + Sync + 'static> PerRuntime<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// The current runtime's value, which `make` gives the first time.
    pub(crate) fn get_or_make(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let runtime = Handle::current();
        let mut values = self
            .0
            .lock()
            .expect("nothing panics while it holds the lock");
        if let Some(held) = values.get(&runtime.id())
            && let Some(value) = held.value.upgrade()
        {
            return value;
        }
        values.retain(|_, held| held.value.strong_count() > 0);

        let value = Arc::new(make());
        let owned = value.clone();
        let owner = runtime.spawn(async move {
            std::future::pending::<()>().await;
            drop(owned);
        });
        let held = Held {
            value: Arc::downgrade(&value),
            _owner: AbortOnDropHandle::new(owner),
        };
        values.insert(runtime.id(), held);
        value
    }
}
