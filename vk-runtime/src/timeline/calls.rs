//! What the program's threads ask of a timeline: to take work, to mark it, and to wait for it.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use ptxvk_translator::printing::Printed;

use super::exit;
use super::progress::Point;
use super::state::{Locked, Outcome, State, Timeline};
use super::work::{Wait, Work};
use crate::error::{Error, Result};
use crate::gpu::lock;

/// With this many entries in its backlog, or this much staging memory, a timeline is full.
const FULL_ENTRIES: usize = 8192;
const FULL_STAGED_BYTES: u64 = 256 << 20;

/// A timeline that has not moved for this long may be waiting for the very thread that wants to give it more.
const STALL: Duration = Duration::from_millis(500);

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
            Work::Call(_) => self.context.retirement.note_host_function(self.id(), position),
            Work::Timestamp | Work::Wait(_) => {}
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

    /// Allocates. If memory is short, it tries again each time that some work has ended and let go of what it held.
    pub fn retry_while_it_frees<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        let mut may_free_more = true;
        loop {
            match allocate() {
                Err(Error::OutOfMemory(_)) if may_free_more => {}
                result => return result,
            }
            let state = lock(&self.state);
            may_free_more =
                !state.is_idle() && !state.is_stalled && !self.sleep_until_moved(state).is_stalled;
        }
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
