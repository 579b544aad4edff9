//! Who has a free slot. A host and its guests together run no more attempts than the host asks for.

use super::Scheduler;
use crate::{WorkerId, worker::Worker};

impl Scheduler {
    pub(super) fn request(&mut self, id: WorkerId) {
        if self.hear(id).is_some() {
            self.update_worker(id, |worker| {
                worker.requests = worker.requests.saturating_add(1)
            });
        }
    }

    pub(super) fn lodge(&mut self, id: WorkerId, host: WorkerId) {
        let is_guest = |id| {
            self.workers
                .get(&id)
                .is_some_and(|worker| worker.host.is_some())
        };
        let stands_alone =
            self.workers.contains_key(&id) && !is_guest(id) && !self.guests.contains_key(&id);
        if stands_alone && id != host && !is_guest(host) {
            self.guests.entry(host).or_default().insert(id);
            self.update_worker(id, |worker| worker.host = Some(host));
        }
    }

    /// Follows the removal of a worker, which may have been a host or a guest.
    pub(super) fn dislodge(&mut self, id: WorkerId, host: Option<WorkerId>) {
        if let Some(host) = host
            && let Some(guests) = self.guests.get_mut(&host)
            && guests.remove(&id)
            && guests.is_empty()
        {
            self.guests.remove(&host);
        }
        self.update_loads(host.unwrap_or(id));
    }

    /// Changes a worker in a way that bears on whether, and how soon, it gets a task.
    pub(super) fn update_worker<R>(
        &mut self,
        id: WorkerId,
        change: impl FnOnce(&mut Worker) -> R,
    ) -> R {
        let worker = self
            .workers
            .get_mut(&id)
            .expect("only present workers change");
        let result = change(worker);
        let host = worker.host.unwrap_or(id);
        self.update_loads(host);
        result
    }

    /// A worker's parked requests that no guest has taken. A guest has none but its host's.
    pub(super) fn free_slots(&self, id: WorkerId) -> u32 {
        let worker = &self.workers[&id];
        if worker.host.is_some() {
            0
        } else {
            worker.requests.saturating_sub(self.lent(id) as u32)
        }
    }

    fn lent(&self, host: WorkerId) -> usize {
        self.guests
            .get(&host)
            .into_iter()
            .flatten()
            .map(|guest| self.workers[guest].attempts.len())
            .sum()
    }

    pub(super) fn update_loads(&mut self, host: WorkerId) {
        let lent = self.lent(host);
        let own = self
            .workers
            .get(&host)
            .map(|host| (host.requests as usize, host.attempts.len()));
        for &id in self.guests.get(&host).into_iter().flatten().chain([&host]) {
            let Some(worker) = self.workers.get_mut(&id) else {
                continue;
            };
            // While the host is away, a guest's own number of slots stands for the host's.
            let (room, running) =
                own.unwrap_or((worker.requests as usize + worker.attempts.len(), 0));
            let load =
                (room > lent && worker.requests > 0 && !worker.silent).then_some(running + lent);
            if core::mem::replace(&mut worker.load, load) != load {
                self.jobs
                    .values_mut()
                    .for_each(|job| job.crew.set_load(id, load));
            }
        }
    }
}
