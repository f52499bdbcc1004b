//! The steps that move a timeline's work along. Any thread may take them, and each lets go of the lock for its slow part.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use super::backlog::Plan;
use super::exit;
use super::flight::Flight;
use super::progress::Follower;
use super::state::{Locked, Outcome, State, Timeline};
use crate::error::Error;
use crate::gpu::lock;

/// The batches in flight: one that runs, one that follows without a gap, and one in case that is very short.
const RING: usize = 3;

impl Timeline {
    /// Submits what is ready, as far as the ring has room.
    pub(super) fn submit<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        while !state.is_submitting && !state.is_calling && state.batches_in_flight() < RING {
            // In this order, either the exit waits for this submission, or the submission sees the exit.
            let _busy = exit::Busy::new();
            if exit::is_paused() {
                break;
            }
            let Some(plan) = state.postponed.take().or_else(|| state.backlog.plan(&self.context.info)) else {
                break;
            };
            let queue = state.queue.upgrade().unwrap_or_else(|| self.context.gpu.queues.lease(self.is_setup));
            state.queue = Arc::downgrade(&queue);
            state.is_submitting = true;
            let is_measured = state.measurers > 0;
            drop(state);

            let batch = self.spare_batches.take(&self.context.gpu, &self.context.allocator);
            if matches!(batch, Err(Error::OutOfMemory(_))) {
                return self.postpone(plan);
            }
            let end = plan.end;
            let flight = Flight::submit(&self.context, batch, plan, queue, is_measured);
            self.progress.announce_submitted(end);

            state = lock(&self.state);
            state.is_submitting = false;
            state.flights.push_back(flight);
            self.wake_thread(&mut state);
        }
        state
    }

    /// Keeps a plan for which the heap has no batch. It is tried again when one of this timeline's lands, or when the
    /// thread next looks for work.
    fn postpone(&self, plan: Plan) -> Locked<'_> {
        let mut state = lock(&self.state);
        state.is_submitting = false;
        state.postponed = Some(plan);
        self.wake_thread(&mut state);
        state
    }

    /// Waits for the oldest batch, which no other thread may be doing.
    pub(super) fn land<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        let flight = state.flights.pop_front().expect("the caller has seen a flight");
        state.is_landing = true;
        let previous_end = state.last_landing;
        drop(state);

        // Memory is freed first, so that whoever has waited can allocate it again.
        let _busy = exit::Busy::new();
        let landing = flight.land(&self.context, &self.spare_batches, previous_end, &self.printed);
        self.context.retirement.release(self.id(), landing.end);

        let mut state = lock(&self.state);
        state.is_landing = false;
        state.last_landing = Some(Instant::now());
        state.busy += landing.duration;
        state.staged_bytes -= landing.staged_bytes;
        if let Some(blocks) = landing.slice_blocks {
            state.backlog.on_slice_finished(blocks, landing.duration);
        }
        if landing.has_read_log {
            state.backlog.on_log_read();
        }
        state.fault = state.fault.take().or(landing.fault);
        self.complete(state, landing.end, Some(landing.end_time))
    }

    /// Tells everyone that a position is done, and submits what has waited for that.
    pub(super) fn complete<'a>(
        &'a self,
        mut state: Locked<'a>,
        position: u64,
        time: Option<Duration>,
    ) -> Locked<'a> {
        while let Some((_, outcome)) = state.outcomes.pop_front_if(|(marked, _)| *marked <= position) {
            outcome.get_or_init(|| Outcome { fault: state.fault.clone(), time });
        }
        self.progress.set_completed(position);
        state.is_stalled = false;
        if state.sleeping_waiters > 0 {
            self.has_moved.notify_all();
        }
        if !state.is_idle() || state.is_closed {
            self.wake_thread(&mut state);
        }
        drop(state);
        self.progress.announce_completed();
        self.submit(lock(&self.state))
    }

    pub(super) fn sleep<'a>(&'a self, mut state: Locked<'a>, patience: Duration) -> Locked<'a> {
        state.sleeping_waiters += 1;
        let (mut state, _) =
            self.has_moved.wait_timeout(state, patience).unwrap_or_else(PoisonError::into_inner);
        state.sleeping_waiters -= 1;
        state
    }

    pub(super) fn wake_thread(&self, state: &mut State) {
        if std::mem::take(&mut state.is_thread_asleep) {
            self.work_is_due.notify_one();
        }
    }

    /// What tells it from the device's other timelines.
    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

impl Follower for Timeline {
    fn on_submitted(&self) {
        // To submit here would tell this timeline's followers in turn, to any depth.
        self.wake_thread(&mut lock(&self.state));
    }

    fn on_completed(&self) {
        // The thread may be waiting for a batch, and the next should be on the queue before that ends.
        let mut state = self.submit(lock(&self.state));
        self.wake_thread(&mut state);
    }
}
