//! Initialisation, the names of errors, and what a device says of itself.

use std::ffi::{CStr, c_char};

use abi::context::Affinity;
use abi::device::{DeviceAttribute, DeviceProperties};
use cuda::attributes;

use crate::call::EarlyCall;
use crate::prelude::*;
use crate::process;

calls!(
    #[call(since = 2000)]
    fn cuInit(_: EarlyCall, flags: u32) -> Result {
        require(flags == 0, "the flags must be zero")?;
        process::initialise()
    }

    #[call(since = 2020)]
    fn cuDriverGetVersion(_: EarlyCall, version: Out<i32>) -> Result {
        Ok(version.set(abi::VERSION)?)
    }

    #[call(since = 6000)]
    fn cuGetErrorName(_: EarlyCall, error: Status, name: Out<*const c_char>) -> Result {
        describe(name, error.name())
    }

    #[call(since = 6000)]
    fn cuGetErrorString(_: EarlyCall, error: Status, description: Out<*const c_char>) -> Result {
        describe(description, error.description())
    }

    #[call(since = 2000)]
    fn cuDeviceGetCount(call: Call, count: Out<i32>) -> Result {
        Ok(count.set(call.driver().devices().len() as i32)?)
    }

    #[call(since = 2000)]
    fn cuDeviceGet(call: Call, device: Out<i32>, ordinal: i32) -> Result {
        device.fill(|| Ok(call.device(ordinal)?.ordinal()))
    }

    #[call(since = 2000)]
    fn cuDeviceGetName(call: Call, name: Out<u8>, room: i32, device: i32) -> Result {
        name.set_text(room.max(0) as usize, &call.device(device)?.identity().name)?;
        Ok(())
    }

    #[call(since = 11040)]
    fn cuDeviceGetUuid_v2(call: Call, uuid: Out<[u8; 16]>, device: i32) -> Result {
        uuid.fill(|| Ok(call.device(device)?.identity().uuid))
    }

    #[call(since = 9020)]
    fn cuDeviceGetUuid(call: Call, uuid: Out<[u8; 16]>, device: i32) -> Result {
        cuDeviceGetUuid_v2(call, uuid, device)
    }

    #[call(since = 3020)]
    fn cuDeviceTotalMem_v2(call: Call, bytes: Out<u64>, device: i32) -> Result {
        bytes.fill(|| Ok(call.device(device)?.facts()?.memory_bytes))
    }

    #[call(since = 2000)]
    fn cuDeviceTotalMem(call: Call, bytes: Out<u32>, device: i32) -> Result {
        bytes.fill(|| Ok(call.device(device)?.facts()?.memory_bytes.try_into().unwrap_or(u32::MAX)))
    }

    #[call(since = 2000)]
    fn cuDeviceGetAttribute(
        call: Call,
        value: Out<i32>,
        attribute: Raw<DeviceAttribute>,
        device: i32,
    ) -> Result {
        // Programs that were built for a later version ask for all that they know.
        let known = || attribute.known().map_err(|mistake| Error::quiet(Status::INVALID_VALUE, mistake));
        value.fill(|| attributes::attribute(call.device(device)?, known()?))
    }

    #[call(since = 2000)]
    fn cuDeviceComputeCapability(call: Call, major: Out<i32>, minor: Out<i32>, device: i32) -> Result {
        cuDeviceGetAttribute(call, major, DeviceAttribute::ComputeCapabilityMajor.into(), device)?;
        cuDeviceGetAttribute(call, minor, DeviceAttribute::ComputeCapabilityMinor.into(), device)
    }

    #[call(since = 2000)]
    fn cuDeviceGetProperties(call: Call, properties: Out<DeviceProperties>, device: i32) -> Result {
        use DeviceAttribute::*;
        let device = call.device(device)?;
        let get = |attribute| attributes::attribute(device, attribute);
        Ok(properties.set(DeviceProperties {
            max_threads_per_block: get(MaxThreadsPerBlock)?,
            max_block: [get(MaxBlockDimX)?, get(MaxBlockDimY)?, get(MaxBlockDimZ)?],
            max_grid: [get(MaxGridDimX)?, get(MaxGridDimY)?, get(MaxGridDimZ)?],
            shared_memory_per_block: get(MaxSharedMemoryPerBlock)?,
            total_constant_memory: get(TotalConstantMemory)?,
            warp_size: get(WarpSize)?,
            max_pitch: get(MaxPitch)?,
            registers_per_block: get(MaxRegistersPerBlock)?,
            clock_rate: get(ClockRate)?,
            texture_alignment: get(TextureAlignment)?,
        })?)
    }

    #[call(since = 4010)]
    fn cuDeviceGetPCIBusId(call: Call, bus_id: Out<u8>, room: i32, device: i32) -> Result {
        bus_id.set_text(room.max(0) as usize, &attributes::pci_bus_id(call.device(device)?))?;
        Ok(())
    }

    #[call(since = 4010)]
    fn cuDeviceGetByPCIBusId(call: Call, device: Out<i32>, bus_id: In<u8>) -> Result {
        device.fill(|| attributes::ordinal_at(call.driver(), &bus_id.text()?))
    }

    #[call(since = 11040)]
    fn cuDeviceGetExecAffinitySupport(
        call: Call,
        is_supported: Out<i32>,
        kind: Raw<Affinity>,
        device: i32,
    ) -> Result {
        call.device(device)?;
        kind.known()?;
        Ok(is_supported.set(false.into())?)
    }
);

fn describe(place: Out<*const c_char>, text: Option<&'static CStr>) -> Result {
    place.set(text.map_or(std::ptr::null(), CStr::as_ptr))?;
    text.map(drop).ok_or_else(|| Error::quiet(Status::INVALID_VALUE, "there is no such code"))
}
