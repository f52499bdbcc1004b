//! Keeps what has been dropped until the work that was queued before is done.
//!
//! A kernel can follow pointers that are stored in memory, so nobody knows which buffers a launch uses. Any
//! batch of commands that was open when a buffer was dropped may use it.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use crate::gpu::lock;

#[derive(Default)]
pub struct Retirement(Mutex<State>);

#[derive(Default)]
struct State {
    next_batch: u64,
    open_batches: BTreeSet<u64>,
    /// Each with the first batch that cannot use it.
    waiting: VecDeque<(u64, Box<dyn Send>)>,
}

impl State {
    fn release(&mut self) {
        let oldest = self.open_batches.first().copied().unwrap_or(u64::MAX);
        while self.waiting.pop_front_if(|(first_free, _)| *first_free <= oldest).is_some() {}
    }
}

impl Retirement {
    pub fn open_batch(&self) -> u64 {
        let mut state = lock(&self.0);
        let batch = state.next_batch;
        state.next_batch += 1;
        state.open_batches.insert(batch);
        batch
    }

    pub fn close_batch(&self, batch: u64) {
        let mut state = lock(&self.0);
        state.open_batches.remove(&batch);
        state.release();
    }
}

/// Owns something that the device may be using.
pub struct Retiring<T: Send + 'static> {
    inner: Option<T>,
    retirement: Arc<Retirement>,
}

impl<T: Send> Retiring<T> {
    pub fn new(retirement: &Arc<Retirement>, inner: T) -> Self {
        Retiring { inner: Some(inner), retirement: retirement.clone() }
    }
}

impl<T: Send> std::ops::Deref for Retiring<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.inner.as_ref().expect("it is taken only on drop")
    }
}

impl<T: Send> Drop for Retiring<T> {
    fn drop(&mut self) {
        let mut state = lock(&self.retirement.0);
        let first_free = state.next_batch;
        state.waiting.push_back((first_free, Box::new(self.inner.take())));
        state.release();
    }
}
