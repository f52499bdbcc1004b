//! Events, below capture. An event names the point at which it was last recorded.

use std::any::Any;
use std::sync::Arc;

use abi::stream::EventFlags;
use abi::{Handle, Known, Status};
use parking_lot::Mutex;
use ptxvk_device::Timing;

use crate::attachments::Attachments;
use crate::context::Context;
use crate::error::{Error, Result, require};
use crate::handles::{self, Object};
use crate::log;
use crate::stream::Stream;

/// `CUevent`
pub struct Event {
    handle: Handle,
    context: Arc<Context>,
    timing: Timing,
    point: Mutex<Option<Arc<dyn ptxvk_device::Event>>>,
    attachments: Attachments,
}

impl Object for Event {
    const NAME: &str = "event";
}

impl Event {
    /// `cuEventCreate`
    pub fn create(context: &Arc<Context>, flags: EventFlags) -> Result<Arc<Event>> {
        let is_timed = !flags.known()?.contains(EventFlags::DISABLE_TIMING);
        require(
            !(is_timed && flags.contains(EventFlags::INTERPROCESS)),
            "an interprocess event cannot be timed",
        )?;
        let event = Arc::new(Event {
            handle: handles::fresh(),
            context: context.clone(),
            timing: if is_timed { Timing::Timed } else { Timing::Untimed },
            point: Mutex::new(None),
            attachments: Attachments::default(),
        });
        handles::insert(event.handle, context.handle(), event.clone());
        Ok(event)
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The context that it is in.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// A higher layer's state.
    pub fn attached<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.attachments.get()
    }

    /// Whether it names a point yet.
    pub fn is_recorded(&self) -> bool {
        self.point.lock().is_some()
    }

    /// Moves it to the end of a stream's work so far.
    pub fn record(&self, stream: &Stream) -> Result {
        let point = stream.enqueue(|queue| queue.record(self.timing))?;
        let earlier = self.point.lock().replace(point);
        drop(earlier);
        Ok(())
    }

    /// Makes a stream's later work wait for the point that the event names now.
    pub fn hold_up(&self, stream: &Stream) -> Result {
        let Some(point) = self.point() else { return Ok(()) };
        stream.enqueue(|queue| queue.wait_for(&point))?;
        if Arc::ptr_eq(&self.context, stream.context()) {
            self.context.queues.note_join(point);
        }
        Ok(())
    }

    /// The same for all of a context's streams.
    pub fn hold_up_context(&self, context: &Context) -> Result {
        let Some(point) = self.point() else { return Ok(()) };
        context.queues.hold_up_all(&point).map_err(|error| context.note(error))?;
        if self.context.id() == context.id() {
            context.queues.note_join(point);
        }
        Ok(())
    }

    /// Whether [`Event::wait`] would return at once. An event that was never recorded has no work before it.
    pub fn is_done(&self) -> Result<bool> {
        self.context.check()?;
        if let Some(point) = self.point()
            && !point.is_done().map_err(|error| self.context.note(error))?
        {
            return Ok(false);
        }
        self.context.after_wait().map(|()| true)
    }

    /// Waits for the work before it.
    pub fn wait(&self) -> Result {
        self.context.check()?;
        if let Some(point) = self.point() {
            log::phase("waiting", "for an event", || point.wait())
                .map_err(|error| self.context.note(error))?;
        }
        self.context.after_wait()
    }

    /// The milliseconds from another event to this one, which are negative if that came later.
    pub fn milliseconds_since(&self, start: &Event) -> Result<f32> {
        self.context.check()?;
        if !Arc::ptr_eq(&self.context, &start.context) {
            return Err(Error::new(Status::INVALID_HANDLE, "the events are in different contexts"));
        }
        let first = start.timed_point()?;
        let last = self.timed_point()?;
        Ok(((self.seconds_at(&*last)? - self.seconds_at(&*first)?) * 1e3) as f32)
    }

    fn point(&self) -> Option<Arc<dyn ptxvk_device::Event>> {
        self.point.lock().clone()
    }

    fn timed_point(&self) -> Result<Arc<dyn ptxvk_device::Event>> {
        if self.timing == Timing::Untimed {
            return Err(Error::new(Status::INVALID_HANDLE, "an event was created without timing"));
        }
        self.point().ok_or_else(|| Error::new(Status::INVALID_HANDLE, "an event has never been recorded"))
    }

    fn seconds_at(&self, point: &dyn ptxvk_device::Event) -> Result<f64> {
        if !point.is_done().map_err(|error| self.context.note(error))? {
            return Err(Error::quiet(Status::NOT_READY, "the work before an event is not done"));
        }
        let time =
            point.time().ok_or_else(|| Error::new(Status::NOT_SUPPORTED, "the device has no clock"))?;
        Ok(time.as_secs_f64())
    }
}
