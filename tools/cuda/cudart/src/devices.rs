//! Choosing a device, and its flags, limits and attributes. To the runtime, a device is its primary context.

use std::ops::RangeInclusive;

use abi::context::{BankSize, CachePreference, ContextFlags, Limit};
use abi::device::DeviceAttribute;
use abi::memory::allocation::PeerAttribute;
use client::context;

use crate::prelude::*;
use crate::version::{MAJOR, Major};
use crate::{error, registry};

/// `cudaInitDeviceFlagsAreValid`
const FLAGS_ARE_VALID: u32 = 1;

/// The attributes that CUDA 13 added for pools and atomics on the host, which no device has.
const LACKED_SINCE_13: RangeInclusive<i32> = 144..=148;

forwarded! {
    cudaDeviceSynchronize = cuCtxSynchronize();
    cudaDeviceGetLimit = cuCtxGetLimit(value: Out<u64>, limit: Raw<Limit>);
    cudaDeviceSetLimit = cuCtxSetLimit(limit: Raw<Limit>, value: u64);
    cudaDeviceGetCacheConfig = cuCtxGetCacheConfig(preference: Out<Raw<CachePreference>>);
    cudaDeviceSetCacheConfig = cuCtxSetCacheConfig(preference: Raw<CachePreference>);
    cudaDeviceGetSharedMemConfig = cuCtxGetSharedMemConfig(size: Out<Raw<BankSize>>);
    cudaDeviceSetSharedMemConfig = cuCtxSetSharedMemConfig(size: Raw<BankSize>);
    cudaDeviceGetStreamPriorityRange = cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>);
    cudaCtxResetPersistingL2Cache = cuCtxResetPersistingL2Cache();
    cudaProfilerStart = cuProfilerStart();
    cudaProfilerStop = cuProfilerStop();

    #[symbols(cuda12)]
    cudaThreadSynchronize = cuCtxSynchronize();
    #[symbols(cuda12)]
    cudaThreadGetLimit = cuCtxGetLimit(value: Out<u64>, limit: Raw<Limit>);
    #[symbols(cuda12)]
    cudaThreadSetLimit = cuCtxSetLimit(limit: Raw<Limit>, value: u64);
    #[symbols(cuda12)]
    cudaThreadGetCacheConfig = cuCtxGetCacheConfig(preference: Out<Raw<CachePreference>>);
    #[symbols(cuda12)]
    cudaThreadSetCacheConfig = cuCtxSetCacheConfig(preference: Raw<CachePreference>);
}

calls!(
    /// Programs read the count without looking at the code.
    fn cudaGetDeviceCount(_: EarlyCall, count: Out<i32>) -> Result {
        count.set(0)?;
        context::initialise()?;
        Ok(cuDeviceGetCount(count)?)
    }

    fn cudaGetDevice(_: DeviceCall, device: Out<i32>) -> Result {
        device.fill(current_device)
    }

    fn cudaSetDevice(_: DeviceCall, device: i32) -> Result {
        context::choose(device)?;
        Ok(())
    }

    fn cudaInitDevice(_: DeviceCall, device: i32, device_flags: ContextFlags, flags: u32) -> Result {
        require(flags & !FLAGS_ARE_VALID == 0, "the flags are unknown")?;
        if flags == FLAGS_ARE_VALID {
            set_flags(device, device_flags)?;
        }
        context::primary(device)?;
        Ok(())
    }

    /// No device is ever taken by another process, so a thread that has not chosen one gets the first.
    fn cudaSetValidDevices(_: DeviceCall, devices: In<i32>, count: i32) -> Result {
        let count = usize::try_from(count).map_err(|_| invalid("the count is negative"))?;
        let devices = devices.to_vec(count)?;
        for &device in &devices {
            ask::<i32>(|found| cuDeviceGet(found, device))?;
        }
        if let Some(&first) = devices.first()
            && context::bound()?.is_none()
        {
            context::choose(first)?;
        }
        Ok(())
    }

    fn cudaSetDeviceFlags(_: DeviceCall, flags: ContextFlags) -> Result {
        set_flags(current_device()?, flags)
    }

    fn cudaGetDeviceFlags(_: DeviceCall, flags: Out<ContextFlags>) -> Result {
        let found: ContextFlags = match context::bound()? {
            Some(_) => ask(|flags| cuCtxGetFlags(flags))?,
            None => ask(|flags| cuDevicePrimaryCtxGetState(context::DEFAULT_DEVICE, flags, &mut 0))?,
        };
        Ok(flags.set(found | ContextFlags::MAP_HOST)?)
    }

    fn cudaDeviceReset(_: DeviceCall) -> Result {
        context::reset(current_device()?)?;
        error::take_last();
        registry::bind_managed_again()
    }

    #[symbols(cuda12)]
    fn cudaThreadExit(call: DeviceCall) -> Result {
        cudaDeviceReset(call)
    }

    fn cudaDeviceGetAttribute(
        _: DeviceCall,
        value: Out<i32>,
        attribute: Raw<DeviceAttribute>,
        device: i32,
    ) -> Result {
        if MAJOR == Major::Thirteen && LACKED_SINCE_13.contains(&attribute.number()) {
            ask::<i32>(|found| cuDeviceGet(found, device))?;
            return Ok(value.set(0)?);
        }
        Ok(cuDeviceGetAttribute(value, attribute, device)?)
    }

    fn cudaDeviceGetPCIBusId(_: DeviceCall, bus_id: Out<u8>, room: i32, device: i32) -> Result {
        Ok(cuDeviceGetPCIBusId(bus_id, room, device)?)
    }

    fn cudaDeviceGetByPCIBusId(_: DeviceCall, device: Out<i32>, bus_id: In<u8>) -> Result {
        Ok(cuDeviceGetByPCIBusId(device, bus_id)?)
    }

    fn cudaDeviceCanAccessPeer(_: DeviceCall, can: Out<i32>, device: i32, peer: i32) -> Result {
        Ok(cuDeviceCanAccessPeer(can, device, peer)?)
    }

    fn cudaDeviceGetP2PAttribute(
        _: DeviceCall,
        value: Out<i32>,
        attribute: Raw<PeerAttribute>,
        device: i32,
        peer: i32,
    ) -> Result {
        Ok(cuDeviceGetP2PAttribute(value, attribute, device, peer)?)
    }

    fn cudaDeviceEnablePeerAccess(_: Call, peer: i32, flags: u32) -> Result {
        Ok(cuCtxEnablePeerAccess(context_of_peer(peer)?, flags)?)
    }

    fn cudaDeviceDisablePeerAccess(_: Call, peer: i32) -> Result {
        Ok(cuCtxDisablePeerAccess(context_of_peer(peer)?)?)
    }
);

/// That of the thread's context, or the one that it would be given.
fn current_device() -> Result<i32> {
    match context::bound()? {
        Some(_) => Ok(ask(|device| cuCtxGetDevice(device))?),
        None => Ok(context::DEFAULT_DEVICE),
    }
}

/// Host memory is always mapped, so that flag says nothing.
fn set_flags(device: i32, flags: ContextFlags) -> Result {
    Ok(cuDevicePrimaryCtxSetFlags_v2(device, flags.difference(ContextFlags::MAP_HOST))?)
}

fn context_of_peer(peer: i32) -> Result<Handle> {
    if peer == current_device()? {
        return Err(Error::new(Status::INVALID_DEVICE, "a device is not its own peer"));
    }
    Ok(context::primary(peer)?)
}
