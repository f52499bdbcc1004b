//! Contexts: primary and created ones, the stack of each thread, and limits.

use std::sync::Arc;

use abi::context::{BankSize, CachePreference, ContextFlags, ContextParameters, Limit};
use cuda::context::Context;
use cuda::event::Event;
use cuda::{lifecycle, stream_attributes, submit, threads};

use crate::prelude::*;

/// The last version that changed what a context is.
const API_VERSION: u32 = 3020;

calls!(
    #[call(since = 7000)]
    fn cuDevicePrimaryCtxRetain(call: Call, context: Out<Handle>, device: i32) -> Result {
        context.fill(|| Ok(lifecycle::retain_primary(call.driver(), call.device(device)?)?.handle()))
    }

    #[call(since = 11000)]
    fn cuDevicePrimaryCtxRelease_v2(call: Call, device: i32) -> Result {
        lifecycle::release_primary(call.device(device)?)
    }

    #[call(since = 7000)]
    fn cuDevicePrimaryCtxRelease(call: Call, device: i32) -> Result {
        cuDevicePrimaryCtxRelease_v2(call, device)
    }

    #[call(since = 11000)]
    fn cuDevicePrimaryCtxReset_v2(call: Call, device: i32) -> Result {
        lifecycle::reset_primary(call.device(device)?)
    }

    #[call(since = 7000)]
    fn cuDevicePrimaryCtxReset(call: Call, device: i32) -> Result {
        cuDevicePrimaryCtxReset_v2(call, device)
    }

    #[call(since = 11000)]
    fn cuDevicePrimaryCtxSetFlags_v2(call: Call, device: i32, flags: ContextFlags) -> Result {
        lifecycle::set_primary_flags(call.device(device)?, flags)
    }

    #[call(since = 7000)]
    fn cuDevicePrimaryCtxSetFlags(call: Call, device: i32, flags: ContextFlags) -> Result {
        cuDevicePrimaryCtxSetFlags_v2(call, device, flags)
    }

    #[call(since = 7000)]
    fn cuDevicePrimaryCtxGetState(
        call: Call,
        device: i32,
        flags: Out<ContextFlags>,
        is_active: Out<i32>,
    ) -> Result {
        let status = lifecycle::primary_status(call.device(device)?);
        flags.set(status.flags)?;
        Ok(is_active.set(status.is_active.into())?)
    }

    #[call(since = 12050)]
    fn cuCtxCreate_v4(
        call: Call,
        context: Out<Handle>,
        parameters: In<ContextParameters>,
        flags: ContextFlags,
        device: i32,
    ) -> Result {
        let Some(parameters) = parameters.optional() else {
            return cuCtxCreate_v2(call, context, flags, device);
        };
        if !parameters.graphics.is_null() {
            return Err(unsupported("a context that is shared with graphics"));
        }
        cuCtxCreate_v3(call, context, parameters.affinities, parameters.affinity_count, flags, device)
    }

    #[call(since = 11040)]
    fn cuCtxCreate_v3(
        call: Call,
        context: Out<Handle>,
        affinities: In<u8>,
        count: i32,
        flags: ContextFlags,
        device: i32,
    ) -> Result {
        if count > 0 && !affinities.is_null() {
            let why = "a context cannot be limited to a part of the device";
            return Err(Error::new(Status::UNSUPPORTED_EXEC_AFFINITY, why));
        }
        cuCtxCreate_v2(call, context, flags, device)
    }

    #[call(since = 3020)]
    fn cuCtxCreate_v2(call: Call, context: Out<Handle>, flags: ContextFlags, device: i32) -> Result {
        context.fill(|| Ok(lifecycle::create(call.driver(), call.device(device)?, flags)?.handle()))
    }

    #[call(since = 2000)]
    fn cuCtxCreate(call: Call, context: Out<Handle>, flags: ContextFlags, device: i32) -> Result {
        cuCtxCreate_v2(call, context, flags, device)
    }

    #[call(since = 4000)]
    fn cuCtxDestroy_v2(_: Call, context: Handle) -> Result {
        lifecycle::destroy(context)
    }

    #[call(since = 2000)]
    fn cuCtxDestroy(call: Call, context: Handle) -> Result {
        cuCtxDestroy_v2(call, context)
    }

    #[call(since = 2000)]
    fn cuCtxAttach(_: Call, context: Out<Handle>, flags: u32) -> Result {
        require(flags == 0, "the flags must be zero")?;
        context.fill(lifecycle::attach)
    }

    #[call(since = 2000)]
    fn cuCtxDetach(_: Call, context: Handle) -> Result {
        lifecycle::detach(context)
    }

    #[call(since = 4000)]
    fn cuCtxPushCurrent_v2(_: Call, context: Handle) -> Result {
        lifecycle::push(context)
    }

    #[call(since = 2000)]
    fn cuCtxPushCurrent(call: Call, context: Handle) -> Result {
        cuCtxPushCurrent_v2(call, context)
    }

    #[call(since = 4000)]
    fn cuCtxPopCurrent_v2(_: Call, context: Out<Handle>) -> Result {
        context.offer(Handle::NULL);
        context.offer(lifecycle::pop()?);
        Ok(())
    }

    #[call(since = 2000)]
    fn cuCtxPopCurrent(call: Call, context: Out<Handle>) -> Result {
        cuCtxPopCurrent_v2(call, context)
    }

    #[call(since = 4000)]
    fn cuCtxSetCurrent(_: Call, context: Handle) -> Result {
        lifecycle::set_current(context)
    }

    #[call(since = 4000)]
    fn cuCtxGetCurrent(_: Call, context: Out<Handle>) -> Result {
        Ok(context.set(threads::current_context())?)
    }

    #[call(since = 2000)]
    fn cuCtxGetDevice(_: Call, device: Out<i32>) -> Result {
        Ok(device.set(Context::current_even_if_failed()?.device().ordinal())?)
    }

    #[call(since = 7000)]
    fn cuCtxGetFlags(_: Call, flags: Out<ContextFlags>) -> Result {
        Ok(flags.set(Context::current_even_if_failed()?.flags())?)
    }

    #[call(since = 12010)]
    fn cuCtxSetFlags(call: Call, flags: ContextFlags) -> Result {
        call.context()?.set_flags(flags)
    }

    #[call(since = 12000)]
    fn cuCtxGetId(_: Call, context: Handle, id: Out<u64>) -> Result {
        Ok(id.set(named_or_current(context)?.id())?)
    }

    #[call(since = 3020)]
    fn cuCtxGetApiVersion(_: Call, context: Handle, version: Out<u32>) -> Result {
        named_or_current(context)?;
        Ok(version.set(API_VERSION)?)
    }

    #[call(since = 2000)]
    fn cuCtxSynchronize(call: Call) -> Result {
        submit::synchronize_context(&call.context()?)
    }

    /// This one is ptxvk's own, for the libraries' calls that wait implicitly. It leaves the context's captures alone.
    #[call(since = 2000)]
    fn ptxvk_wait_for_context(_: Call, context: Handle) -> Result {
        let context = named_or_current(context)?;
        context.check()?;
        context.wait()
    }

    #[call(since = 12050)]
    fn cuCtxRecordEvent(_: Call, context: Handle, event: Handle) -> Result {
        let context = named_or_current(context)?;
        context.check()?;
        submit::record_in_context(&context, Event::find(event)?)
    }

    #[call(since = 12050)]
    fn cuCtxWaitEvent(_: Call, context: Handle, event: Handle) -> Result {
        let context = named_or_current(context)?;
        context.check()?;
        submit::wait_in_context(&context, &*Event::find(event)?)
    }

    #[call(since = 5050)]
    fn cuCtxGetStreamPriorityRange(call: Call, least: Out<i32>, greatest: Out<i32>) -> Result {
        call.context()?;
        least.offer(stream_attributes::PRIORITY);
        greatest.offer(stream_attributes::PRIORITY);
        Ok(())
    }

    #[call(since = 3010)]
    fn cuCtxGetLimit(call: Call, value: Out<u64>, limit: Raw<Limit>) -> Result {
        let context = call.context()?;
        value.fill(|| context.limits().get(limit.known()?))
    }

    #[call(since = 3010)]
    fn cuCtxSetLimit(call: Call, limit: Raw<Limit>, value: u64) -> Result {
        call.context()?.limits().set(limit.known()?, value)
    }

    #[call(since = 3020)]
    fn cuCtxGetCacheConfig(call: Call, preference: Out<CachePreference>) -> Result {
        Ok(preference.set(*call.context()?.cache_preference().lock())?)
    }

    #[call(since = 3020)]
    fn cuCtxSetCacheConfig(call: Call, preference: Raw<CachePreference>) -> Result {
        *call.context()?.cache_preference().lock() = preference.known()?;
        Ok(())
    }

    #[call(since = 4020)]
    fn cuCtxGetSharedMemConfig(call: Call, size: Out<BankSize>) -> Result {
        call.context()?;
        Ok(size.set(BankSize::FourBytes)?)
    }

    /// It does nothing on a device whose banks have one size.
    #[call(since = 4020)]
    fn cuCtxSetSharedMemConfig(call: Call, size: Raw<BankSize>) -> Result {
        call.context()?;
        size.known()?;
        Ok(())
    }

    /// No line of the cache is ever kept.
    #[call(since = 11000)]
    fn cuCtxResetPersistingL2Cache(call: Call) -> Result {
        call.context().map(drop)
    }

    /// This and the next have no effect unless a profiler is attached.
    #[call(since = 4000)]
    fn cuProfilerStart(call: Call) -> Result {
        call.context().map(drop)
    }

    #[call(since = 4000)]
    fn cuProfilerStop(call: Call) -> Result {
        call.context().map(drop)
    }
);

fn named_or_current(context: Handle) -> Result<Arc<Context>> {
    if context.is_null() { Context::current_even_if_failed() } else { Context::find(context)?.if_alive() }
}
