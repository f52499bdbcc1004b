//! What happens before what, by vector clocks.
//!
//! A thread's time goes up whenever it publishes what it has done. Clocks share their rows until they differ, so a
//! kernel that never synchronises pays nothing for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use ptxvk_ptx::{Scope, Space};
use rustc_hash::FxHashMap;

use super::Actor;
use crate::access::{Effect, Touch};

/// For some blocks, the time up to which each of their threads is known of.
#[derive(Clone, Default)]
pub struct Clock(Option<Arc<BTreeMap<u32, Arc<Vec<u32>>>>>);

impl Clock {
    fn rows(&mut self) -> &mut BTreeMap<u32, Arc<Vec<u32>>> {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    fn is(&self, other: &Clock) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    fn join(&mut self, other: &Clock) {
        let (Some(_), Some(rows), false) = (&self.0, &other.0, self.is(other)) else {
            self.0 = self.0.take().or(other.0.clone());
            return;
        };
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

/// What has been released to the block that is running, and to all.
#[derive(Clone, Default)]
struct Released {
    block: (u32, Clock),
    device: Clock,
}

#[derive(Clone, Default)]
struct Knowledge {
    time: u32,
    known: Clock,
    /// What its reads have seen, which its next fence acquires, and what its last fences have released.
    seen: Clock,
    fenced: Released,
}

#[derive(Default)]
pub struct Clocks {
    block: u32,
    threads: Vec<Knowledge>,
    /// By whether they are shared, and their addresses.
    words: FxHashMap<(bool, u64), Released>,
    pub barriers: [Clock; 16],
}

impl Clocks {
    pub fn start_block(&mut self, block: u32, threads: usize) {
        (self.block, self.threads, self.barriers) =
            (block, vec![Knowledge { time: 1, ..Knowledge::default() }; threads], Default::default());
    }

    pub fn time(&self, thread: usize) -> u32 {
        self.threads[thread].time
    }

    /// Whether what an actor did at a time of its own happens before all that a thread does now.
    pub fn precedes(&self, actor: Actor, time: u32, thread: usize) -> bool {
        let row = || self.threads[thread].known.0.as_ref()?.get(&actor.block);
        (actor.block, usize::from(actor.thread)) == (self.block, thread)
            || row().is_some_and(|row| row[usize::from(actor.thread)] >= time)
    }

    /// Adds to a clock all that some threads know and have done.
    pub fn publish(&mut self, threads: impl IntoIterator<Item = usize>, into: &mut Clock) {
        let (count, mut last) = (self.threads.len(), Clock::default());
        for thread in threads {
            let own = &mut self.threads[thread];
            if !own.known.is(&last) {
                into.join(&own.known);
                last = own.known.clone();
            }
            Arc::make_mut(into.rows().entry(self.block).or_insert_with(|| Arc::new(vec![0; count])))
                [thread] = own.time;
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
        let device =
            if scope == Scope::Device { clock.clone() } else { self.threads[thread].fenced.device.clone() };
        Released { block: (self.block, clock), device }
    }

    pub fn fence(&mut self, thread: usize, scope: Scope) {
        let own = &mut self.threads[thread];
        own.known.join(&std::mem::take(&mut own.seen));
        self.threads[thread].fenced = self.snapshot(thread, scope);
    }

    /// An atomic counts as acquiring without a fence after it, as it does on NVIDIA's hardware.
    pub fn acquire(&mut self, thread: usize, touch: Touch) {
        let key = (touch.location.space == Space::Shared, touch.location.address);
        if touch.access.order.is_strong()
            && touch.effect != Effect::Write
            && let Some(word) = self.words.get(&key)
        {
            let own = &mut self.threads[thread];
            let into = if touch.access.order.acquires() || touch.effect == Effect::Update {
                &mut own.known
            } else {
                &mut own.seen
            };
            if !key.0 || word.block.0 == self.block {
                into.join(&word.device);
            }
            if word.block.0 == self.block {
                into.join(&word.block.1);
            }
        }
    }

    /// An update carries on what was released before it, and a store does not.
    pub fn release(&mut self, thread: usize, touch: Touch) {
        let (key, order) =
            ((touch.location.space == Space::Shared, touch.location.address), touch.access.order);
        if touch.effect == Effect::Read || (self.words.is_empty() && !order.is_strong()) {
            return;
        }
        if touch.effect == Effect::Write {
            self.words.remove(&key);
        }
        let own = if order.releases() {
            self.snapshot(thread, touch.access.scope)
        } else {
            self.threads[thread].fenced.clone()
        };
        if order.is_strong() && own.block.1.0.is_some() {
            let word = self.words.entry(key).or_default();
            if word.block.0 != self.block {
                *word = Released {
                    block: (self.block, Clock::default()),
                    device: if key.0 { Clock::default() } else { word.device.clone() },
                };
            }
            word.block.1.join(&own.block.1);
            word.device.join(&own.device);
        }
    }
}
