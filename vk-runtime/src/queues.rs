//! The device's queues, and which stream uses which.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ash::vk;

/// The most queues that are created: as many as CUDA opens connections to a device.
pub const MOST_QUEUES: u32 = 8;

/// With at least this many, one is kept for the zeroing of new memory. Any stream may have to wait for that, so it
/// should not stand behind a long kernel.
const QUEUES_TO_SPARE_ONE: usize = 3;

pub struct Queues(Vec<Arc<Queue>>);

struct Queue {
    raw: Mutex<vk::Queue>,
    leases: AtomicUsize,
}

/// A stream's use of a queue, for as long as it has batches in flight.
pub struct Lease(Arc<Queue>);

impl Queues {
    pub fn new(queues: impl Iterator<Item = vk::Queue>) -> Queues {
        Queues(
            queues.map(|raw| Arc::new(Queue { raw: Mutex::new(raw), leases: AtomicUsize::new(0) })).collect(),
        )
    }

    pub fn is_single(&self) -> bool {
        self.0.len() == 1
    }

    /// The first queue of those that the fewest streams use.
    pub fn lease(&self, is_for_setup: bool) -> Arc<Lease> {
        let candidates = match (self.0.len() >= QUEUES_TO_SPARE_ONE, is_for_setup) {
            (true, true) => &self.0[..1],
            (true, false) => &self.0[1..],
            (false, _) => &self.0[..],
        };
        loop {
            let counted = candidates.iter().map(|queue| (queue, queue.leases.load(Ordering::Relaxed)));
            let (queue, leases) = counted.min_by_key(|&(_, leases)| leases).expect("a device has a queue");
            // Two streams that choose at the same time must not both take the same idle queue.
            if queue.leases.compare_exchange(leases, leases + 1, Ordering::Relaxed, Ordering::Relaxed).is_ok()
            {
                return Arc::new(Lease(queue.clone()));
            }
        }
    }
}

impl Lease {
    pub fn lock(&self) -> MutexGuard<'_, vk::Queue> {
        self.0.raw.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leases.fetch_sub(1, Ordering::Relaxed);
    }
}
