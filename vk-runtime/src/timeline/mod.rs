//! Runs a stream's work in order, while the program goes on.
//!
//! Work is pushed on a [backlog](backlog), and taken from there in batches, of which a few are in flight at a time.
//! Three kinds of thread move it along, and each does whatever is due:
//!
//! - One that queues work submits it at once, if the ring of batches has room.
//! - The timeline's own waits for the oldest batch, submits what has gathered meanwhile, and runs host functions.
//! - One that waits for the timeline lands batches itself, which spares it a second wake-up.
//!
//! Nothing that waits for another timeline or for the host is ever submitted, so it cannot block a queue that others
//! share. The lock is never held during a Vulkan call, a wait, a host function, or the dropping of work.

mod backlog;
mod batch;
pub mod exit;
mod flight;
mod progress;
mod work;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ptxvk_translator::printing::Printed;

use self::backlog::Backlog;
use self::batch::SpareBatches;
use self::flight::Flight;
use self::progress::{Follower, Point, Progress};
use self::work::Wait;
pub use self::work::{Command, Launch, Parameters, Work};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::gpu::lock;
use crate::queues::Lease;

/// The batches in flight: one that runs, one that follows without a gap, and one in case that is very short.
const RING: usize = 3;

/// With this many entries in its backlog, or this much staging memory, a timeline is full.
const FULL_ENTRIES: usize = 8192;
const FULL_STAGED_BYTES: u64 = 256 << 20;

/// A timeline that has not moved for this long may be waiting for the very thread that wants to give it more.
const STALL: Duration = Duration::from_millis(500);

/// How long a timeline keeps its thread without work.
const LINGER: Duration = Duration::from_secs(1);

pub struct Timeline {
    pub context: Arc<Context>,
    spare_batches: Arc<SpareBatches>,
    progress: Arc<Progress>,
    /// Whether it is the one that prepares memory for all others.
    is_setup: bool,
    state: Mutex<State>,
    /// Wakes the timeline's thread.
    work_is_due: Condvar,
    /// Wakes the program's threads.
    has_moved: Condvar,
    printed: Mutex<Printed>,
}

#[derive(Default)]
struct State {
    backlog: Backlog,
    /// Oldest first, without those that a thread is submitting or landing.
    flights: VecDeque<Flight>,
    is_submitting: bool,
    is_landing: bool,
    is_calling: bool,
    /// That of the flights. A timeline without any is free to choose again.
    queue: Weak<Lease>,
    last_landing: Option<Instant>,
    staged_bytes: u64,

    /// The first that has not been reported.
    fault: Option<Error>,
    /// Those of events that are not done, by ascending position.
    outcomes: VecDeque<(u64, Arc<OnceLock<Outcome>>)>,
    /// The time that all its batches have taken, and how many callers need that to be the device's own.
    busy: Duration,
    measurers: usize,
    /// Whether it has not moved since a thread gave up waiting for that.
    is_stalled: bool,

    thread: Option<JoinHandle<()>>,
    is_thread_asleep: bool,
    sleeping_waiters: usize,
    /// No more work will come.
    is_closed: bool,
}

/// How things stood at a position.
pub struct Outcome {
    pub fault: Option<Error>,
    /// The device's clock, if a batch ended there.
    pub time: Option<Duration>,
}

type Locked<'a> = MutexGuard<'a, State>;

impl State {
    fn batches_in_flight(&self) -> usize {
        self.flights.len() + usize::from(self.is_submitting) + usize::from(self.is_landing)
    }

    /// Whether all that has left the backlog is done.
    fn is_drained(&self) -> bool {
        self.batches_in_flight() == 0 && !self.is_calling
    }

    fn is_idle(&self) -> bool {
        self.is_drained() && self.backlog.len() == 0
    }

    fn is_on_own_thread(&self) -> bool {
        self.thread.as_ref().is_some_and(|own| own.thread().id() == thread::current().id())
    }
}

/// What the program's threads call.
impl Timeline {
    /// Queues work, and gives the position after it. It does not wait.
    pub fn push(self: &Arc<Self>, work: Work) -> Result<u64> {
        let mut state = lock(&self.state);
        self.push_locked(&mut state, work)?;
        let position = state.backlog.end();
        drop(self.submit(state));
        Ok(position)
    }

    /// The same for work that will be waited for, without waiting for any later work.
    pub fn push_to_wait(self: &Arc<Self>, work: Work) -> Result<u64> {
        let mut state = lock(&self.state);
        self.push_locked(&mut state, work)?;
        state.backlog.end_batch();
        let position = state.backlog.end();
        drop(self.submit(state));
        Ok(position)
    }

    fn push_locked(self: &Arc<Self>, state: &mut State, work: Work) -> Result<()> {
        exit::resume();
        if state.thread.is_none() {
            state.thread = Some(self.spawn()?);
        }
        let position = state.backlog.end() + 1;
        match &work {
            Work::Launch(_) => self.context.retirement.note_launch(self.id(), position),
            Work::Command(command) => state.staged_bytes += command.staged_bytes,
            Work::Timestamp | Work::Wait(_) | Work::Call(_) => {}
        }
        // Work for the host needs the thread. For any other, the submission will wake it.
        let is_for_host = matches!(work, Work::Wait(_) | Work::Call(_));
        state.backlog.push(work);
        if state.backlog.len() == 1 && (is_for_host || exit::is_paused()) {
            self.wake_thread(state);
        }
        Ok(())
    }

    /// Makes later work wait for a point of another timeline, on this device or another.
    pub fn wait_for(self: &Arc<Self>, other: &Timeline, position: u64) -> Result<()> {
        let point = other.point(position);
        let follower = Arc::downgrade(self);
        if std::ptr::eq(&**self, other) || !point.add_follower(follower) {
            return Ok(());
        }
        let shares_queue = Arc::ptr_eq(&self.context, &other.context) && self.context.gpu.queues.is_single();
        self.push(Work::Wait(Wait { point, shares_queue })).map(drop)
    }

    /// The end of the work so far, and where to learn how things stood there.
    pub fn mark(self: &Arc<Self>, with_timestamp: bool) -> Result<(u64, Arc<OnceLock<Outcome>>)> {
        let mut state = lock(&self.state);
        if with_timestamp {
            self.push_locked(&mut state, Work::Timestamp)?;
        }
        let position = state.backlog.end();
        if state.is_idle() {
            return Ok((position, Arc::new(Outcome { fault: state.fault.clone(), time: None }.into())));
        }
        state.backlog.end_batch();
        // Marks of one position share an outcome, so that a timeline that is held does not grow by them.
        if state.outcomes.back().is_none_or(|(last, _)| *last != position) {
            state.outcomes.push_back((position, Arc::default()));
        }
        let outcome = state.outcomes[state.outcomes.len() - 1].1.clone();
        drop(self.submit(state));
        Ok((position, outcome))
    }

    /// The end of the work so far.
    pub fn end(&self) -> u64 {
        lock(&self.state).backlog.end()
    }

    /// The end of the work so far, which can then be waited for without waiting for any later work.
    pub fn end_batch(&self) -> u64 {
        let mut state = lock(&self.state);
        state.backlog.end_batch();
        state.backlog.end()
    }

    fn point(&self, position: u64) -> Point {
        Point { progress: self.progress.clone(), position }
    }

    pub fn has_completed(&self, position: u64) -> bool {
        exit::resume();
        self.progress.completed() >= position
    }

    /// Waits for a position at which a batch ends.
    pub fn wait_until(&self, position: u64) -> Result<()> {
        if self.has_completed(position) {
            return Ok(());
        }
        let _waiting = exit::Waiting::new();
        let mut state = lock(&self.state);
        if state.is_on_own_thread() {
            return Err(Error::Invalid("a host function cannot wait for its own stream".to_owned()));
        }
        while self.progress.completed() < position {
            state = if state.is_landing || state.flights.is_empty() {
                self.sleep(state, Duration::MAX)
            } else {
                self.land(state)
            };
        }
        Ok(())
    }

    /// Waits while the timeline is full, as long as it keeps moving. So the memory of a program that runs ahead of the
    /// device stays flat, and yet a timeline that is held takes any amount of work.
    pub fn make_room(&self) {
        let mut state = lock(&self.state);
        while (state.backlog.len() >= FULL_ENTRIES || state.staged_bytes >= FULL_STAGED_BYTES)
            && !state.is_stalled
        {
            state = self.sleep_until_moved(state);
        }
    }

    /// Waits until some more work is done, and tells whether any was.
    pub fn wait_for_movement(&self) -> bool {
        let state = lock(&self.state);
        !state.is_idle() && !self.sleep_until_moved(state).is_stalled
    }

    fn sleep_until_moved<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        let _waiting = exit::Waiting::new();
        let (start, completed) = (Instant::now(), self.progress.completed());
        let last_landing = state.last_landing;
        while self.progress.completed() == completed && state.last_landing == last_landing {
            let Some(patience) = STALL.checked_sub(start.elapsed()) else {
                state.is_stalled = true;
                break;
            };
            state = self.sleep(state, patience);
        }
        state
    }

    /// Gives the fault that has not been reported, once.
    pub fn take_fault(&self) -> Result<()> {
        self.context.gpu.check_alive()?;
        lock(&self.state).fault.take().map_or(Ok(()), Err)
    }

    pub fn take_printed(&self) -> Printed {
        std::mem::take(&mut lock(&self.printed))
    }

    /// The time that the device takes for the batches that end during `work`.
    pub fn measure(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let mut state = lock(&self.state);
        state.measurers += 1;
        let start = state.busy;
        drop(state);
        let result = work();
        let mut state = lock(&self.state);
        state.measurers -= 1;
        result.map(|()| state.busy - start)
    }
}

/// The steps, which any thread may take. Each lets go of the lock for its slow part.
impl Timeline {
    /// Submits what is ready, as far as the ring has room.
    fn submit<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        while !state.is_submitting
            && !state.is_calling
            && state.batches_in_flight() < RING
            && !exit::is_paused()
        {
            let Some(plan) = state.backlog.plan(&self.context.info) else { break };
            let queue = state.queue.upgrade().unwrap_or_else(|| self.context.gpu.queues.lease(self.is_setup));
            state.queue = Arc::downgrade(&queue);
            state.is_submitting = true;
            let is_measured = state.measurers > 0;
            drop(state);

            let end = plan.end;
            let flight = Flight::submit(&self.context, &self.spare_batches, plan, queue, is_measured);
            self.progress.announce_submitted(end);

            state = lock(&self.state);
            state.is_submitting = false;
            state.flights.push_back(flight);
            self.wake_thread(&mut state);
        }
        state
    }

    /// Waits for the oldest batch, which no other thread may be doing.
    fn land<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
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
    fn complete<'a>(&'a self, mut state: Locked<'a>, position: u64, time: Option<Duration>) -> Locked<'a> {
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

    fn sleep<'a>(&'a self, mut state: Locked<'a>, patience: Duration) -> Locked<'a> {
        state.sleeping_waiters += 1;
        let (mut state, _) =
            self.has_moved.wait_timeout(state, patience).unwrap_or_else(PoisonError::into_inner);
        state.sleeping_waiters -= 1;
        state
    }

    fn wake_thread(&self, state: &mut State) {
        if std::mem::take(&mut state.is_thread_asleep) {
            self.work_is_due.notify_one();
        }
    }

    /// What tells it from the device's other timelines.
    fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// The timeline's own thread.
impl Timeline {
    fn spawn(self: &Arc<Self>) -> Result<JoinHandle<()>> {
        let timeline = self.clone();
        let serve = move || {
            timeline.serve();
            // This may be the last owner of the device, which must not be destroyed while the process exits.
            let _busy = exit::Busy::new();
            if exit::is_paused() { std::mem::forget(timeline) } else { drop(timeline) }
        };
        let spawned = thread::Builder::new().name("ptxvk stream".to_owned()).spawn(serve);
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

    fn call<'a>(&'a self, mut state: Locked<'a>, function: work::HostFunction, position: u64) -> Locked<'a> {
        state.is_calling = true;
        let fault = self.context.gpu.check_alive().err().or_else(|| state.fault.clone());
        drop(state);

        let has_panicked = catch_unwind(AssertUnwindSafe(|| function(fault.as_ref()))).is_err();

        let mut state = lock(&self.state);
        state.is_calling = false;
        if has_panicked {
            state.fault.get_or_insert_with(|| Error::Invalid("a host function has panicked".to_owned()));
        }
        self.complete(state, position, None)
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

/// The right to give a timeline work. Dropping it does not wait, and what has been queued still runs.
pub struct Owner(Arc<Timeline>);

impl Owner {
    /// A device's first timeline, which prepares memory for all others.
    pub fn for_setup(context: &Arc<Context>) -> Owner {
        Owner::new(context, &Arc::default(), true)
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
