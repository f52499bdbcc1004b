//! What happens before what, by vector clocks.
//!
//! A thread's time goes up whenever it publishes what it has done. Clocks share their rows until they differ, so a
//! kernel that never synchronises pays nothing for them.
//!
//! The manual's sections are "Release and Acquire Patterns" and "Memory synchronization".

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use ptxvk_ptx::{Order, Scope, Space};
use rustc_hash::FxHashMap;

use super::findings::Actor;
use crate::location::{Effect, Touch};
use crate::thread::{ALL_BARRIERS, Thread};

/// By the number of a block, a time for each of its threads.
type Rows = BTreeMap<u32, Arc<Vec<u32>>>;

/// For some blocks, the time up to which each of their threads is known of.
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<Rows>>);

impl Clock {
    fn rows(&mut self) -> &mut Rows {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    /// Whether it knows of what an actor did at a time of its own.
    pub fn holds(&self, actor: Actor, time: u32) -> bool {
        let row = self.0.as_ref().and_then(|rows| rows.get(&actor.block));
        row.is_some_and(|row| row[usize::from(actor.thread)] >= time)
    }

    fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn is(&self, other: &Clock) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    fn join(&mut self, other: &Clock) {
        let Some(rows) = &other.0 else { return };
        if self.is_empty() || self.is(other) {
            *self = other.clone();
            return;
        }
        for (&block, theirs) in rows.iter() {
            let own = self.rows().entry(block).or_insert_with(|| theirs.clone());
            if !Arc::ptr_eq(own, theirs) {
                Arc::make_mut(own)
                    .iter_mut()
                    .zip(theirs.iter())
                    .for_each(|(own, &theirs)| *own = theirs.max(*own));
            }
        }
    }
}

/// What has been released to one block, to its cluster, and to all.
#[derive(Clone, Default)]
struct Released {
    /// The block that `to_block` is for.
    block: u32,
    to_block: Clock,
    to_cluster: Clock,
    to_device: Clock,
}

impl Released {
    fn join(&mut self, other: &Released) {
        self.to_block.join(&other.to_block);
        self.to_cluster.join(&other.to_cluster);
        self.to_device.join(&other.to_device);
    }
}

/// What has been released to a thread, and waits for it to acquire: by the narrowest scope that will do.
#[derive(Clone, Default)]
struct Seen {
    in_block: Clock,
    in_cluster: Clock,
    in_device: Clock,
}

impl Seen {
    fn join(&mut self, other: &Seen) {
        self.in_block.join(&other.in_block);
        self.in_cluster.join(&other.in_cluster);
        self.in_device.join(&other.in_device);
    }

    /// Moves into a clock what an operation of this scope acquires.
    fn acquire(&mut self, scope: Scope, into: &mut Clock) {
        into.join(&take(&mut self.in_block));
        if scope != Scope::Block {
            into.join(&take(&mut self.in_cluster));
        }
        if scope == Scope::Device {
            into.join(&take(&mut self.in_device));
        }
    }
}

#[derive(Clone, Default)]
struct Knowledge {
    time: u32,
    known: Clock,
    /// What its reads have seen, which a later fence acquires.
    seen: Seen,
    /// What its last fences have released.
    fenced: Released,
    /// Its last releasing access, which its later strong writes to that word carry on.
    last_release: Option<(Word, Released)>,
}

/// A place in shared or in global memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Word {
    is_shared: bool,
    address: u64,
}

impl Word {
    fn of(touch: Touch) -> Word {
        Word { is_shared: touch.location.space == Space::Shared, address: touch.location.address }
    }
}

#[derive(Default)]
pub struct Clocks {
    /// The numbers of the running cluster's blocks, by rank.
    blocks: Vec<u32>,
    /// By their indices in the cluster.
    threads: Vec<Knowledge>,
    words: FxHashMap<Word, Released>,
    /// By rank.
    pub barriers: Vec<[Clock; ALL_BARRIERS]>,
    /// What threads have brought to the cluster's barrier, and what they had when it was last complete.
    arriving: Clock,
    arrived: Clock,
}

impl Clocks {
    pub fn start_cluster(&mut self, threads: &[Thread]) {
        self.blocks =
            threads.iter().filter(|thread| thread.index == 0).map(|thread| thread.block as u32).collect();
        self.threads = vec![Knowledge { time: 1, ..Knowledge::default() }; threads.len()];
        self.barriers = vec![Default::default(); self.blocks.len()];
        self.arriving = Clock::default();
        self.arrived = Clock::default();
    }

    fn block_threads(&self) -> usize {
        self.threads.len() / self.blocks.len()
    }

    /// The number of a thread's block, and its index there.
    fn place_of(&self, thread: usize) -> (u32, usize) {
        (self.blocks[thread / self.block_threads()], thread % self.block_threads())
    }

    /// A relaxed arrival brings only what a fence has released.
    pub fn arrive_for_cluster(&mut self, thread: usize, releases: bool) {
        let mut clock = take(&mut self.arriving);
        if releases {
            self.publish([thread], &mut clock);
        } else {
            clock.join(&self.threads[thread].fenced.to_cluster);
        }
        self.arriving = clock;
    }

    /// A thread that has exited is as good as there.
    pub fn complete_for_cluster(&mut self, exited: impl IntoIterator<Item = usize>) {
        let mut clock = take(&mut self.arriving);
        self.publish(exited, &mut clock);
        self.arrived = clock;
    }

    pub fn pass_for_cluster(&mut self, thread: usize) {
        self.threads[thread].known.join(&self.arrived);
    }

    pub fn time(&self, thread: usize) -> u32 {
        self.threads[thread].time
    }

    /// Whether what an actor did at a time of its own happens before all that a thread does now.
    pub fn precedes(&self, actor: Actor, time: u32, thread: usize) -> bool {
        let is_itself = (actor.block, usize::from(actor.thread)) == self.place_of(thread);
        is_itself || self.threads[thread].known.holds(actor, time)
    }

    /// Adds to a clock all that some threads know and have done.
    pub fn publish(&mut self, threads: impl IntoIterator<Item = usize>, into: &mut Clock) {
        let count = self.block_threads();
        // After a barrier, neighbours share one clock, which need be joined only once.
        let mut last = Clock::default();
        for thread in threads {
            let (block, index) = self.place_of(thread);
            let own = &mut self.threads[thread];
            if !own.known.is(&last) {
                into.join(&own.known);
                last = own.known.clone();
            }
            let row = into.rows().entry(block).or_insert_with(|| Arc::new(vec![0; count]));
            Arc::make_mut(row)[index] = own.time;
            own.time += 1;
        }
    }

    /// The clock holds all that these threads know.
    pub fn learn(&mut self, threads: impl IntoIterator<Item = usize>, clock: &Clock) {
        threads.into_iter().for_each(|thread| self.threads[thread].known = clock.clone());
    }

    /// Lets a fence in any of these threads, which have just met, acquire what one of them has seen. For `membar` that
    /// follows from the Fence-SC order, and programs count on it: one thread takes a ticket, and all then fence and read.
    pub fn pool_seen(&mut self, threads: impl Iterator<Item = usize> + Clone) {
        let mut pooled = Seen::default();
        threads.clone().for_each(|thread| pooled.join(&self.threads[thread].seen));
        threads.for_each(|thread| self.threads[thread].seen = pooled.clone());
    }

    fn snapshot(&mut self, thread: usize, scope: Scope) -> Released {
        let mut clock = Clock::default();
        self.publish([thread], &mut clock);
        let fenced = &self.threads[thread].fenced;
        let (to_cluster, to_device) = match scope {
            Scope::Block => (&fenced.to_cluster, &fenced.to_device),
            Scope::Cluster => (&clock, &fenced.to_device),
            Scope::Device => (&clock, &clock),
        };
        Released {
            block: self.place_of(thread).0,
            to_cluster: to_cluster.clone(),
            to_device: to_device.clone(),
            to_block: clock,
        }
    }

    pub fn fence(&mut self, thread: usize, scope: Scope, order: Order) {
        if order.acquires() {
            let own = &mut self.threads[thread];
            own.seen.acquire(scope, &mut own.known);
        }
        if order.releases() {
            self.threads[thread].fenced = self.snapshot(thread, scope);
        }
    }

    /// A strong read sees what has been released at its word. It acquires that at once only if it has a scope to do so.
    pub fn observe(&mut self, thread: usize, touch: Touch, acquiring_scope: Option<Scope>) {
        let word = Word::of(touch);
        let Some(released) = self.words.get(&word) else { return };
        let is_of_this_cluster = self.blocks.contains(&released.block);
        let mut seen = Seen::default();
        // What an earlier cluster has left at a shared address was in other memory.
        if is_of_this_cluster || !word.is_shared {
            seen.in_device = released.to_device.clone();
        }
        if is_of_this_cluster {
            seen.in_cluster = released.to_cluster.clone();
        }
        if released.block == self.place_of(thread).0 {
            seen.in_block = released.to_block.clone();
        }
        let own = &mut self.threads[thread];
        if let Some(scope) = acquiring_scope {
            seen.acquire(scope, &mut own.known);
        }
        own.seen.join(&seen);
    }

    /// An update carries on what was released before it, and a store does not.
    pub fn release(&mut self, thread: usize, touch: Touch) {
        let word = Word::of(touch);
        let order = touch.access.order;
        if touch.effect == Effect::Write && !self.words.is_empty() {
            self.words.remove(&word);
        }
        if touch.effect == Effect::Read || !order.is_strong() {
            return;
        }
        let own = if order.releases() {
            let now = self.snapshot(thread, touch.access.scope);
            self.threads[thread].last_release = Some((word, now.clone()));
            now
        } else {
            let Knowledge { fenced, last_release, .. } = &self.threads[thread];
            let mut earlier = fenced.clone();
            if let Some((_, last)) = last_release.as_ref().filter(|(at, _)| *at == word) {
                earlier.join(last);
            }
            earlier
        };
        if own.to_block.is_empty() {
            return;
        }
        let (block, _) = self.place_of(thread);
        let released = self.words.entry(word).or_default();
        if !self.blocks.contains(&released.block) {
            released.to_cluster = Clock::default();
            if word.is_shared {
                released.to_device = Clock::default();
            }
        }
        if std::mem::replace(&mut released.block, block) != block {
            released.to_block = Clock::default();
        }
        released.join(&own);
    }
}
