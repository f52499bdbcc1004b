//! Keeps memory that has been dropped until the launches that may use it are done.
//!
//! A kernel can follow pointers that are stored in memory, so nobody knows which buffers a launch uses. Any launch that
//! was queued between a buffer's allocation and its drop may. An earlier one does not count, so a stream that waits for
//! a long time does not keep all that the program frees meanwhile. Copies and fills own the buffers that they name.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::gpu::lock;

#[derive(Default)]
pub struct Retirement(Mutex<State>);

#[derive(Default)]
struct State {
    /// Counts allocations, and so orders them among launches.
    allocations: u64,
    /// The timelines that have unfinished launches, by their ids.
    users: FxHashMap<usize, User>,
}

#[derive(Default)]
struct User {
    /// The position of its last launch.
    position: u64,
    /// How many allocations had been made before that.
    allocations: u64,
    /// What it keeps alive, each until a position, in ascending order.
    kept: VecDeque<(u64, Arc<dyn Send + Sync>)>,
}

impl Retirement {
    pub fn note_launch(&self, timeline: usize, position: u64) {
        let mut state = lock(&self.0);
        let allocations = state.allocations;
        let user = state.users.entry(timeline).or_default();
        user.position = position;
        user.allocations = allocations;
    }

    /// A timeline has completed a position.
    pub fn release(&self, timeline: usize, position: u64) {
        let mut state = lock(&self.0);
        let Some(user) = state.users.get_mut(&timeline) else { return };
        let count = user.kept.partition_point(|(until, _)| *until <= position);
        let released: Vec<_> = user.kept.drain(..count).collect();
        if user.position <= position {
            state.users.remove(&timeline);
        }
        // Freeing may call the driver.
        drop(state);
        drop(released);
    }
}

/// Owns memory that kernels may be using.
pub struct Retiring<T: Send + Sync + 'static> {
    pub inner: Arc<T>,
    /// Its place among the allocations, from 1 on.
    number: u64,
    retirement: Arc<Retirement>,
}

impl<T: Send + Sync> Retiring<T> {
    pub fn new(retirement: &Arc<Retirement>, inner: Arc<T>) -> Self {
        let mut state = lock(&retirement.0);
        state.allocations += 1;
        Retiring { inner, number: state.allocations, retirement: retirement.clone() }
    }
}

impl<T: Send + Sync> Drop for Retiring<T> {
    fn drop(&mut self) {
        let mut state = lock(&self.retirement.0);
        for user in state.users.values_mut().filter(|user| user.allocations >= self.number) {
            user.kept.push_back((user.position, self.inner.clone()));
        }
    }
}
