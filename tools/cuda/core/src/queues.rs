//! A context's streams as the device has them, and the rule that joins them to the legacy default stream.
//!
//! Work in the legacy stream waits for all earlier work in blocking streams, and theirs for all earlier work in it.
//! Each queue counts its work, so that the rule costs an event only where the other side has had some since it was
//! last waited for. Two threads may both add the same wait, which does no harm, and needs no lock.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use abi::Handle;
use parking_lot::Mutex;
use ptxvk_device::{Device, Event, Result, Timing};
use rustc_hash::FxHashMap;

use crate::attachments::Attachments;
use crate::threads;

/// How a stream stands to the legacy default stream.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Legacy,
    Blocking,
    NonBlocking,
}

pub struct Queue {
    pub id: u64,
    pub handle: Handle,
    pub role: Role,
    pub backend: Arc<dyn ptxvk_device::Stream>,
    pub attachments: Attachments,
    /// How often it has been given work.
    given: AtomicU64,
    /// How much of that has been seen to end without a fault.
    checked: AtomicU64,
    /// How much of it the legacy stream has waited for.
    seen_by_legacy: AtomicU64,
    /// How much of the legacy stream's work this has waited for.
    seen_of_legacy: AtomicU64,
}

impl Queue {
    fn new(device: &dyn Device, handle: Handle, role: Role) -> Result<Arc<Queue>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Ok(Arc::new(Queue {
            id: NEXT_ID.fetch_add(1, SeqCst),
            handle,
            role,
            backend: device.stream()?,
            attachments: Attachments::default(),
            given: AtomicU64::new(0),
            checked: AtomicU64::new(0),
            seen_by_legacy: AtomicU64::new(0),
            seen_of_legacy: AtomicU64::new(0),
        }))
    }
}

/// A thread's default stream.
struct ThreadQueue {
    queue: Arc<Queue>,
    thread: Weak<()>,
}

pub struct Queues {
    pub legacy: Arc<Queue>,
    /// All others, also those that have been destroyed and may still be at work.
    others: Mutex<Vec<Arc<Queue>>>,
    by_thread: Mutex<FxHashMap<u64, ThreadQueue>>,
    /// The counts of all blocking streams together, which spare the legacy stream a look at each.
    blocking_given: AtomicU64,
    blocking_seen: AtomicU64,
    /// Events that all work from now on waits for, in streams that do not exist yet too.
    barriers: Mutex<Vec<Arc<dyn Event>>>,
    /// Events that one queue waits for in another, and that have not been seen to pass without a fault.
    joins: Mutex<VecDeque<Arc<dyn Event>>>,
}

impl Queues {
    pub fn new(device: &dyn Device) -> Result<Queues> {
        Ok(Queues {
            legacy: Queue::new(device, Handle::LEGACY_STREAM, Role::Legacy)?,
            others: Mutex::default(),
            by_thread: Mutex::default(),
            blocking_given: AtomicU64::new(0),
            blocking_seen: AtomicU64::new(0),
            barriers: Mutex::default(),
            joins: Mutex::default(),
        })
    }

    pub fn add(&self, device: &dyn Device, handle: Handle, role: Role) -> Result<Arc<Queue>> {
        let queue = Queue::new(device, handle, role)?;
        self.others.lock().push(queue.clone());
        let barriers = self.barriers.lock().clone();
        for barrier in &barriers {
            queue.backend.wait_for(barrier)?;
        }
        Ok(queue)
    }

    /// Makes all later work wait for an event.
    pub fn hold_up_all(&self, event: &Arc<dyn Event>) -> Result<()> {
        let mut barriers = self.barriers.lock();
        barriers.retain(|barrier| matches!(barrier.is_done(), Ok(false)));
        barriers.push(event.clone());
        drop(barriers);
        self.all().iter().try_for_each(|queue| queue.backend.wait_for(event))
    }

    /// This thread's default stream, if it has used that.
    pub fn of_thread(&self) -> Option<Arc<Queue>> {
        self.by_thread.lock().get(&threads::id()).map(|entry| entry.queue.clone())
    }

    pub fn add_for_thread(&self, device: &dyn Device) -> Result<Arc<Queue>> {
        let queue = self.add(device, Handle::PER_THREAD_STREAM, Role::Blocking)?;
        let entry = ThreadQueue { queue: queue.clone(), thread: threads::life() };
        self.by_thread.lock().insert(threads::id(), entry);
        Ok(queue)
    }

    pub fn all(&self) -> Vec<Arc<Queue>> {
        let mut all = vec![self.legacy.clone()];
        all.extend_from_slice(&self.others.lock());
        all
    }

    pub fn blocking(&self) -> Vec<Arc<Queue>> {
        self.others.lock().iter().filter(|queue| queue.role == Role::Blocking).cloned().collect()
    }

    /// Notes that a queue waits for an event of another, whose fault is then its concern too.
    pub fn note_join(&self, event: Arc<dyn Event>) {
        let mut joins = self.joins.lock();
        while joins.front().is_some_and(|oldest| matches!(oldest.is_done(), Ok(true))) {
            joins.pop_front();
        }
        joins.push_back(event);
    }

    /// Reports a fault before any point that a queue has waited for, or in any queue that has come to rest.
    pub fn look_for_faults(&self) -> Result<()> {
        let mut joins = self.joins.lock();
        joins.retain(|event| !matches!(event.is_done(), Ok(true)));
        joins.iter().try_for_each(|event| event.is_done().map(drop))?;
        drop(joins);

        let has_news = |queue: &&Arc<Queue>| queue.given.load(SeqCst) > queue.checked.load(SeqCst);
        let unchecked: Vec<_> =
            self.others.lock().iter().chain([&self.legacy]).filter(has_news).cloned().collect();
        for queue in unchecked {
            let given = queue.given.load(SeqCst);
            if queue.backend.is_idle()? {
                queue.checked.fetch_max(given, SeqCst);
            }
        }
        Ok(())
    }

    /// Forgets the queues that nothing can give work to any more, once they are idle. It reports their faults.
    pub fn retire(&self) -> Result<()> {
        self.forget_ended_threads()?;
        let is_abandoned = |queue: &&Arc<Queue>| Arc::strong_count(queue) == 1;
        let abandoned: Vec<_> = self.others.lock().iter().filter(is_abandoned).cloned().collect();
        for queue in abandoned {
            if queue.backend.is_idle()? {
                self.others.lock().retain(|other| other.id != queue.id);
            }
        }
        Ok(())
    }

    /// A thread that is ending may still make calls, so its stream stays its own for as long as that has work.
    fn forget_ended_threads(&self) -> Result<()> {
        let ended: Vec<_> = (self.by_thread.lock().iter())
            .filter(|(_, entry)| entry.thread.strong_count() == 0)
            .map(|(&thread, entry)| (thread, entry.queue.clone()))
            .collect();
        for (thread, queue) in ended {
            let given = queue.given.load(SeqCst);
            if queue.backend.is_idle()? {
                let mut by_thread = self.by_thread.lock();
                // Besides a call that is using it, only the list, the map and this hold it.
                if Arc::strong_count(&queue) == 3 && queue.given.load(SeqCst) == given {
                    by_thread.remove(&thread);
                }
            }
        }
        Ok(())
    }

    /// Adds the waits that must come before more work in a queue.
    pub fn before_work(&self, queue: &Queue) -> Result<()> {
        match queue.role {
            Role::NonBlocking => Ok(()),
            Role::Blocking => self.follow(queue, &self.legacy, &queue.seen_of_legacy),
            Role::Legacy => {
                let given = self.blocking_given.load(SeqCst);
                if given > self.blocking_seen.load(SeqCst) {
                    for other in self.blocking() {
                        self.follow(queue, &other, &other.seen_by_legacy)?;
                    }
                    self.blocking_seen.fetch_max(given, SeqCst);
                }
                Ok(())
            }
        }
    }

    /// Makes a queue's later work wait for another's, unless `seen` says that it does already.
    fn follow(&self, queue: &Queue, other: &Queue, seen: &AtomicU64) -> Result<()> {
        let given = other.given.load(SeqCst);
        if given > seen.load(SeqCst) {
            let end = other.backend.record(Timing::Untimed)?;
            queue.backend.wait_for(&end)?;
            self.note_join(end);
            seen.fetch_max(given, SeqCst);
        }
        Ok(())
    }

    pub fn after_work(&self, queue: &Queue) {
        queue.given.fetch_add(1, SeqCst);
        if queue.role == Role::Blocking {
            self.blocking_given.fetch_add(1, SeqCst);
        }
    }
}
