//! What happens before what, by vector clocks.
//!
//! A thread's time goes up whenever it publishes what it has done. Clocks share their rows until they differ, so a
//! kernel that never synchronises pays nothing for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use ptxvk_ptx::{Scope, Space};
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

#[derive(Clone, Default)]
struct Knowledge {
    time: u32,
    known: Clock,
    /// What its reads have seen, which its next fence acquires.
    seen: Clock,
    /// What its last fences have released.
    fenced: Released,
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
        let mut clock = std::mem::take(&mut self.arriving);
        if releases {
            self.publish([thread], &mut clock);
        } else {
            clock.join(&self.threads[thread].fenced.to_cluster);
        }
        self.arriving = clock;
    }

    /// A thread that has exited is as good as there.
    pub fn complete_for_cluster(&mut self, exited: impl IntoIterator<Item = usize>) {
        let mut clock = std::mem::take(&mut self.arriving);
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

    pub fn fence(&mut self, thread: usize, scope: Scope) {
        let own = &mut self.threads[thread];
        own.known.join(&std::mem::take(&mut own.seen));
        self.threads[thread].fenced = self.snapshot(thread, scope);
    }

    /// An atomic counts as acquiring without a fence after it, as it does on NVIDIA's hardware.
    pub fn acquire(&mut self, thread: usize, touch: Touch) {
        if !touch.access.order.is_strong() || touch.effect == Effect::Write {
            return;
        }
        let word = Word::of(touch);
        let Some(released) = self.words.get(&word) else { return };
        let is_of_this_block = released.block == self.place_of(thread).0;
        let is_of_this_cluster = self.blocks.contains(&released.block);
        let own = &mut self.threads[thread];
        let acquires = touch.access.order.acquires() || touch.effect == Effect::Update;
        let into = if acquires { &mut own.known } else { &mut own.seen };
        // What an earlier cluster has left at a shared address was in other memory.
        if is_of_this_cluster || !word.is_shared {
            into.join(&released.to_device);
        }
        if is_of_this_cluster {
            into.join(&released.to_cluster);
        }
        if is_of_this_block {
            into.join(&released.to_block);
        }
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
            self.snapshot(thread, touch.access.scope)
        } else {
            self.threads[thread].fenced.clone()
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
        released.to_cluster.join(&own.to_cluster);
        released.to_block.join(&own.to_block);
        released.to_device.join(&own.to_device);
    }
}
