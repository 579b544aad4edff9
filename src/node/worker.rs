//! Sets a worker up with an app's jobs.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mr_data::Runner;
use mr_protocol::{Cluster, Code, Guest};
use mr_worker::{Catalog, Config};
use tokio_util::sync::CancellationToken;

use super::Child;
use crate::App;

/// A worker's settings, with the defaults of one that stands alone. `template` says how it starts
/// users' programs as further workers, if it does.
pub(crate) fn worker_config(
    app: App,
    cluster: Cluster,
    dir: &Path,
    (slots, memory): (usize, usize),
    template: Option<Child>,
) -> Config {
    Config {
        cluster,
        catalog: Arc::new(Jobs { app, template }),
        dir: dir.to_owned(),
        slots,
        memory,
        listen: None,
        advertise: None,
        write_behind: true,
        grace: Duration::from_secs(30),
        guest: None,
    }
}

struct Jobs {
    app: App,
    template: Option<Child>,
}

impl Catalog for Jobs {
    fn load(&self, code: &Code) -> Result<Arc<dyn Runner>, String> {
        self.app.load(code)
    }

    fn host(
        &self,
        program: &Path,
        guest: Guest,
        dir: &Path,
        drain: CancellationToken,
        quit: CancellationToken,
    ) -> BoxFuture<'static, Result<(), String>> {
        let child = self.template.clone().map(|child| Child {
            program: program.into(),
            dir: dir.into(),
            guest: Some(guest),
            ..child
        });
        Box::pin(async move {
            let child = child.ok_or("this worker starts no other programs")?;
            child
                .supervise(drain, quit)
                .await
                .map_err(|error| error.to_string())
        })
    }
}
