//! Devices, contexts and finding calls.

use abi::context::{BankSize, CachePreference, ContextFlags, Limit};
use abi::device::DeviceAttribute;
use abi::lookup::{LookupFlags, LookupResult};
use abi::{Handle, In, Out, Raw};

crate::loading::functions! {
    fn cuInit(flags: u32);
    fn cuDriverGetVersion(version: Out<i32>);
    fn cuDeviceGetCount(count: Out<i32>);
    fn cuDeviceGet(device: Out<i32>, ordinal: i32);
    fn cuDeviceGetName(name: Out<u8>, room: i32, device: i32);
    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32);
    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32);
    fn cuDeviceGetAttribute(value: Out<i32>, attribute: Raw<DeviceAttribute>, device: i32);
    fn cuDeviceGetPCIBusId(bus_id: Out<u8>, room: i32, device: i32);
    fn cuDeviceGetByPCIBusId(device: Out<i32>, bus_id: In<u8>);
    fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32);
    fn cuDevicePrimaryCtxRelease_v2(device: i32);
    fn cuDevicePrimaryCtxReset_v2(device: i32);
    fn cuDevicePrimaryCtxSetFlags_v2(device: i32, flags: ContextFlags);
    fn cuDevicePrimaryCtxGetState(device: i32, flags: Out<ContextFlags>, is_active: Out<i32>);
    fn cuCtxSetCurrent(context: Handle);
    fn cuCtxGetCurrent(context: Out<Handle>);
    fn cuCtxGetDevice(device: Out<i32>);
    fn cuCtxGetFlags(flags: Out<ContextFlags>);
    fn cuCtxGetId(context: Handle, id: Out<u64>);
    fn cuCtxSynchronize();
    fn ptxvk_wait_for_context(context: Handle);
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
}
