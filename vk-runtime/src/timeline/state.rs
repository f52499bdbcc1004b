//! What a timeline consists of.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ptxvk_translator::printing::Printed;

use super::backlog::{Backlog, Plan};
use super::batch::SpareBatches;
use super::flight::Flight;
use super::progress::Progress;
use crate::context::Context;
use crate::error::Error;
use crate::queues::Lease;

pub struct Timeline {
    pub context: Arc<Context>,
    pub(super) spare_batches: Arc<SpareBatches>,
    pub(super) progress: Arc<Progress>,
    /// Whether it is the one that prepares memory for all others.
    pub(super) is_setup: bool,
    pub(super) state: Mutex<State>,
    /// Wakes the timeline's thread.
    pub(super) work_is_due: Condvar,
    /// Wakes the program's threads.
    pub(super) has_moved: Condvar,
    pub(super) printed: Mutex<Printed>,
}

#[derive(Default)]
pub struct State {
    pub backlog: Backlog,
    /// What has left the backlog, and has found no batch yet.
    pub postponed: Option<Plan>,
    /// Oldest first, without those that a thread is submitting or landing.
    pub flights: VecDeque<Flight>,
    pub is_submitting: bool,
    pub is_landing: bool,
    pub is_calling: bool,
    /// That of the flights. A timeline without any is free to choose again.
    pub queue: Weak<Lease>,
    pub last_landing: Option<Instant>,
    pub staged_bytes: u64,

    /// The first that has not been reported.
    pub fault: Option<Error>,
    /// Those of events that are not done, by ascending position.
    pub outcomes: VecDeque<(u64, Arc<OnceLock<Outcome>>)>,
    /// The time that all its batches have taken, and how many callers need that to be the device's own.
    pub busy: Duration,
    pub measurers: usize,
    /// Whether it has not moved since a thread gave up waiting for that.
    pub is_stalled: bool,

    pub thread: Option<JoinHandle<()>>,
    pub is_thread_asleep: bool,
    pub sleeping_waiters: usize,
    /// No more work will come.
    pub is_closed: bool,
}

/// How things stood at a position.
pub struct Outcome {
    pub fault: Option<Error>,
    /// The device's clock, if a batch ended there.
    pub time: Option<Duration>,
}

pub type Locked<'a> = MutexGuard<'a, State>;

impl State {
    pub fn batches_in_flight(&self) -> usize {
        self.flights.len() + usize::from(self.is_submitting) + usize::from(self.is_landing)
    }

    /// Whether all that has left the backlog is done.
    pub fn is_drained(&self) -> bool {
        self.batches_in_flight() == 0 && self.postponed.is_none() && !self.is_calling
    }

    pub fn is_idle(&self) -> bool {
        self.is_drained() && self.backlog.len() == 0
    }

    pub fn is_on_own_thread(&self) -> bool {
        self.thread.as_ref().is_some_and(|own| own.thread().id() == thread::current().id())
    }
}
