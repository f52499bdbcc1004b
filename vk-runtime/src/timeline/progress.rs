//! How far a timeline has come, as other timelines see it.
//!
//! A *position* counts the entries that a timeline has been given. Nothing here takes a timeline's own lock, so two
//! timelines can follow each other.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};

use crate::gpu::lock;

/// What waits for a [`Point`].
pub trait Follower: Send + Sync {
    /// The work before the point is on a queue.
    fn on_submitted(&self);
    /// It is done.
    fn on_completed(&self);
}

#[derive(Default)]
pub struct Progress {
    submitted: AtomicU64,
    completed: AtomicU64,
    /// By the position that they wait for.
    followers: Mutex<BTreeMap<u64, Vec<Weak<dyn Follower>>>>,
    followed_position_completed: Condvar,
}

impl Progress {
    pub fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    /// The caller must hold no timeline's lock.
    pub fn announce_submitted(&self, position: u64) {
        let before = self.submitted.fetch_max(position, Ordering::AcqRel);
        if before >= position {
            return;
        }
        let followers = lock(&self.followers);
        let concerned = followers.range(before + 1..=position).flat_map(|(_, followers)| followers);
        let concerned: Vec<_> = concerned.filter_map(Weak::upgrade).collect();
        drop(followers);
        concerned.iter().for_each(|follower| follower.on_submitted());
    }

    /// [`Progress::announce_completed`] must follow.
    pub fn set_completed(&self, position: u64) {
        self.completed.store(position, Ordering::Release);
    }

    /// The caller must hold no timeline's lock.
    pub fn announce_completed(&self) {
        let mut followers = lock(&self.followers);
        let still_waiting = followers.split_off(&(self.completed() + 1));
        let released = std::mem::replace(&mut *followers, still_waiting);
        drop(followers);
        if !released.is_empty() {
            self.followed_position_completed.notify_all();
        }
        for follower in released.values().flatten().filter_map(Weak::upgrade) {
            follower.on_completed();
        }
    }
}

/// A position on a timeline.
#[derive(Clone)]
pub struct Point {
    pub progress: Arc<Progress>,
    pub position: u64,
}

impl Point {
    pub fn is_submitted(&self) -> bool {
        self.progress.submitted.load(Ordering::Acquire) >= self.position
    }

    pub fn is_completed(&self) -> bool {
        self.progress.completed() >= self.position
    }

    /// Adds a follower, unless the point is completed. Tells whether it did.
    pub fn add_follower(&self, follower: Weak<dyn Follower>) -> bool {
        let mut followers = lock(&self.progress.followers);
        let is_ahead = !self.is_completed();
        if is_ahead {
            followers.entry(self.position).or_default().push(follower);
        }
        is_ahead
    }

    /// Waits until it is completed. It must have been given a follower.
    pub fn wait(&self) {
        let followers = lock(&self.progress.followers);
        let waited =
            self.progress.followed_position_completed.wait_while(followers, |_| !self.is_completed());
        drop(waited.unwrap_or_else(PoisonError::into_inner));
    }
}
