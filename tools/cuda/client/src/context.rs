//! The context that a library works in: the thread's current one, or else the primary context of a device.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use abi::context::ContextFlags;
use abi::{Handle, Status};

use crate::driver::*;
use crate::{Result, ask};

/// The device of a thread that has chosen none.
pub const DEFAULT_DEVICE: i32 = 0;

/// Starts the driver, unless something has.
pub fn initialise() -> Result {
    cuInit(0)
}

/// The thread's context, if it has one. It starts the driver.
#[inline]
pub fn bound() -> Result<Option<Handle>> {
    match ask::<Handle>(|context| cuCtxGetCurrent(context)) {
        Ok(context) => Ok(Some(context).filter(|context| !context.is_null())),
        Err(Status::NOT_INITIALIZED) => initialise().map(|()| None),
        Err(status) => Err(status),
    }
}

/// The thread's context. A thread that has none is given the default device's primary context.
#[inline]
pub fn current() -> Result<Handle> {
    thread_local! {
        static LAST_SEEN: Cell<Handle> = const { Cell::new(Handle::NULL) };
    }
    let Some(context) = bound()? else { return choose(DEFAULT_DEVICE) };
    if LAST_SEEN.get() != context {
        share_primary()?;
        LAST_SEEN.set(context);
    }
    Ok(context)
}

/// The current context may be a primary one that the program has retained. Its release must not end what is made here.
#[cold]
fn share_primary() -> Result {
    let device = ask(|device| cuCtxGetDevice(device))?;
    if is_active(device)? {
        primary(device)?;
    }
    Ok(())
}

fn is_active(device: i32) -> Result<bool> {
    let mut flags = ContextFlags::empty();
    Ok(ask::<i32>(|is_active| cuDevicePrimaryCtxGetState(device, &mut flags, is_active))? != 0)
}

/// Empties a device's primary context. The library goes on using it, so one that was active stays so.
pub fn reset(device: i32) -> Result {
    let was_active = is_active(device)?;
    cuDevicePrimaryCtxReset_v2(device)?;
    if was_active {
        ask::<Handle>(|context| cuDevicePrimaryCtxRetain(context, device))?;
        cuDevicePrimaryCtxRelease_v2(device)?;
    }
    Ok(())
}

/// What tells the thread's context from all others, and from itself before a reset. A module is loaded once for each.
pub fn current_id() -> Result<u64> {
    let context = current()?;
    ask(|id| cuCtxGetId(context, id))
}

/// Makes a device's primary context current.
pub fn choose(device: i32) -> Result<Handle> {
    let context = primary(device)?;
    cuCtxSetCurrent(context)?;
    Ok(context)
}

/// A device's primary context. The library retains it once, and for as long as the process runs.
pub fn primary(device: i32) -> Result<Handle> {
    static RETAINED: Mutex<BTreeMap<i32, Handle>> = Mutex::new(BTreeMap::new());
    let retained = || RETAINED.lock().unwrap_or_else(PoisonError::into_inner);
    initialise()?;
    if let Some(&context) = retained().get(&device) {
        return Ok(context);
    }
    let context = ask(|context| cuDevicePrimaryCtxRetain(context, device))?;
    let was_second = retained().insert(device, context).is_some();
    if was_second {
        cuDevicePrimaryCtxRelease_v2(device)?;
    }
    Ok(context)
}
