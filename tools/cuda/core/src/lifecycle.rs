//! How contexts begin and end, and which of them is current in a thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use abi::context::ContextFlags;
use abi::{Handle, Status};
use parking_lot::Mutex;

use crate::context::{Context, check_flags};
use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Error, Result, invalid};
use crate::handles::{self, Object};
use crate::stream::Stream;
use crate::{graphs, memory, modules, threads};

/// A device's primary context. Its handle stays the same for as long as the process runs.
struct Primary {
    handle: Handle,
    state: Mutex<PrimaryState>,
}

#[derive(Default)]
struct PrimaryState {
    /// How often it has been retained and not released.
    users: u64,
    /// Set by a reset, until it is retained again.
    is_reset: bool,
    flags: ContextFlags,
}

/// The users of a context besides the one that has created it.
#[derive(Default)]
struct Attachers(Mutex<u64>);

/// What `cuDevicePrimaryCtxGetState` tells.
#[derive(Debug, PartialEq)]
pub struct PrimaryStatus {
    /// Its flags.
    pub flags: ContextFlags,
    /// Whether it has been retained, and not released or reset since.
    pub is_active: bool,
}

impl Default for Primary {
    fn default() -> Primary {
        Primary { handle: handles::fresh(), state: Mutex::default() }
    }
}

impl Primary {
    fn living(&self) -> Option<Arc<Context>> {
        Context::look_up(self.handle).filter(|context| context.is_alive())
    }
}

/// `cuCtxCreate`. The context becomes current.
pub fn create(driver: &Arc<Driver>, device: &Arc<Device>, flags: ContextFlags) -> Result<Arc<Context>> {
    check_flags(flags)?;
    let context = Context::new(driver, device, handles::fresh(), flags)?;
    threads::with_contexts(|stack| stack.push(context.handle()));
    Ok(context)
}

/// `cuCtxDestroy`. Other threads in which it is current find it destroyed.
pub fn destroy(handle: Handle) -> Result {
    threads::refuse_in_host_function()?;
    if handle.is_null() {
        return Err(invalid("the context is null"));
    }
    if Context::find(handle)?.device().attached::<Primary>().handle == handle {
        return Err(Error::new(
            Status::INVALID_CONTEXT,
            "a primary context is released or reset, not destroyed",
        ));
    }
    end(&Context::remove(handle)?);
    if threads::current_context() == handle {
        threads::with_contexts(|stack| stack.pop());
    }
    Ok(())
}

/// `cuCtxAttach`
pub fn attach() -> Result<Handle> {
    let context = Context::current_even_if_failed()?;
    *context.attached::<Attachers>().0.lock() += 1;
    Ok(context.handle())
}

/// `cuCtxDetach`. The last user destroys the context.
pub fn detach(handle: Handle) -> Result {
    let context = Context::current_even_if_failed()?;
    if context.handle() != handle {
        return Err(Error::new(Status::INVALID_CONTEXT, "only the current context can be detached"));
    }
    let attachers = context.attached::<Attachers>();
    let mut count = attachers.0.lock();
    if *count > 0 {
        *count -= 1;
        return Ok(());
    }
    drop(count);
    destroy(handle)
}

/// `cuDevicePrimaryCtxRetain`
pub fn retain_primary(driver: &Arc<Driver>, device: &Arc<Device>) -> Result<Arc<Context>> {
    // Opening is slow, and so comes before the lock.
    device.backend()?;
    let primary = device.attached::<Primary>();
    let mut state = primary.state.lock();
    let context = match primary.living() {
        Some(context) => context,
        None => Context::new(driver, device, primary.handle, state.flags)?,
    };
    state.users += 1;
    state.is_reset = false;
    Ok(context)
}

/// `cuDevicePrimaryCtxRelease`. The last release ends all that the context owns.
pub fn release_primary(device: &Device) -> Result {
    threads::refuse_in_host_function()?;
    let primary = device.attached::<Primary>();
    let mut state = primary.state.lock();
    if state.users == 0 {
        return Err(Error::new(Status::INVALID_CONTEXT, "the primary context has not been retained"));
    }
    state.users -= 1;
    if state.users == 0
        && let Some(context) = primary.living()
    {
        let owned = close(&context);
        drop(state);
        finish(&context, owned);
    }
    Ok(())
}

/// `cuDevicePrimaryCtxReset`. Those who have retained the context may go on using it, and find it empty.
pub fn reset_primary(device: &Arc<Device>) -> Result {
    threads::refuse_in_host_function()?;
    let primary = device.attached::<Primary>();
    let mut state = primary.state.lock();
    state.flags = ContextFlags::empty();
    state.is_reset = true;
    // On a lost device no context can begin, and the old one goes on saying why.
    let Some(context) = primary.living().filter(|_| device.loss().get().is_none()) else { return Ok(()) };
    let owned = close(&context);
    let renewed = Context::new(context.driver(), device, primary.handle, state.flags);
    drop(state);
    finish(&context, owned);
    renewed.map(drop)
}

/// `cuDevicePrimaryCtxSetFlags`
pub fn set_primary_flags(device: &Device, flags: ContextFlags) -> Result {
    check_flags(flags)?;
    let primary = device.attached::<Primary>();
    primary.state.lock().flags = flags;
    primary.living().map_or(Ok(()), |context| context.set_flags(flags))
}

/// `cuDevicePrimaryCtxGetState`
pub fn primary_status(device: &Device) -> PrimaryStatus {
    let primary = device.attached::<Primary>();
    let state = primary.state.lock();
    let flags = primary.living().map_or(state.flags, |context| context.flags());
    PrimaryStatus { flags, is_active: state.users > 0 && !state.is_reset }
}

/// For a call that names a device, and needs any context on it: the current one, or else one that ends with the call.
pub fn with_context_on<T>(
    driver: &Arc<Driver>,
    device: &Arc<Device>,
    body: impl FnOnce(&Arc<Context>) -> Result<T>,
) -> Result<T> {
    if let Some(current) = Context::current().ok().filter(|context| Arc::ptr_eq(context.device(), device)) {
        return body(&current);
    }
    let context = Context::new(driver, device, handles::fresh(), ContextFlags::empty())?;
    let outcome = body(&context);
    end(&Context::remove(context.handle())?);
    outcome
}

/// `cuCtxPushCurrent`
pub fn push(handle: Handle) -> Result {
    if handle.is_null() {
        return Err(invalid("the context is null"));
    }
    Context::find(handle)?;
    threads::with_contexts(|stack| stack.push(handle));
    Ok(())
}

/// `cuCtxPopCurrent`
pub fn pop() -> Result<Handle> {
    let popped = threads::with_contexts(|stack| stack.pop());
    popped.ok_or_else(|| Error::quiet(Status::INVALID_CONTEXT, "no context is current in this thread"))
}

/// `cuCtxSetCurrent`. It replaces the top of the stack, and null only pops that.
pub fn set_current(handle: Handle) -> Result {
    if !handle.is_null() {
        Context::find(handle)?;
    }
    threads::with_contexts(|stack| {
        stack.pop();
        if !handle.is_null() {
            stack.push(handle);
        }
    });
    Ok(())
}

/// Lets the work of all contexts end, unless that takes too long, and shows what it has printed. It is for the end of
/// the process, where a stream may be waiting for something that will never come.
pub fn drain(driver: &Driver, deadline: Instant) {
    const PAUSE: Duration = Duration::from_millis(1);
    for context in Context::all(driver) {
        for stream in Stream::all(&context) {
            while matches!(stream.is_idle(), Ok(false)) && Instant::now() < deadline {
                std::thread::sleep(PAUSE);
            }
        }
        context.show_printed();
    }
}

fn end(context: &Arc<Context>) {
    finish(context, close(context));
}

/// The half of a context's end that is quick: it takes no more work, and its handles are stale.
fn close(context: &Arc<Context>) -> Vec<Arc<modules::module::Module>> {
    context.close();
    let modules = handles::owned_by(context.handle());
    handles::remove_owned_by(context.handle());
    modules
}

/// The half that waits.
fn finish(context: &Arc<Context>, modules: Vec<Arc<modules::module::Module>>) {
    graphs::hooks::context_ended(context);
    // A fault has been reported to the user, and ends with the context.
    let _ = context.wait();
    for module in modules {
        module.release();
    }
    memory::hooks::context_ended(context);
    context.detach_all();
}
