//! The finished map outputs that a worker holds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::time::{Duration, Instant};

use mr_core::{AttemptId, JobId, Offer};
use mr_data::Body;

/// An output this small is written at once: that costs less than the chance to lose it.
const SMALL: u64 = 256 << 10;
/// A larger one waits this long, so a job that is over by then never pays for the copy.
const DELAY: Duration = Duration::from_secs(2);

type Outputs = HashMap<(JobId, AttemptId), (Offer, Arc<Body>)>;

pub(crate) struct Shelf {
    outputs: Mutex<Outputs>,
    behind: Option<mpsc::Sender<(Instant, Weak<Body>)>>,
}

impl Shelf {
    pub(crate) fn new(adopted: Vec<(Offer, Body)>, write_behind: bool) -> Self {
        let outputs = adopted
            .into_iter()
            .map(|(offer, body)| ((offer.job, offer.attempt), (offer, body.into())));
        Self {
            outputs: Mutex::new(outputs.collect()),
            behind: write_behind.then(spawn_writer),
        }
    }

    /// Writes an output to disk, now or later, if this worker does that. It may block.
    pub(crate) fn write_behind(&self, body: &Arc<Body>) {
        // Without a copy on disk a successor only has to run the map again.
        match &self.behind {
            Some(_) if body.size() <= SMALL => drop(body.save(|| true)),
            Some(writer) => drop(writer.send((Instant::now(), Arc::downgrade(body)))),
            None => {}
        }
    }

    pub(crate) fn insert(&self, offer: Offer, body: Arc<Body>) {
        self.outputs()
            .insert((offer.job, offer.attempt), (offer, body));
    }

    pub(crate) fn get(&self, job: JobId, attempt: AttemptId) -> Option<Arc<Body>> {
        self.outputs()
            .get(&(job, attempt))
            .map(|(_, body)| body.clone())
    }

    pub(crate) fn offers(&self) -> Vec<Offer> {
        self.outputs().values().map(|(offer, _)| *offer).collect()
    }

    /// Takes the outputs of other jobs off the shelf. Dropping them removes their files.
    pub(crate) fn retain(&self, keep: impl Fn(JobId) -> bool) -> Vec<Arc<Body>> {
        self.outputs()
            .extract_if(|(job, _), _| !keep(*job))
            .map(|(_, (_, body))| body)
            .collect()
    }

    fn outputs(&self) -> MutexGuard<'_, Outputs> {
        self.outputs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn spawn_writer() -> mpsc::Sender<(Instant, Weak<Body>)> {
    let (sender, bodies) = mpsc::channel::<(Instant, Weak<Body>)>();
    std::thread::spawn(move || {
        for (made, body) in bodies {
            std::thread::sleep(DELAY.saturating_sub(made.elapsed()));
            let _ = body
                .upgrade()
                .map(|body| body.save(|| Arc::strong_count(&body) > 1));
        }
    });
    sender
}
