//! Streams, below capture: whatever is given to one here goes to the device.

use std::any::Any;
use std::sync::Arc;

use abi::stream::StreamFlags;
use abi::{Handle, Known};

use crate::context::Context;
use crate::error::Result;
use crate::handles::{self, Object};
use crate::log;
use crate::queues::{Queue, Role};

/// `CUstream`. Clones are the same stream.
#[derive(Clone)]
pub struct Stream {
    context: Arc<Context>,
    queue: Arc<Queue>,
}

impl Object for Stream {
    const NAME: &str = "stream";
}

/// What the null stream is to a call.
#[derive(Clone, Copy, PartialEq)]
pub enum DefaultStream {
    /// The context's one stream that waits for all blocking streams.
    Legacy,
    /// The calling thread's own.
    PerThread,
}

impl Stream {
    /// `cuStreamCreate`
    pub fn create(context: &Arc<Context>, flags: StreamFlags) -> Result<Stream> {
        let is_blocking = !flags.known()?.contains(StreamFlags::NON_BLOCKING);
        let role = if is_blocking { Role::Blocking } else { Role::NonBlocking };
        let stream = Stream::new(context, handles::fresh(), role)?;
        handles::insert(stream.handle(), context.handle(), Arc::new(stream.clone()));
        Ok(stream)
    }

    /// A stream that is not blocking and has no handle. Waiting for the context waits for it too.
    pub fn internal(context: &Arc<Context>) -> Result<Stream> {
        Stream::new(context, Handle::NULL, Role::NonBlocking)
    }

    fn new(context: &Arc<Context>, handle: Handle, role: Role) -> Result<Stream> {
        context.queues.retire().map_err(|error| context.note(error))?;
        let queue = context.queues.add(&**context.backend(), handle, role)?;
        Ok(Stream { context: context.clone(), queue })
    }

    /// A context's legacy default stream.
    pub fn legacy(context: &Arc<Context>) -> Stream {
        Stream { context: context.clone(), queue: context.queues.legacy.clone() }
    }

    /// This thread's default stream in a context.
    pub fn of_thread(context: &Arc<Context>) -> Result<Stream> {
        let queue = match context.queues.of_thread() {
            Some(queue) => queue,
            None => {
                context.queues.retire().map_err(|error| context.note(error))?;
                context.queues.add_for_thread(&**context.backend())?
            }
        };
        Ok(Stream { context: context.clone(), queue })
    }

    /// All of a context's streams.
    pub fn all(context: &Arc<Context>) -> Vec<Stream> {
        context.queues.all().into_iter().map(|queue| Stream { context: context.clone(), queue }).collect()
    }

    /// The stream that a call names, if it can be given work. A default stream is the current context's.
    pub fn named(handle: Handle, default: DefaultStream) -> Result<Stream> {
        match (handle, default) {
            (Handle::NULL, DefaultStream::Legacy) | (Handle::LEGACY_STREAM, _) => {
                let context = Context::current()?;
                Ok(Stream { queue: context.queues.legacy.clone(), context })
            }
            (Handle::NULL, DefaultStream::PerThread) | (Handle::PER_THREAD_STREAM, _) => {
                Stream::of_thread(&Context::current()?)
            }
            _ => {
                let stream = Stream::find(handle)?;
                stream.context.check()?;
                Ok(Stream::clone(&stream))
            }
        }
    }

    /// The context that it is in.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// What no other stream has.
    pub fn id(&self) -> u64 {
        self.queue.id
    }

    /// What the program calls it. All default streams of one kind share theirs.
    pub fn handle(&self) -> Handle {
        self.queue.handle
    }

    /// Whether it is the legacy default stream.
    pub fn is_legacy(&self) -> bool {
        self.queue.role == Role::Legacy
    }

    /// Whether it and the legacy stream wait for each other. That stream itself is not counted as blocking.
    pub fn is_blocking(&self) -> bool {
        self.queue.role == Role::Blocking
    }

    /// `cuStreamGetFlags`
    pub fn flags(&self) -> StreamFlags {
        match self.queue.role {
            Role::Legacy | Role::Blocking => StreamFlags::empty(),
            Role::NonBlocking => StreamFlags::NON_BLOCKING,
        }
    }

    /// A higher layer's state.
    pub fn attached<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.queue.attachments.get()
    }

    /// The one way to the device. It keeps the legacy stream's rule, and makes a fault that it meets sticky.
    pub fn enqueue<T>(
        &self,
        give: impl FnOnce(&dyn ptxvk_device::Stream) -> ptxvk_device::Result<T>,
    ) -> Result<T> {
        let queues = &self.context.queues;
        let outcome = queues.before_work(&self.queue).and_then(|()| give(&*self.queue.backend));
        queues.after_work(&self.queue);
        outcome.map_err(|error| self.context.note(error))
    }

    /// Moves what the work so far prints to the context's output, as soon as that work is done.
    pub(crate) fn collect_printed(&self) -> Result {
        let output = self.context.output.clone();
        let backend = self.queue.backend.clone();
        self.enqueue(|queue| queue.call(Box::new(move |_| output.add(backend.take_printed()))))
    }

    /// Waits for the work so far.
    pub fn wait(&self) -> Result {
        for queue in self.awaited() {
            log::phase("waiting", "for a stream", || queue.backend.wait())
                .map_err(|error| self.context.note(error))?;
        }
        self.context.after_wait()
    }

    /// Whether [`Stream::wait`] would return at once.
    pub fn is_idle(&self) -> Result<bool> {
        for queue in self.awaited() {
            if !queue.backend.is_idle().map_err(|error| self.context.note(error))? {
                return Ok(false);
            }
        }
        self.context.after_wait().map(|()| true)
    }

    /// A wait for the legacy stream is like work in it, and so comes after that of the blocking streams.
    fn awaited(&self) -> impl Iterator<Item = Arc<Queue>> {
        let others = if self.is_legacy() { self.context.queues.blocking() } else { Vec::new() };
        std::iter::once(self.queue.clone()).chain(others)
    }
}
