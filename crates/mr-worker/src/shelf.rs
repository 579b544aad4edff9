//! The finished map outputs that a worker holds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak, mpsc};

use mr_core::{AttemptId, JobId, Offer};
use mr_data::Body;

/// An output this small is written at once: that costs less than the chance to lose it.
const SMALL: u64 = 256 << 10;

type Outputs = HashMap<(JobId, AttemptId), (Offer, Arc<Body>)>;

pub(crate) struct Shelf {
    outputs: Mutex<Outputs>,
    behind: Option<mpsc::Sender<Weak<Body>>>,
}

impl Shelf {
    pub(crate) fn new(adopted: Vec<(Offer, Body)>, write_behind: bool) -> Self {
        let outputs =
            adopted.into_iter().map(|(offer, body)| ((offer.job, offer.attempt), (offer, body.into())));
        Self { outputs: Mutex::new(outputs.collect()), behind: write_behind.then(spawn_writer) }
    }

    /// Writes an output to disk, now or later, if this worker does that. It may block.
    pub(crate) fn write_behind(&self, body: &Arc<Body>) {
        // Without a copy on disk a successor only has to run the map again.
        match &self.behind {
            Some(_) if body.size() <= SMALL => drop(body.save(|| true)),
            Some(writer) => drop(writer.send(Arc::downgrade(body))),
            None => {}
        }
    }

    pub(crate) fn insert(&self, offer: Offer, body: Arc<Body>) {
        self.outputs().insert((offer.job, offer.attempt), (offer, body));
    }

    pub(crate) fn get(&self, job: JobId, attempt: AttemptId) -> Option<Arc<Body>> {
        self.outputs().get(&(job, attempt)).map(|(_, body)| body.clone())
    }

    pub(crate) fn offers(&self) -> Vec<Offer> {
        self.outputs().values().map(|(offer, _)| *offer).collect()
    }

    /// Takes the outputs of other jobs off the shelf. Dropping them removes their files.
    pub(crate) fn retain(&self, keep: impl Fn(JobId) -> bool) -> Vec<Arc<Body>> {
        self.outputs().extract_if(|(job, _), _| !keep(*job)).map(|(_, (_, body))| body).collect()
    }

    fn outputs(&self) -> MutexGuard<'_, Outputs> {
        self.outputs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The writer takes only the processor time that tasks leave over.
fn spawn_writer() -> mpsc::Sender<Weak<Body>> {
    let (sender, bodies) = mpsc::channel::<Weak<Body>>();
    std::thread::spawn(move || {
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19);
        for body in bodies.iter().filter_map(|body| body.upgrade()) {
            let _ = body.save(|| Arc::strong_count(&body) > 1);
        }
    });
    sender
}
