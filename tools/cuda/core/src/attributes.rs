//! What a device says of itself.

use abi::Status;
use abi::device::DeviceAttribute;
use ptxvk_device::{DeviceKind, PciAddress};

use crate::device::Device;
use crate::driver::Driver;
use crate::error::{Error, Result, invalid};
use crate::launch::{LARGEST_BLOCK, LARGEST_GRID};
use crate::occupancy::{RESIDENT_BLOCKS, RESIDENT_THREADS};
use crate::settings::PLAIN_SHARED_BYTES;
use crate::tensor_maps;
use crate::textures::limits::{ALIGNMENT, LARGEST_PITCH, LINEAR_TEXELS, LONGEST_SIDE, PITCH_ALIGNMENT};

const NO_NUMA_NODE: i32 = -1;

/// `cuDeviceGetAttribute`
pub fn attribute(device: &Device, attribute: DeviceAttribute) -> Result<i32> {
    use DeviceAttribute::*;
    let facts = device.facts()?;
    let architecture = device.settings().architecture;
    let value: u32 = match attribute {
        MaxThreadsPerBlock => facts.block_threads,
        MaxBlockDimX => LARGEST_BLOCK[0].min(facts.block_threads),
        MaxBlockDimY => LARGEST_BLOCK[1].min(facts.block_threads),
        MaxBlockDimZ => LARGEST_BLOCK[2].min(facts.block_threads),
        MaxGridDimX => LARGEST_GRID[0],
        MaxGridDimY => LARGEST_GRID[1],
        MaxGridDimZ => LARGEST_GRID[2],
        WarpSize => ptxvk_ptx::WARP_SIZE,
        ComputeCapabilityMajor => architecture / 10,
        ComputeCapabilityMinor => architecture % 10,
        ClusterLaunch => (architecture >= 90).into(),
        MultiprocessorCount => facts.multiprocessors,
        MaxThreadsPerMultiprocessor => RESIDENT_THREADS,
        MaxBlocksPerMultiprocessor => RESIDENT_BLOCKS,
        Integrated => (facts.identity.kind != DeviceKind::Discrete).into(),
        PciDomainId => pci_address(device).domain,
        PciBusId => pci_address(device).bus,
        PciDeviceId => pci_address(device).device,

        MaxSharedMemoryPerBlock => facts.shared_bytes.min(PLAIN_SHARED_BYTES),
        MaxSharedMemoryPerMultiprocessor | MaxSharedMemoryPerBlockOptin => facts.shared_bytes,
        TotalConstantMemory => 64 << 10,
        MaxPitch => i32::MAX as u32,
        UnifiedAddressing | ManagedMemory | ConcurrentManagedAccess => facts.is_unified.into(),
        TensorMapAccessSupported => (architecture >= tensor_maps::FIRST_ARCHITECTURE).into(),
        HostRegisterSupported => facts.imports_host_memory.into(),
        CanUseHostPointerForRegisteredMem => (facts.is_unified && facts.imports_host_memory).into(),

        TextureAlignment | SurfaceAlignment => ALIGNMENT,
        TexturePitchAlignment => PITCH_ALIGNMENT,
        MaximumTexture1dLinearWidth => LINEAR_TEXELS,
        MaximumTexture2dLinearPitch => LARGEST_PITCH,
        MaximumTexture1dWidth
        | MaximumTexture2dWidth
        | MaximumTexture2dHeight
        | MaximumTexture3dWidth
        | MaximumTexture3dHeight
        | MaximumTexture3dDepth
        | MaximumTexture2dLayeredWidth
        | MaximumTexture2dLayeredHeight
        | MaximumTexture2dLayeredLayers
        | MaximumTexture1dLayeredWidth
        | MaximumTexture1dLayeredLayers
        | MaximumTexture2dGatherWidth
        | MaximumTexture2dGatherHeight
        | MaximumTexture3dWidthAlternate
        | MaximumTexture3dHeightAlternate
        | MaximumTexture3dDepthAlternate
        | MaximumTexturecubemapWidth
        | MaximumTexturecubemapLayeredWidth
        | MaximumTexturecubemapLayeredLayers
        | MaximumSurface1dWidth
        | MaximumSurface2dWidth
        | MaximumSurface2dHeight
        | MaximumSurface3dWidth
        | MaximumSurface3dHeight
        | MaximumSurface3dDepth
        | MaximumSurface1dLayeredWidth
        | MaximumSurface1dLayeredLayers
        | MaximumSurface2dLayeredWidth
        | MaximumSurface2dLayeredHeight
        | MaximumSurface2dLayeredLayers
        | MaximumSurfacecubemapWidth
        | MaximumSurfacecubemapLayeredWidth
        | MaximumSurfacecubemapLayeredLayers
        | MaximumTexture2dLinearWidth
        | MaximumTexture2dLinearHeight
        | MaximumTexture2dMipmappedWidth
        | MaximumTexture2dMipmappedHeight
        | MaximumTexture1dMipmappedWidth => LONGEST_SIDE,

        // Vulkan tells none of these. Programs divide by them, so they are plausible.
        MaxRegistersPerBlock | MaxRegistersPerMultiprocessor => 64 << 10,
        ClockRate | MemoryClockRate => 1_000_000,
        GlobalMemoryBusWidth => 256,
        L2CacheSize => 4 << 20,
        SingleToDoublePrecisionPerfRatio => 2,
        AsyncEngineCount | MemSyncDomainCount => 1,

        GpuOverlap
        | CanMapHostMemory
        | ConcurrentKernels
        | CanTex2dGather
        | GlobalL1CacheSupported
        | LocalL1CacheSupported
        | CanUseStreamMemOpsV1
        | CanUse64BitStreamMemOpsV1
        | CanUseStreamWaitValueNorV1
        | MemoryPoolsSupported
        | CanUse64BitStreamMemOps
        | CanUseStreamWaitValueNor
        | HostNumaMemoryPoolsSupported => true.into(),

        NumaId => return Ok(NO_NUMA_NODE),
        // What the device lacks, and numbers whose default is zero.
        KernelExecTimeout
        | ComputeMode
        | EccEnabled
        | TccDriver
        | StreamPrioritiesSupported
        | MultiGpuBoard
        | MultiGpuBoardGroupId
        | HostNativeAtomicSupported
        | PageableMemoryAccess
        | ComputePreemptionSupported
        | CooperativeLaunch
        | CooperativeMultiDeviceLaunch
        | CanFlushRemoteWrites
        | PageableMemoryAccessUsesHostPageTables
        | DirectManagedMemAccessFromHost
        | VirtualAddressManagementSupported
        | HandleTypePosixFileDescriptorSupported
        | HandleTypeWin32HandleSupported
        | HandleTypeWin32KmtHandleSupported
        | GenericCompressionSupported
        | MaxPersistingL2CacheSize
        | MaxAccessPolicyWindowSize
        | GpuDirectRdmaWithCudaVmmSupported
        | ReservedSharedMemoryPerBlock
        | SparseCudaArraySupported
        | ReadOnlyHostRegisterSupported
        | TimelineSemaphoreInteropSupported
        | GpuDirectRdmaSupported
        | GpuDirectRdmaFlushWritesOptions
        | GpuDirectRdmaWritesOrdering
        | MempoolSupportedHandleTypes
        | DeferredMappingCudaArraySupported
        | DmaBufSupported
        | IpcEventSupported
        | HandleTypeFabricSupported
        | UnifiedFunctionPointers
        | NumaConfig
        | MulticastSupported
        | MpsEnabled
        | HostNumaId
        | D3d12CigSupported
        | MemDecompressAlgorithmMask
        | MemDecompressMaximumLength
        | VulkanCigSupported
        | GpuPciDeviceId
        | GpuPciSubsystemId
        | HostNumaVirtualMemoryManagementSupported
        | HostNumaMultinodeIpcSupported => 0,
    };
    Ok(value.cast_signed())
}

/// Programs tell devices apart by this, so one that is on no bus gets an address of its own in an unused domain.
fn pci_address(device: &Device) -> PciAddress {
    const UNUSED_DOMAIN: u32 = 0xffff;
    let invented =
        PciAddress { domain: UNUSED_DOMAIN, bus: device.ordinal() as u32 + 1, device: 0, function: 0 };
    device.identity().pci_address.unwrap_or(invented)
}

/// `cuDeviceGetPCIBusId`
pub fn pci_bus_id(device: &Device) -> String {
    let PciAddress { domain, bus, device, function } = pci_address(device);
    format!("{domain:04X}:{bus:02X}:{device:02X}.{function:X}")
}

/// `cuDeviceGetByPCIBusId`
pub fn ordinal_at(driver: &Driver, bus_id: &str) -> Result<i32> {
    let address =
        parse_bus_id(bus_id).ok_or_else(|| invalid(format_args!("`{bus_id}` is no PCI address")))?;
    let found = driver.devices().iter().find(|device| pci_address(device) == address);
    let absent = || Error::quiet(Status::INVALID_DEVICE, format_args!("no visible device is at {bus_id}"));
    Ok(found.ok_or_else(absent)?.ordinal())
}

/// Of `domain:bus:device.function`, either the first part or the last may be left out.
fn parse_bus_id(text: &str) -> Option<PciAddress> {
    let number = |part: &str| u32::from_str_radix(part, 16).ok();
    let (slot, function) = text.split_once('.').unwrap_or((text, "0"));
    let function = number(function)?;
    match slot.split(':').map(number).collect::<Option<Vec<_>>>()?[..] {
        [domain, bus, device] => Some(PciAddress { domain, bus, device, function }),
        [bus, device] => Some(PciAddress { domain: 0, bus, device, function }),
        _ => None,
    }
}
