//! A timeline's own thread, and the handle whose drop lets that end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::batch::SpareBatches;
use super::exit;
use super::state::{Locked, Timeline};
use super::work::HostFunction;
use crate::context::Context;
use crate::error::{Error, Result};
use crate::gpu::lock;

/// How long a timeline keeps its thread without work.
const LINGER: Duration = Duration::from_secs(1);

/// Host functions and the driver's compiler run on it, and count on as much as a C program's threads have.
const STACK_BYTES: usize = 8 << 20;

impl Timeline {
    pub(super) fn spawn(self: &Arc<Self>) -> Result<JoinHandle<()>> {
        let timeline = self.clone();
        let serve = move || {
            timeline.serve();
            // This may be the last owner of the device, which must not be destroyed while the process exits.
            let _busy = exit::Busy::new();
            if exit::is_paused() { std::mem::forget(timeline) } else { drop(timeline) }
        };
        let spawned =
            thread::Builder::new().name("ptxvk stream".to_owned()).stack_size(STACK_BYTES).spawn(serve);
        spawned.map_err(|error| Error::OutOfMemory(format!("cannot start a stream's thread: {error}")))
    }

    fn serve(&self) {
        let mut state = lock(&self.state);
        loop {
            // The lock is held from the last look at the backlog to the sleep, so no wake-up is missed.
            state = self.submit(state);
            if !state.is_landing && !state.flights.is_empty() {
                state = self.land(state);
            } else if state.is_drained() && !state.is_idle() && exit::is_paused() {
                drop(state);
                exit::sleep_while_paused();
                state = lock(&self.state);
            } else if state.is_drained()
                && let Some(position) = state.backlog.take_finished_wait()
            {
                state = self.complete(state, position, None);
            } else if state.is_drained()
                && let Some((function, position)) = state.backlog.take_call()
            {
                state = self.call(state, function, position);
            } else if state.is_idle() && state.is_closed {
                return;
            } else {
                state.is_thread_asleep = true;
                let slept =
                    self.work_is_due.wait_timeout(state, LINGER).unwrap_or_else(PoisonError::into_inner);
                state = slept.0;
                state.is_thread_asleep = false;
                if slept.1.timed_out() && state.is_idle() {
                    state.thread = None;
                    return;
                }
            }
        }
    }

    fn call<'a>(&'a self, mut state: Locked<'a>, function: HostFunction, position: u64) -> Locked<'a> {
        state.is_calling = true;
        let fault = self.context.gpu.check_alive().err().or_else(|| state.fault.clone());
        drop(state);

        let has_panicked = catch_unwind(AssertUnwindSafe(|| function(fault.as_ref()))).is_err();
        self.context.retirement.release(self.id(), position);

        let mut state = lock(&self.state);
        state.is_calling = false;
        if has_panicked {
            state.fault.get_or_insert_with(|| Error::Invalid("a host function has panicked".to_owned()));
        }
        self.complete(state, position, None)
    }
}

/// The right to give a timeline work. Dropping it does not wait, and what has been queued still runs.
pub struct Owner(Arc<Timeline>);

impl Owner {
    /// A device's first timeline, which prepares memory for all others.
    pub fn for_setup(context: &Arc<Context>) -> Result<Owner> {
        let spare_batches = Arc::new(SpareBatches::new(&context.gpu, &context.allocator)?);
        Ok(Owner::new(context, &spare_batches, true))
    }

    /// It has no thread, no batch and no memory until it is given work.
    fn new(context: &Arc<Context>, spare_batches: &Arc<SpareBatches>, is_setup: bool) -> Owner {
        Owner(Arc::new(Timeline {
            context: context.clone(),
            spare_batches: spare_batches.clone(),
            progress: Arc::default(),
            is_setup,
            state: Mutex::default(),
            work_is_due: Condvar::new(),
            has_moved: Condvar::new(),
            printed: Mutex::default(),
        }))
    }

    /// A new timeline of the same device, for a stream.
    pub fn sibling(&self) -> Owner {
        Owner::new(&self.context, &self.spare_batches, false)
    }
}

impl std::ops::Deref for Owner {
    type Target = Arc<Timeline>;

    fn deref(&self) -> &Arc<Timeline> {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        self.wake_thread(&mut state);
        // An idle thread ends at once. Joining it lets the program's last handle destroy the device, as it expects.
        let can_join = state.is_idle() && !state.is_on_own_thread();
        let thread = state.thread.take_if(|_| can_join);
        drop(state);
        drop(thread.map(JoinHandle::join));
    }
}
