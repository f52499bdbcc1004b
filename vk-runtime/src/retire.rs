//! Keeps memory that has been dropped until the work that may use it is done.
//!
//! A kernel can follow pointers that are stored in memory, so nobody knows which buffers a launch uses. Any launch that
//! was queued between a buffer's allocation and its drop may. An earlier one does not count, so a stream that waits for
//! a long time does not keep all that the program frees meanwhile. The same goes for host functions and mapped buffers.
//! Copies and fills own the buffers that they name.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::gpu::lock;

/// The most things that are kept for a moment without launches, which may never come.
const MOST_KEPT_UNTIL_IDLE: usize = 64;

type Kept = Arc<dyn Send + Sync>;

#[derive(Default)]
pub struct Retirement(Mutex<State>);

#[derive(Default)]
struct State {
    /// Counts allocations, and so orders them among work.
    allocations: u64,
    launches: Users,
    host_functions: Users,
    kept_until_idle: Vec<Kept>,
}

/// The timelines that have unfinished work of one kind, by their ids.
#[derive(Default)]
struct Users(FxHashMap<usize, User>);

#[derive(Default)]
struct User {
    /// The position of its last such work.
    position: u64,
    /// How many allocations had been made before that.
    allocations: u64,
    /// What it keeps alive, each until a position, in ascending order.
    kept: VecDeque<(u64, Kept)>,
}

impl Users {
    fn note(&mut self, timeline: usize, position: u64, allocations: u64) {
        let user = self.0.entry(timeline).or_default();
        user.position = position;
        user.allocations = allocations;
    }

    /// Has an allocation kept by all work that came after it.
    fn keep(&mut self, number: u64, allocation: &Kept) {
        for user in self.0.values_mut().filter(|user| user.allocations >= number) {
            user.kept.push_back((user.position, allocation.clone()));
        }
    }

    fn release(&mut self, timeline: usize, position: u64, released: &mut Vec<Kept>) {
        let Some(user) = self.0.get_mut(&timeline) else { return };
        while let Some((_, kept)) = user.kept.pop_front_if(|(until, _)| *until <= position) {
            released.push(kept);
        }
        if user.position <= position {
            self.0.remove(&timeline);
        }
    }
}

impl Retirement {
    pub fn note_launch(&self, timeline: usize, position: u64) {
        let state = &mut *lock(&self.0);
        state.launches.note(timeline, position, state.allocations);
    }

    pub fn note_host_function(&self, timeline: usize, position: u64) {
        let state = &mut *lock(&self.0);
        state.host_functions.note(timeline, position, state.allocations);
    }

    pub fn has_unfinished_launches(&self) -> bool {
        !lock(&self.0).launches.0.is_empty()
    }

    /// Drops something when no launch is unfinished.
    pub fn keep_until_idle(&self, kept: Kept) {
        let mut state = lock(&self.0);
        if !state.launches.0.is_empty() && state.kept_until_idle.len() < MOST_KEPT_UNTIL_IDLE {
            state.kept_until_idle.push(kept);
        }
    }

    /// A timeline has completed a position.
    pub fn release(&self, timeline: usize, position: u64) {
        let mut released = Vec::new();
        let mut state = lock(&self.0);
        state.launches.release(timeline, position, &mut released);
        state.host_functions.release(timeline, position, &mut released);
        if state.launches.0.is_empty() {
            released.append(&mut state.kept_until_idle);
        }
        // Freeing may call the driver.
        drop(state);
        drop(released);
    }
}

/// Owns memory that queued work may be using.
pub struct Retiring<T: Send + Sync + 'static> {
    pub inner: Arc<T>,
    /// Its place among the allocations, from 1 on.
    number: u64,
    is_mapped: bool,
    retirement: Arc<Retirement>,
}

impl<T: Send + Sync> Retiring<T> {
    pub fn new(retirement: &Arc<Retirement>, inner: Arc<T>, is_mapped: bool) -> Self {
        let mut state = lock(&retirement.0);
        state.allocations += 1;
        Retiring { inner, number: state.allocations, is_mapped, retirement: retirement.clone() }
    }
}

impl<T: Send + Sync> Drop for Retiring<T> {
    fn drop(&mut self) {
        let allocation: Kept = self.inner.clone();
        let mut state = lock(&self.retirement.0);
        state.launches.keep(self.number, &allocation);
        if self.is_mapped {
            state.host_functions.keep(self.number, &allocation);
        }
    }
}
