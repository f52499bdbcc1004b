//! Asynchronous accesses, which are *in flight* from their instruction until someone has awaited them.
//!
//! Each belongs to an *event*: the completion of a group, or of a phase of an mbarrier. A thread that waits for an event is
//! its *witness*. The access happens before whatever a witness's wait happens before, and before nothing else, not even the
//! next instruction of its own thread.

use std::collections::VecDeque;

use ptxvk_ptx::{AsyncOp, Queue};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::clocks::{Clock, Clocks};
use super::findings::Actor;
use crate::launch::Launch;
use crate::location::{Effect, Location};
use crate::thread::Thread;

/// How an operation is awaited.
#[derive(Clone, Copy)]
pub enum Completion {
    /// With the next group that its thread commits, or by that thread's next arrival after the queue.
    Group(Queue),
    /// With the current phase of the mbarrier here.
    Mbarrier(Location),
}

/// When an access takes place: at a time of its thread's, or at any time until an event. It is one word, since each word of
/// memory remembers several.
#[derive(Clone, Copy)]
pub struct Moment(u32);

impl Moment {
    const UNTIL_EVENT: u32 = 1 << 31;

    fn until(event: EventId) -> Moment {
        Moment(Moment::UNTIL_EVENT + event as u32)
    }

    pub fn is_asynchronous(self) -> bool {
        self.event().is_some()
    }

    fn event(self) -> Option<EventId> {
        self.0.checked_sub(Moment::UNTIL_EVENT).map(|number| number as EventId)
    }
}

type EventId = usize;

#[derive(Default)]
struct Event {
    /// Whether it ends a group of [`Queue::Products`].
    ends_products: bool,
    /// Each with the time of its first wait.
    witnesses: Vec<(Actor, u32)>,
    /// The events that complete no sooner than this one.
    successors: SmallVec<[EventId; 2]>,
}

/// The groups of one thread in one queue.
#[derive(Default)]
struct Groups {
    /// The event of the latest group that holds anything.
    latest: Option<EventId>,
    /// Whether later operations join that.
    is_open: bool,
    /// For each commit that has not been awaited, what the latest event was then.
    committed: VecDeque<Option<EventId>>,
}

/// The events of an mbarrier. A phase has one only once an operation completes on it or on an earlier phase.
#[derive(Default)]
struct Phases {
    current: Option<EventId>,
    previous: Option<EventId>,
    /// The threads that have awaited the previous one.
    witnesses: FxHashSet<usize>,
}

#[derive(Default)]
pub struct Flights {
    /// That of the operation which is making its accesses.
    pub issuing: Option<Completion>,
    events: Vec<Event>,
    groups: FxHashMap<(usize, Queue), Groups>,
    /// By their addresses.
    mbarriers: FxHashMap<u64, Phases>,
    /// All that happens before some proxy fence of this cluster.
    fenced: Clock,
}

impl Flights {
    /// Events outlast their cluster, as what it has done to global memory does.
    pub fn start_cluster(&mut self) {
        self.groups.clear();
        self.mbarriers.clear();
        self.fenced = Clock::default();
    }

    /// Before an instruction that commits, waits or fences.
    pub fn follow(&mut self, clocks: &mut Clocks, launch: &Launch, thread: &Thread, op: AsyncOp) {
        match op {
            AsyncOp::Commit(queue) => parts(queue).for_each(|queue| self.commit(thread, queue)),
            AsyncOp::Wait { queue, pending, commits } => {
                for queue in parts(queue) {
                    if commits {
                        self.commit(thread, queue);
                    }
                    self.await_groups(clocks, launch, thread, queue, pending as usize);
                }
            }
            AsyncOp::ProxyFence => clocks.publish([thread.index_in_cluster], &mut self.fenced),
            AsyncOp::Bulk(_) | AsyncOp::Store(_) | AsyncOp::Multicast(..) | AsyncOp::CopyTensorMap { .. } => {
            }
        }
    }

    fn commit(&mut self, thread: &Thread, queue: Queue) {
        // Groups before a thread's first operation are empty, and so need not be counted.
        if let Some(groups) = self.groups.get_mut(&(thread.index_in_cluster, queue)) {
            groups.is_open = false;
            groups.committed.push_back(groups.latest);
        }
    }

    fn await_groups(
        &mut self,
        clocks: &Clocks,
        launch: &Launch,
        thread: &Thread,
        queue: Queue,
        pending: usize,
    ) {
        let Some(groups) = self.groups.get_mut(&(thread.index_in_cluster, queue)) else { return };
        let complete = groups.committed.len().saturating_sub(pending);
        if let Some(event) = groups.committed.drain(..complete).next_back().flatten()
            && self.events[event].witnesses.is_empty()
        {
            self.events[event]
                .witnesses
                .push((Actor::of(launch, thread), clocks.time(thread.index_in_cluster)));
        }
    }

    /// An mbarrier has been initialised.
    pub fn reset_phases(&mut self, mbarrier: Location) {
        self.mbarriers.remove(&mbarrier.address);
    }

    /// The current phase of an mbarrier also waits for all that a thread has issued to a queue.
    pub fn track(&mut self, thread: &Thread, queue: Queue, mbarrier: Location) {
        let Some(groups) = self.groups.get_mut(&(thread.index_in_cluster, queue)) else { return };
        groups.is_open = false;
        if let Some(latest) = groups.latest {
            let phase = self.phase_event(mbarrier);
            self.events[latest].successors.push(phase);
        }
    }

    pub fn end_phase(&mut self, mbarrier: Location) {
        // Whoever awaits a phase without an event has still awaited those before it.
        if let Some(phases) = self.mbarriers.get_mut(&mbarrier.address)
            && let Some(event) = phases.current.take()
        {
            phases.previous = Some(event);
            phases.witnesses.clear();
        }
    }

    pub fn await_phase(&mut self, clocks: &Clocks, launch: &Launch, thread: &Thread, mbarrier: Location) {
        if let Some(phases) = self.mbarriers.get_mut(&mbarrier.address)
            && let Some(event) = phases.previous
            && phases.witnesses.insert(thread.index_in_cluster)
        {
            self.events[event]
                .witnesses
                .push((Actor::of(launch, thread), clocks.time(thread.index_in_cluster)));
        }
    }

    /// When the access takes place that a thread makes now.
    pub fn moment(&mut self, clocks: &Clocks, thread: &Thread, effect: Effect) -> Moment {
        let event = match self.issuing {
            None => return Moment(clocks.time(thread.index_in_cluster)),
            Some(Completion::Mbarrier(mbarrier)) => self.phase_event(mbarrier),
            Some(Completion::Group(Queue::Bulk)) if effect == Effect::Read => {
                self.group_event(thread, Queue::BulkReads)
            }
            Some(Completion::Group(queue)) => self.group_event(thread, queue),
        };
        Moment::until(event)
    }

    /// Until when the product lasts that a thread issues now.
    pub fn product_moment(&mut self, thread: &Thread) -> Moment {
        Moment::until(self.group_event(thread, Queue::Products))
    }

    fn phase_event(&mut self, mbarrier: Location) -> EventId {
        let phases = self.mbarriers.entry(mbarrier.address).or_default();
        *phases.current.get_or_insert_with(|| add_event(&mut self.events, phases.previous))
    }

    fn group_event(&mut self, thread: &Thread, queue: Queue) -> EventId {
        let groups = self.groups.entry((thread.index_in_cluster, queue)).or_default();
        let event = groups.latest.filter(|_| groups.is_open);
        let event = event.unwrap_or_else(|| add_event(&mut self.events, groups.latest));
        self.events[event].ends_products = queue == Queue::Products;
        groups.latest = Some(event);
        groups.is_open = true;
        event
    }

    /// Whether an actor's access happens before all that a thread does now.
    pub fn precedes(&self, clocks: &Clocks, actor: Actor, moment: Moment, thread: usize) -> bool {
        let Some(first) = moment.event() else { return clocks.precedes(actor, moment.0, thread) };
        let is_witnessed = |event: EventId| {
            self.events[event].witnesses.iter().any(|&(witness, time)| clocks.precedes(witness, time, thread))
        };
        if is_witnessed(first) {
            return true;
        }
        let mut seen = FxHashSet::default();
        let mut work = VecDeque::from([first]);
        while let Some(event) = work.pop_front() {
            for &next in self.events[event].successors.iter().filter(|&&next| seen.insert(next)) {
                if is_witnessed(next) {
                    return true;
                }
                work.push_back(next);
            }
        }
        false
    }

    /// Whether an access is made by an operation of [`Queue::Products`].
    pub fn is_product(&self, moment: Moment) -> bool {
        moment.event().is_some_and(|event| self.events[event].ends_products)
    }

    /// Whether the access that is being made goes through the asynchronous proxy, as all but those of `cp.async` do.
    pub fn is_in_async_proxy(&self) -> bool {
        !matches!(self.issuing, None | Some(Completion::Group(Queue::Copies)))
    }

    /// Whether a write needs no further proxy fence. Compilers put none after `cp.async`, so that counts as fenced.
    pub fn is_fenced(&self, actor: Actor, moment: Moment) -> bool {
        moment.is_asynchronous() || self.fenced.holds(actor, moment.0)
    }
}

/// A queue, and the one that holds a part of each of its operations.
fn parts(queue: Queue) -> impl Iterator<Item = Queue> {
    std::iter::once(queue).chain((queue == Queue::Bulk).then_some(Queue::BulkReads))
}

fn add_event(events: &mut Vec<Event>, predecessor: Option<EventId>) -> EventId {
    let event = events.len();
    events.push(Event::default());
    if let Some(predecessor) = predecessor {
        events[predecessor].successors.push(event);
    }
    event
}
