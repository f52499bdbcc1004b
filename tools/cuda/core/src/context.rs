//! Contexts: each has its streams and its limits on one device, and is of no use after a kernel of its has failed.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use abi::context::{CachePreference, ContextFlags};
use abi::{Handle, Known, Status};
use parking_lot::Mutex;
use ptxvk_device::Facts;

use crate::attachments::Attachments;
use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Error, Result, require};
use crate::handles::{self, Object};
use crate::limits::Limits;
use crate::modules::source::Source;
use crate::printing::Output;
use crate::queues::Queues;
use crate::{log, threads};

/// `CUcontext`. Resetting a primary context makes a new one under the same handle.
pub struct Context {
    id: u64,
    handle: Handle,
    driver: Arc<Driver>,
    device: Arc<Device>,
    backend: Arc<dyn ptxvk_device::Device>,
    facts: Facts,
    flags: Mutex<ContextFlags>,
    cache_preference: Mutex<CachePreference>,
    limits: Limits,
    failure: OnceLock<Error>,
    /// Cleared once it is destroyed, and while it is a primary context that nobody has retained.
    is_alive: AtomicBool,
    /// Those of its modules, whose files a fault may name.
    sources: Mutex<Vec<Weak<Source>>>,
    pub(crate) queues: Queues,
    pub(crate) output: Arc<Output>,
    attachments: Attachments,
}

impl Object for Context {
    const NAME: &str = "context";
    const INVALID: Status = Status::INVALID_CONTEXT;
}

/// The handles of a driver's contexts that have not ended.
#[derive(Default)]
struct Living(Mutex<Vec<Handle>>);

/// Refuses flags that no context can have.
pub fn check_flags(flags: ContextFlags) -> Result {
    let ways = (flags.known()? & ContextFlags::SCHEDULING).bits().count_ones();
    require(ways <= 1, "the flags ask for several ways of scheduling")
}

impl Context {
    /// Makes a context, and lets a handle name it.
    pub(crate) fn new(
        driver: &Arc<Driver>,
        device: &Arc<Device>,
        handle: Handle,
        flags: ContextFlags,
    ) -> Result<Arc<Context>> {
        let backend = device.backend()?.clone();
        let context = Arc::new(Context {
            id: handles::fresh().0 as u64,
            handle,
            driver: driver.clone(),
            device: device.clone(),
            facts: device.facts()?.clone(),
            flags: Mutex::new(flags),
            cache_preference: Mutex::default(),
            limits: Limits::new(driver.settings().stack_bytes, backend.facts().memory_bytes),
            failure: OnceLock::new(),
            is_alive: AtomicBool::new(true),
            sources: Mutex::default(),
            queues: Queues::new(&*backend)?,
            output: Arc::default(),
            attachments: Attachments::default(),
            backend,
        });
        handles::insert(handle, Handle::NULL, context.clone());
        driver.attached::<Living>().0.lock().push(handle);
        Ok(context)
    }

    /// A driver's contexts that have not ended.
    pub fn all(driver: &Driver) -> Vec<Arc<Context>> {
        let handles = driver.attached::<Living>().0.lock().clone();
        handles.into_iter().filter_map(Context::look_up).collect()
    }

    /// This thread's context, if it can be given work.
    pub fn current() -> Result<Arc<Context>> {
        let context = Context::current_even_if_failed()?;
        context.check()?;
        Ok(context)
    }

    /// This thread's context, for the calls that only ask about it.
    pub fn current_even_if_failed() -> Result<Arc<Context>> {
        let handle = threads::current_context();
        if handle.is_null() {
            // The thread of a host function has none. GCC expects this refusal there, and has another way.
            threads::refuse_in_host_function()
                .map_err(|refusal| Error::quiet(refusal.status, refusal.message))?;
            return Err(Error::quiet(Status::INVALID_CONTEXT, "no context is current in this thread"));
        }
        Context::look_up(handle).ok_or_else(destroyed)?.if_alive()
    }

    /// Refuses a primary context that nobody has retained.
    pub fn if_alive(self: Arc<Self>) -> Result<Arc<Context>> {
        if self.is_alive() { Ok(self) } else { Err(destroyed()) }
    }

    /// What no other context has, or this one after a reset.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// What the program calls it.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// The driver that it belongs to.
    pub fn driver(&self) -> &Arc<Driver> {
        &self.driver
    }

    /// The device that it is on.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// What does that device's work.
    pub fn backend(&self) -> &Arc<dyn ptxvk_device::Device> {
        &self.backend
    }

    /// That device's limits.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Its own limits.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// `cuCtxGetFlags`
    pub fn flags(&self) -> ContextFlags {
        *self.flags.lock()
    }

    /// `cuCtxSetFlags`
    pub fn set_flags(&self, flags: ContextFlags) -> Result {
        check_flags(flags)?;
        *self.flags.lock() = flags;
        Ok(())
    }

    /// A wish, which CUDA lets a driver ignore.
    pub fn cache_preference(&self) -> &Mutex<CachePreference> {
        &self.cache_preference
    }

    /// A higher layer's state.
    pub fn attached<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        self.attachments.get()
    }

    /// Whether it has not ended.
    pub fn is_alive(&self) -> bool {
        self.is_alive.load(Ordering::SeqCst)
    }

    /// Refuses all work once the context has ended or failed.
    pub fn check(&self) -> Result {
        threads::refuse_in_host_function()?;
        if !self.is_alive() {
            return Err(destroyed());
        }
        self.check_failure()
    }

    /// Follows a wait that has succeeded. The work may have depended on a stream that has failed, and a device reports a
    /// fault only there, and only to the thread that asks first.
    pub(crate) fn after_wait(&self) -> Result {
        self.show_printed();
        self.queues.look_for_faults().map_err(|error| self.note(error))?;
        self.check_failure()
    }

    fn check_failure(&self) -> Result {
        match self.failure.get().or(self.device.loss().get()) {
            // The call that found it has said so.
            Some(failure) => Err(Error::quiet(failure.status, &failure.message)),
            None => Ok(()),
        }
    }

    /// Converts an error of the device's. If it is a kernel's fault, all later work is refused with it.
    pub fn note(&self, error: ptxvk_device::Error) -> Error {
        if let ptxvk_device::Error::Fault { file: Some(path), .. } = &error {
            self.provide_file(path);
        }
        let kept = match error {
            ptxvk_device::Error::Fault { .. } => &self.failure,
            ptxvk_device::Error::Lost(_) => self.device.loss(),
            _ => return error.into(),
        };
        self.fail_with(kept, error.into())
    }

    /// The state of the context when a stream reaches a host function, which also sees what has been printed.
    pub(crate) fn status_for_callback(&self, fault: Option<&ptxvk_device::Error>) -> Status {
        self.show_printed();
        let failure = fault.map(|fault| self.note(fault.clone())).or_else(|| self.failure.get().cloned());
        failure.map_or(Status::SUCCESS, |failure| failure.status)
    }

    fn fail_with(&self, kept: &OnceLock<Error>, failure: Error) -> Error {
        self.show_printed();
        // The call that finds a failure may be one that ignores it, such as the end of the context.
        log::warn(&failure.message);
        kept.get_or_init(|| Error::quiet(failure.status, failure.message)).clone()
    }

    /// Sees to it that the file which a fault names exists.
    fn provide_file(&self, path: &str) {
        let sources = self.sources.lock().clone();
        for source in sources.iter().filter_map(Weak::upgrade) {
            source.provide_files(&|own| own == path);
        }
    }

    pub(crate) fn remember(&self, source: &Arc<Source>) {
        let mut sources = self.sources.lock();
        // A program may load thousands of modules, so the list is swept only before it would grow.
        if sources.len() == sources.capacity() {
            sources.retain(|source| source.strong_count() > 0);
        }
        sources.push(Arc::downgrade(source));
    }

    /// Waits for the work of all its streams.
    pub fn wait(&self) -> Result {
        let mut outcome = Ok(());
        for queue in self.queues.all() {
            // After a fault in one stream the others are still waited for, since their memory may be freed next.
            let waited = log::phase("waiting", "for a context", || queue.backend.wait());
            outcome = outcome.and(waited.map_err(|error| self.note(error)));
        }
        self.show_printed();
        outcome?;
        self.check_failure()?;
        self.queues.retire().map_err(|error| self.note(error))
    }

    /// Writes out what finished launches have printed.
    pub fn show_printed(&self) {
        self.output.show(&self.driver.settings().printer);
    }

    /// Refuses all later work.
    pub(crate) fn close(&self) {
        self.is_alive.store(false, Ordering::SeqCst);
        self.driver.attached::<Living>().0.lock().retain(|&handle| handle != self.handle);
    }

    /// Lets go of all that may hold the context in turn.
    pub(crate) fn detach_all(&self) {
        self.attachments.clear();
        for queue in self.queues.all() {
            queue.attachments.clear();
        }
    }
}

fn destroyed() -> Error {
    Error::new(Status::CONTEXT_IS_DESTROYED, "the context has been destroyed or released")
}
