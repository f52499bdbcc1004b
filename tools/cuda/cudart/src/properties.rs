//! `cudaDeviceProp`, which is the device's identity and then a row of its attributes. CUDA 13 dropped some of those.

use abi::device::DeviceAttribute::{self, *};

use crate::prelude::*;

/// The start of every layout.
#[derive(Clone, Copy)]
#[repr(C)]
struct Identity {
    name: [u8; 256],
    uuid: [u8; 16],
    /// This and the next are for Windows.
    luid: [u8; 8],
    luid_node_mask: u32,
    memory_bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// The start of CUDA 12's, which that library's unversioned symbol fills.
    Cuda11,
    Cuda12,
    Cuda13,
}

impl Layout {
    fn bytes(self) -> usize {
        match self {
            Layout::Cuda11 => 728,
            Layout::Cuda12 => 1032,
            Layout::Cuda13 => 1008,
        }
    }
}

enum Fields {
    Int(&'static [DeviceAttribute]),
    Size(&'static [DeviceAttribute]),
    IntBefore13(&'static [DeviceAttribute]),
    IntSince13(&'static [DeviceAttribute]),
}

const FIELDS: &[Fields] = {
    use Fields::*;
    &[
        Size(&[MaxSharedMemoryPerBlock]),
        Int(&[MaxRegistersPerBlock, WarpSize]),
        Size(&[MaxPitch]),
        Int(&[MaxThreadsPerBlock]),
        Int(&[MaxBlockDimX, MaxBlockDimY, MaxBlockDimZ]),
        Int(&[MaxGridDimX, MaxGridDimY, MaxGridDimZ]),
        IntBefore13(&[ClockRate]),
        Size(&[TotalConstantMemory]),
        Int(&[ComputeCapabilityMajor, ComputeCapabilityMinor]),
        Size(&[TextureAlignment, TexturePitchAlignment]),
        IntBefore13(&[GpuOverlap]),
        Int(&[MultiprocessorCount]),
        IntBefore13(&[KernelExecTimeout]),
        Int(&[Integrated, CanMapHostMemory]),
        IntBefore13(&[ComputeMode]),
        Int(&[MaximumTexture1dWidth, MaximumTexture1dMipmappedWidth]),
        IntBefore13(&[MaximumTexture1dLinearWidth]),
        Int(&[MaximumTexture2dWidth, MaximumTexture2dHeight]),
        Int(&[MaximumTexture2dMipmappedWidth, MaximumTexture2dMipmappedHeight]),
        Int(&[MaximumTexture2dLinearWidth, MaximumTexture2dLinearHeight, MaximumTexture2dLinearPitch]),
        Int(&[MaximumTexture2dGatherWidth, MaximumTexture2dGatherHeight]),
        Int(&[MaximumTexture3dWidth, MaximumTexture3dHeight, MaximumTexture3dDepth]),
        Int(&[
            MaximumTexture3dWidthAlternate,
            MaximumTexture3dHeightAlternate,
            MaximumTexture3dDepthAlternate,
        ]),
        Int(&[MaximumTexturecubemapWidth]),
        Int(&[MaximumTexture1dLayeredWidth, MaximumTexture1dLayeredLayers]),
        Int(&[MaximumTexture2dLayeredWidth, MaximumTexture2dLayeredHeight, MaximumTexture2dLayeredLayers]),
        Int(&[MaximumTexturecubemapLayeredWidth, MaximumTexturecubemapLayeredLayers]),
        Int(&[MaximumSurface1dWidth]),
        Int(&[MaximumSurface2dWidth, MaximumSurface2dHeight]),
        Int(&[MaximumSurface3dWidth, MaximumSurface3dHeight, MaximumSurface3dDepth]),
        Int(&[MaximumSurface1dLayeredWidth, MaximumSurface1dLayeredLayers]),
        Int(&[MaximumSurface2dLayeredWidth, MaximumSurface2dLayeredHeight, MaximumSurface2dLayeredLayers]),
        Int(&[MaximumSurfacecubemapWidth]),
        Int(&[MaximumSurfacecubemapLayeredWidth, MaximumSurfacecubemapLayeredLayers]),
        Size(&[SurfaceAlignment]),
        Int(&[ConcurrentKernels, EccEnabled]),
        Int(&[PciBusId, PciDeviceId, PciDomainId]),
        Int(&[TccDriver, AsyncEngineCount, UnifiedAddressing]),
        IntBefore13(&[MemoryClockRate]),
        Int(&[GlobalMemoryBusWidth, L2CacheSize, MaxPersistingL2CacheSize]),
        Int(&[MaxThreadsPerMultiprocessor, StreamPrioritiesSupported]),
        Int(&[GlobalL1CacheSupported, LocalL1CacheSupported]),
        Size(&[MaxSharedMemoryPerMultiprocessor]),
        Int(&[MaxRegistersPerMultiprocessor, ManagedMemory]),
        Int(&[MultiGpuBoard, MultiGpuBoardGroupId, HostNativeAtomicSupported]),
        IntBefore13(&[SingleToDoublePrecisionPerfRatio]),
        Int(&[PageableMemoryAccess, ConcurrentManagedAccess, ComputePreemptionSupported]),
        Int(&[CanUseHostPointerForRegisteredMem, CooperativeLaunch]),
        IntBefore13(&[CooperativeMultiDeviceLaunch]),
        Size(&[MaxSharedMemoryPerBlockOptin]),
        Int(&[PageableMemoryAccessUsesHostPageTables, DirectManagedMemAccessFromHost]),
        Int(&[MaxBlocksPerMultiprocessor, MaxAccessPolicyWindowSize]),
        Size(&[ReservedSharedMemoryPerBlock]),
        Int(&[HostRegisterSupported, SparseCudaArraySupported, ReadOnlyHostRegisterSupported]),
        Int(&[TimelineSemaphoreInteropSupported, MemoryPoolsSupported]),
        Int(&[GpuDirectRdmaSupported, GpuDirectRdmaFlushWritesOptions, GpuDirectRdmaWritesOrdering]),
        Int(&[MempoolSupportedHandleTypes, DeferredMappingCudaArraySupported]),
        Int(&[IpcEventSupported, ClusterLaunch, UnifiedFunctionPointers]),
        IntSince13(&[NumaConfig, NumaId, MpsEnabled, HostNumaId]),
        IntSince13(&[GpuPciDeviceId, GpuPciSubsystemId, HostNumaMultinodeIpcSupported]),
    ]
};

calls!(
    #[symbols(cuda12)]
    fn cudaGetDeviceProperties(_: DeviceCall, properties: Out<u8>, device: i32) -> Result {
        describe(properties, device, Layout::Cuda11)
    }

    #[symbols(cuda12)]
    fn cudaGetDeviceProperties_v2(_: DeviceCall, properties: Out<u8>, device: i32) -> Result {
        describe(properties, device, Layout::Cuda12)
    }

    #[symbols(cuda13 = "cudaGetDeviceProperties")]
    fn cudaGetDeviceProperties_13(_: DeviceCall, properties: Out<u8>, device: i32) -> Result {
        describe(properties, device, Layout::Cuda13)
    }

    /// All devices are said to have one architecture, so it goes by the name and then by the memory.
    fn cudaChooseDevice(_: DeviceCall, chosen: Out<i32>, wanted: In<Identity>) -> Result {
        let wanted = wanted.get()?;
        let text = |name: &[u8; 256]| name.iter().copied().take_while(|&byte| byte != 0).collect::<Vec<_>>();
        let mut shortfalls = Vec::new();
        for device in 0..ask(|count| cuDeviceGetCount(count))? {
            let found = identity(device)?;
            let has_other_name = text(&found.name) != text(&wanted.name);
            shortfalls.push((has_other_name, wanted.memory_bytes.saturating_sub(found.memory_bytes), device));
        }
        let (.., best) = shortfalls.into_iter().min().ok_or(Status::NO_DEVICE)?;
        Ok(chosen.set(best)?)
    }
);

fn identity(device: i32) -> Result<Identity> {
    let mut name = [0; 256];
    let room = name.len() as i32;
    cuDeviceGetName(&mut name[..], room, device)?;
    Ok(Identity {
        name,
        uuid: ask(|uuid| cuDeviceGetUuid_v2(uuid, device))?,
        luid: [0; _],
        luid_node_mask: 0,
        memory_bytes: ask(|bytes| cuDeviceTotalMem_v2(bytes, device))?,
    })
}

fn describe(properties: Out<u8>, device: i32, layout: Layout) -> Result {
    properties.cast().fill(|| identity(device))?;
    let mut row = attribute_row(device, layout)?;
    row.resize(layout.bytes() - size_of::<Identity>(), 0);
    for (index, byte) in row.into_iter().enumerate() {
        properties.set_at(size_of::<Identity>() + index, byte)?;
    }
    Ok(())
}

fn attribute_row(device: i32, layout: Layout) -> Result<Vec<u8>> {
    let mut row = Vec::new();
    for fields in FIELDS {
        let (attributes, bytes) = match *fields {
            Fields::IntBefore13(_) if layout == Layout::Cuda13 => continue,
            Fields::IntSince13(_) if layout != Layout::Cuda13 => continue,
            Fields::Int(attributes) | Fields::IntBefore13(attributes) | Fields::IntSince13(attributes) => {
                (attributes, size_of::<i32>())
            }
            Fields::Size(attributes) => (attributes, size_of::<usize>()),
        };
        row.resize(row.len().next_multiple_of(bytes), 0);
        for &attribute in attributes {
            let value: i32 = ask(|value| cuDeviceGetAttribute(value, attribute, device))?;
            row.extend(&i64::from(value).to_le_bytes()[..bytes]);
        }
    }
    Ok(row)
}
