//! Contexts. They share the device's memory and its queue; each owns what was made while it was current.

use ptxvk_translator::{limits, printing};

use super::device::on_device;
use crate::driver::{Driver, STACK, current, in_context, with_driver};
use crate::error::*;
use crate::ffi::{Handle, In, Out};

calls! {
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRelease
    cuDevicePrimaryCtxReset_v2 cuDevicePrimaryCtxReset cuDevicePrimaryCtxSetFlags_v2
    cuDevicePrimaryCtxSetFlags cuDevicePrimaryCtxGetState cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4
    cuCtxDestroy_v2 cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 cuCtxSetCurrent cuCtxGetCurrent cuCtxGetDevice
    cuCtxGetFlags cuCtxGetId cuCtxGetApiVersion cuCtxSynchronize cuCtxGetStreamPriorityRange cuCtxGetLimit
    cuCtxSetLimit cuCtxSetCacheConfig cuCtxGetCacheConfig cuProfilerStart cuProfilerStop
}

#[derive(Default)]
pub struct Context {
    flags: u32,
    /// How often the primary context has been retained and not released.
    users: u32,
    /// For the modules that are loaded from now on.
    pub stack_bytes: Option<u32>,
    pub failure: Option<Status>,
}

const STACK_LIMIT: i32 = 0;
/// The buffer for `printf` and the heap, whose sizes are fixed.
const FIXED_LIMITS: [(i32, usize); 2] = [(1, printing::LOG_WORDS), (2, limits::HEAP_BYTES as usize)];

impl Driver {
    fn find_context(&mut self, context: Handle) -> Result<&mut Context> {
        self.objects.contexts.get(context).map_err(|_| INVALID_CONTEXT.into())
    }

    /// Ends all that a context owns. Its work is done first, whatever comes of that.
    fn empty(&mut self, context: Handle) -> Result {
        let _ = self.engine.wait();
        self.objects.modules.owned_by(context).into_iter().try_for_each(|module| self.unload(module))?;
        self.objects
            .textures
            .owned_by(context)
            .into_iter()
            .try_for_each(|texture| self.destroy_texture(texture as u64))?;
        let objects = &mut self.objects;
        objects
            .streams
            .owned_by(context)
            .into_iter()
            .try_for_each(|stream| objects.streams.remove(stream).map(drop))?;
        objects
            .events
            .owned_by(context)
            .into_iter()
            .try_for_each(|event| objects.events.remove(event).map(drop))?;
        objects
            .arrays
            .owned_by(context)
            .into_iter()
            .try_for_each(|array| objects.arrays.remove(array).map(drop))?;
        self.release_all(context);
        self.find_context(context)?.failure = None;
        Ok(())
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Status {
    on_device(device, |driver| {
        context.set(driver.primary)?;
        driver.find_context(driver.primary)?.users += 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    on_device(device, |driver| {
        let context = driver.find_context(driver.primary)?;
        context.users = context.users.checked_sub(1).ok_or(INVALID_CONTEXT)?;
        if context.users == 0 { driver.empty(driver.primary) } else { Ok(()) }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRelease(device: i32) -> Status {
    cuDevicePrimaryCtxRelease_v2(device)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxReset_v2(device: i32) -> Status {
    on_device(device, |driver| driver.empty(driver.primary))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxReset(device: i32) -> Status {
    cuDevicePrimaryCtxReset_v2(device)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: u32) -> Status {
    on_device(device, |driver| driver.find_context(driver.primary).map(|context| context.flags = flags))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxSetFlags(device: i32, flags: u32) -> Status {
    cuDevicePrimaryCtxSetFlags_v2(device, flags)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<u32>, is_active: Out<i32>) -> Status {
    on_device(device, |driver| {
        let context = driver.find_context(driver.primary)?;
        flags.set(context.flags).and(is_active.set((context.users > 0).into()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxCreate_v2(context: Out<Handle>, flags: u32, device: i32) -> Status {
    on_device(device, |driver| {
        context.fill(|| {
            Ok(STACK.with_borrow_mut(|stack| {
                *stack.push_mut(driver.objects.contexts.add(0, Context { flags, ..Context::default() }))
            }))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxCreate_v3(
    context: Out<Handle>,
    _affinities: In<u8>,
    count: i32,
    flags: u32,
    device: i32,
) -> Status {
    if count == 0 {
        cuCtxCreate_v2(context, flags, device)
    } else {
        with_driver(|_| Err(unsupported("a context with affinities")))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxCreate_v4(
    context: Out<Handle>,
    wishes: In<[usize; 3]>,
    flags: u32,
    device: i32,
) -> Status {
    match wishes.get() {
        Ok([affinities, _, graphics]) if affinities | graphics != 0 => {
            with_driver(|_| Err(unsupported("a context with affinities or for graphics")))
        }
        _ => cuCtxCreate_v2(context, flags, device),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxDestroy_v2(context: Handle) -> Status {
    with_driver(|driver| {
        driver.find_context(if context == driver.primary { 0 } else { context })?;
        driver.empty(context)?;
        STACK.with_borrow_mut(|stack| stack.pop_if(|top| *top == context));
        driver.objects.contexts.remove(context).map(drop)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Status {
    with_driver(|driver| {
        driver.find_context(context).map(|_| STACK.with_borrow_mut(|stack| stack.push(context)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Status {
    with_driver(|_| {
        STACK.with_borrow_mut(Vec::pop).map(|top| context.offer(top)).ok_or(INVALID_CONTEXT.into())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    with_driver(|driver| {
        let next = (context != 0).then(|| driver.find_context(context).map(|_| context)).transpose()?;
        STACK.with_borrow_mut(|stack| {
            stack.pop();
            stack.extend(next);
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    with_driver(|_| context.set(current()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Status {
    with_driver(|driver| driver.context().and_then(|_| device.set(0)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetFlags(flags: Out<u32>) -> Status {
    with_driver(|driver| flags.set(driver.context()?.flags))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetId(context: Handle, id: Out<u64>) -> Status {
    let context = if context == 0 { current() } else { context };
    with_driver(|driver| driver.find_context(context).and_then(|_| id.set(context as u64)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetApiVersion(context: Handle, version: Out<u32>) -> Status {
    with_driver(|driver| {
        driver.find_context(if context == 0 { current() } else { context }).and_then(|_| version.set(3020))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSynchronize() -> Status {
    in_context(|driver| driver.engine.wait())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Status {
    in_context(|_| {
        [least, greatest].iter().for_each(|priority| priority.offer(0));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetLimit(value: Out<usize>, limit: i32) -> Status {
    in_context(|driver| {
        let stack = (STACK_LIMIT, driver.context()?.stack_bytes.unwrap_or(1024) as usize);
        value.set(
            FIXED_LIMITS.iter().chain([&stack]).find(|known| known.0 == limit).ok_or(UNSUPPORTED_LIMIT)?.1,
        )
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetLimit(limit: i32, value: usize) -> Status {
    in_context(|driver| {
        if limit == STACK_LIMIT {
            require(value as u64 <= limits::LOCAL_BYTES)?;
            return driver.context().map(|context| context.stack_bytes = Some(value as u32));
        }
        let (_, fixed) = FIXED_LIMITS.into_iter().find(|known| known.0 == limit).ok_or(UNSUPPORTED_LIMIT)?;
        if value <= fixed {
            Ok(())
        } else {
            Err(unsupported(format_args!("a heap or a `printf` buffer of more than {} MiB", fixed >> 20)))
        }
    })
}

/// A preference, which the documentation lets a driver ignore.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCacheConfig(preference: u32) -> Status {
    in_context(|_| require(preference < 4))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCacheConfig(preference: Out<u32>) -> Status {
    in_context(|_| preference.set(0))
}

/// These two have no effect unless a profiler is attached.
#[unsafe(no_mangle)]
pub extern "C" fn cuProfilerStart() -> Status {
    in_context(|_| Ok(()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuProfilerStop() -> Status {
    in_context(|_| Ok(()))
}
