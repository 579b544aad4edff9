//! The finished outputs that a worker holds, in memory or in its scratch folder.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use mr_core::{AttemptId, JobId, Offer, Task, WorkerId};
use mr_data::{Body, BodyWriter, Pool, SpareMemory};
use parking_lot::Mutex;

use crate::config::Config;
use crate::memory;
use crate::scratch::ScratchFolder;

/// An output this small is written to disk at once: that costs less than the chance to lose it.
const SMALL_BYTES: u64 = 256 << 10;
/// A larger one waits this long, so a job that is over by then never pays for the copy.
const WRITE_DELAY: Duration = Duration::from_secs(2);

pub(crate) struct WorkerOutputs {
    pub(crate) worker: WorkerId,
    /// The outputs that dead workers had left.
    pub(crate) adopted: Vec<Offer>,
    scratch: ScratchFolder,
    pool: Pool,
    _spare_memory: SpareMemory,
    bodies: Mutex<HashMap<(JobId, AttemptId), Arc<Body>>>,
    /// The thread that writes outputs to disk, if this worker does that.
    writer: Option<mpsc::Sender<DelayedWrite>>,
}

struct DelayedWrite {
    due: Instant,
    body: Weak<Body>,
}

impl WorkerOutputs {
    pub(crate) fn claim(worker: WorkerId, config: &Config) -> io::Result<Self> {
        let (scratch, found) = ScratchFolder::claim(&config.dir)?;
        let mut adopted = Vec::new();
        let mut bodies = HashMap::new();
        for (offer, body) in found {
            adopted.push(offer);
            bodies.insert((offer.job, offer.attempt), Arc::new(body));
        }
        let spare_bytes = memory::for_spares(config.memory);
        Ok(Self {
            worker,
            adopted,
            scratch,
            pool: Pool::new(memory::for_outputs(config.memory) - spare_bytes),
            _spare_memory: SpareMemory::allow(spare_bytes),
            bodies: Mutex::new(bodies),
            writer: config.write_behind.then(spawn_writer),
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.scratch.path()
    }

    pub(crate) fn create(&self, job: JobId, task: Task, attempt: AttemptId) -> BodyWriter {
        BodyWriter::new(&mr_data::BodyPlace {
            path: self.scratch.body(job, task, attempt),
            pool: self.pool.clone(),
        })
    }

    /// Takes a finished output, and writes it to disk now or later if this worker does. It may block.
    pub(crate) fn insert(&self, job: JobId, attempt: AttemptId, body: Body) {
        let body = Arc::new(body);
        // If the write fails, a successor only has to run the task again.
        if let Some(writer) = &self.writer {
            if body.size() <= SMALL_BYTES {
                let _ = body.save(|| true);
            } else {
                let due = Instant::now() + WRITE_DELAY;
                let _ = writer.send(DelayedWrite {
                    due,
                    body: Arc::downgrade(&body),
                });
            }
        }
        self.bodies.lock().insert((job, attempt), body);
    }

    pub(crate) fn get(&self, job: JobId, attempt: AttemptId) -> Option<Arc<Body>> {
        self.bodies.lock().get(&(job, attempt)).cloned()
    }

    /// Takes outputs away. Dropping them frees their memory and removes their files.
    pub(crate) fn remove(&self, job: JobId, attempts: &[AttemptId]) -> Vec<Arc<Body>> {
        let mut bodies = self.bodies.lock();
        attempts
            .iter()
            .filter_map(|&attempt| bodies.remove(&(job, attempt)))
            .collect()
    }

    /// Leaves these outputs on disk for a successor, and removes all else. It blocks.
    pub(crate) fn close(&self, lasting: &[Offer]) {
        let bodies = std::mem::take(&mut *self.bodies.lock());
        for offer in lasting {
            if let Some(body) = bodies.get(&(offer.job, offer.attempt))
                && let Err(error) = body.keep()
            {
                tracing::warn!(
                    "cannot save an output in {}: {error}",
                    self.folder().display()
                );
            }
        }
        if lasting.is_empty() {
            self.scratch.remove();
        }
    }
}

fn spawn_writer() -> mpsc::Sender<DelayedWrite> {
    let (sender, writes) = mpsc::channel::<DelayedWrite>();
    std::thread::spawn(move || {
        for write in writes {
            std::thread::sleep(write.due.saturating_duration_since(Instant::now()));
            if let Some(body) = write.body.upgrade() {
                // An output that is freed meanwhile is no longer worth writing.
                let _ = body.save(|| Arc::strong_count(&body) > 1);
            }
        }
    });
    sender
}
