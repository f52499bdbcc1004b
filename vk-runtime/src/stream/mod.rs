//! An ordered queue of copies, launches and host functions. It checks each call, and leaves the running to a timeline.

mod copies;
mod launch;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ptxvk_translator::printing::Printed;

pub use self::launch::Argument;
use self::launch::Workspace;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::setup::Setup;
use crate::timeline::{Owner, Timeline, Work};

/// Work that runs in order, each part seeing what those before it wrote, and independently of other streams.
///
/// Work starts without being waited for. Queueing blocks only when the host is thousands of commands ahead of a stream
/// that is moving. A stream keeps its first fault until a wait, a read or [`Stream::is_idle`] has reported it.
///
/// Dropping a stream waits for its work, unless it comes from [`Stream::share`].
pub struct Stream {
    shared: Arc<Shared>,
    waits_on_drop: bool,
}

struct Shared {
    timeline: Owner,
    setup: Arc<Setup>,
    /// The position of the setup's that it has been made to wait for.
    awaited_setup: AtomicU64,
    workspace: Mutex<Workspace>,
}

impl Stream {
    pub(crate) fn new(setup: &Arc<Setup>) -> Stream {
        let shared = Shared {
            timeline: setup.timeline.sibling(),
            setup: setup.clone(),
            awaited_setup: AtomicU64::new(0),
            workspace: Mutex::default(),
        };
        Stream { shared: Arc::new(shared), waits_on_drop: true }
    }

    /// Another handle to the same stream. It is cheap, threads can use their handles at the same time, and dropping it
    /// does not wait.
    pub fn share(&self) -> Stream {
        Stream { shared: self.shared.clone(), waits_on_drop: false }
    }

    /// Waits until all that has been queued is done, and reports the first fault in it.
    pub fn wait(&mut self) -> Result<()> {
        self.finish()?;
        self.timeline().take_fault()
    }

    /// Whether all that has been queued is done, in which case it reports a fault as [`Stream::wait`] does. It does
    /// not wait.
    pub fn is_idle(&mut self) -> Result<bool> {
        if self.has_finished() {
            self.timeline().take_fault().map(|()| true)
        } else {
            self.timeline().context.gpu.check_alive().map(|()| false)
        }
    }

    /// Marks the end of the work so far.
    pub fn record(&mut self) -> Result<Event> {
        Event::record(self.timeline(), false)
    }

    /// The same with the device's [time](Event::time), which costs a command.
    pub fn record_timed(&mut self) -> Result<Event> {
        self.timeline().make_room();
        Event::record(self.timeline(), true)
    }

    /// Makes later work wait for an event, which may be another device's. A fault does not pass from stream to stream.
    pub fn wait_for(&mut self, event: &Event) -> Result<()> {
        self.timeline().context.gpu.check_alive()?;
        self.timeline().make_room();
        self.timeline().wait_for(&event.timeline, event.position)
    }

    /// Queues a function, which runs on a thread of this stream's. It holds up later work, but no other stream, and is
    /// told of a fault that the stream has not reported yet.
    pub fn call(&mut self, function: impl FnOnce(Option<&Error>) + Send + 'static) -> Result<()> {
        self.timeline().context.gpu.check_alive()?;
        self.timeline().make_room();
        self.timeline().push(Work::Call(Box::new(function))).map(drop)
    }

    /// What the launches that have ended have printed since the last call.
    pub fn take_printed(&mut self) -> Printed {
        self.timeline().take_printed()
    }

    /// Waits for the stream, lets `work` queue something, and gives the time that the device takes for that. Gaps in
    /// which it waits for the host do not count. A device without a clock is timed by the host's.
    pub fn time(&mut self, work: impl FnOnce(&mut Stream) -> Result<()>) -> Result<Duration> {
        self.wait()?;
        self.timeline().clone().measure(|| {
            let queued = work(self);
            self.wait().and(queued)
        })
    }

    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.shared.timeline
    }

    /// The timeline, ready for work that uses memory.
    pub(crate) fn admit(&self) -> Result<&Arc<Timeline>> {
        let Shared { timeline, setup, awaited_setup, .. } = &*self.shared;
        timeline.context.gpu.check_alive()?;
        timeline.make_room();
        let needed = setup.flush()?;
        if needed > awaited_setup.load(Ordering::Acquire) {
            timeline.wait_for(&setup.timeline, needed)?;
            awaited_setup.fetch_max(needed, Ordering::Release);
        }
        Ok(timeline)
    }

    fn has_finished(&self) -> bool {
        self.timeline().has_completed(self.timeline().end())
    }

    fn finish(&self) -> Result<()> {
        self.timeline().wait_until(self.timeline().end_batch())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.waits_on_drop {
            // Whoever wants to hear of a fault waits first.
            let _ = self.finish();
        }
    }
}
