//! Devices, contexts and finding calls.

use std::ffi::c_char;

use abi::context::{Affinity, BankSize, CachePreference, ContextFlags, ContextParameters, Limit};
use abi::device::{DeviceAttribute, DeviceProperties};
use abi::lookup::{LookupFlags, LookupResult};
use abi::{Handle, In, Out, Raw, Status};

crate::loading::functions! {
    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: Out<i32>);
    fn cuGetErrorName(error: Status, name: Out<*const c_char>);
    fn cuGetErrorString(error: Status, description: Out<*const c_char>);
    fn cuDeviceGetCount(count: Out<i32>);
    fn cuDeviceGet(device: Out<i32>, ordinal: i32);
    fn cuDeviceGetName(name: Out<u8>, room: i32, device: i32);
    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32);
    fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32);
    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32);
    fn cuDeviceTotalMem(bytes: Out<u32>, device: i32);
    fn cuDeviceGetAttribute(value: Out<i32>, attribute: Raw<DeviceAttribute>, device: i32);
    fn cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32);
    fn cuDeviceGetProperties(properties: Out<DeviceProperties>, device: i32);
    fn cuDeviceGetPCIBusId(bus_id: Out<u8>, room: i32, device: i32);
    fn cuDeviceGetByPCIBusId(device: Out<i32>, bus_id: In<u8>);
    fn cuDeviceGetExecAffinitySupport(is_supported: Out<i32>, kind: Raw<Affinity>, device: i32);
    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32);
    fn cuDevicePrimaryCtxRelease_v2(device: i32);
    fn cuDevicePrimaryCtxRelease(device: i32);
    fn cuDevicePrimaryCtxReset_v2(device: i32);
    fn cuDevicePrimaryCtxReset(device: i32);
    fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: ContextFlags);
    fn cuDevicePrimaryCtxSetFlags(device: i32, flags: ContextFlags);
    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<ContextFlags>, is_active: Out<i32>);
    fn cuCtxCreate_v4(
        context: Out<Handle>,
        parameters: In<ContextParameters>,
        flags: ContextFlags,
        device: i32,
    );
    fn cuCtxCreate_v3(context: Out<Handle>, affinities: In<u8>, count: i32, flags: ContextFlags, device: i32);
    fn cuCtxCreate_v2(context: Out<Handle>, flags: ContextFlags, device: i32);
    fn cuCtxCreate(context: Out<Handle>, flags: ContextFlags, device: i32);
    fn cuCtxDestroy_v2(context: Handle);
    fn cuCtxDestroy(context: Handle);
    fn cuCtxPushCurrent_v2(context: Handle);
    fn cuCtxPushCurrent(context: Handle);
    fn cuCtxPopCurrent_v2(context: Out<Handle>);
    fn cuCtxPopCurrent(context: Out<Handle>);
    fn cuCtxSetCurrent(context: Handle);
    fn cuCtxGetCurrent(context: Out<Handle>);
    fn cuCtxGetDevice(device: Out<i32>);
    fn cuCtxGetFlags(flags: Out<ContextFlags>);
    fn cuCtxSetFlags(flags: ContextFlags);
    fn cuCtxGetId(context: Handle, id: Out<u64>);
    fn cuCtxGetApiVersion(context: Handle, version: Out<u32>);
    fn cuCtxSynchronize();
    fn cuCtxRecordEvent(context: Handle, event: Handle);
    fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>);
    fn cuCtxGetLimit(value: Out<u64>, limit: Raw<Limit>);
    fn cuCtxSetLimit(limit: Raw<Limit>, value: u64);
    fn cuCtxGetCacheConfig(preference: Out<Raw<CachePreference>>);
    fn cuCtxSetCacheConfig(preference: Raw<CachePreference>);
    fn cuCtxGetSharedMemConfig(size: Out<Raw<BankSize>>);
    fn cuCtxSetSharedMemConfig(size: Raw<BankSize>);
    fn cuCtxResetPersistingL2Cache();
    fn cuProfilerStart();
    fn cuProfilerStop();
    fn cuGetProcAddress_v2(
        name: In<u8>,
        address: Out<*const ()>,
        version: i32,
        flags: LookupFlags,
        result: Out<Raw<LookupResult>>,
    );
    fn cuGetProcAddress(name: In<u8>, address: Out<*const ()>, version: i32, flags: LookupFlags);
}
