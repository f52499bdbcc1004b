//! Functions and their launches.

use bitflags::bitflags;

use crate::handle::Handle;
use crate::named;
use crate::named::Raw;
use crate::pointer::In;

named! {
    /// `CUfunction_attribute`
    pub enum FunctionAttribute {
        MaxThreadsPerBlock = 0,
        SharedSizeBytes = 1,
        ConstSizeBytes = 2,
        LocalSizeBytes = 3,
        NumRegs = 4,
        PtxVersion = 5,
        BinaryVersion = 6,
        CacheModeCa = 7,
        MaxDynamicSharedSizeBytes = 8,
        PreferredSharedMemoryCarveout = 9,
        ClusterSizeMustBeSet = 10,
        RequiredClusterWidth = 11,
        RequiredClusterHeight = 12,
        RequiredClusterDepth = 13,
        NonPortableClusterSizeAllowed = 14,
        ClusterSchedulingPolicyPreference = 15,
    }
}

named! {
    /// `CUfunctionLoadingState`
    pub enum LoadingState {
        Unloaded = 0,
        Loaded = 1,
    }
}

bitflags! {
    /// `CUoccupancy_flags`
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct OccupancyFlags: u32 {
        const DISABLE_CACHING_OVERRIDE = 1;
    }
}

/// The attributes that hold the size of a function's clusters, in x, y and z.
pub const CLUSTER_SIDES: [FunctionAttribute; 3] = [
    FunctionAttribute::RequiredClusterWidth,
    FunctionAttribute::RequiredClusterHeight,
    FunctionAttribute::RequiredClusterDepth,
];

/// `CUoccupancyB2DSize`
pub type SharedBytesForBlock = extern "C" fn(threads: i32) -> usize;

named! {
    /// The `CU_LAUNCH_PARAM_` keys of a launch's `extra`, each but the end followed by its value.
    pub enum ExtraKey {
        End = 0,
        BufferPointer = 1,
        BufferSize = 2,
    }
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`, which has all that a launch needs.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct KernelRequest {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: In<In<u8>>,
    pub extra: In<In<u8>>,
}

/// `CUlaunchConfig`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LaunchConfiguration {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: In<LaunchAttribute>,
    pub attribute_count: u32,
}

named! {
    /// `CUlaunchAttributeID`, which also names the attributes of streams and of kernel nodes.
    pub enum LaunchAttributeId {
        Ignore = 0,
        AccessPolicyWindow = 1,
        Cooperative = 2,
        SynchronizationPolicy = 3,
        ClusterDimension = 4,
        ClusterSchedulingPolicyPreference = 5,
        ProgrammaticStreamSerialization = 6,
        ProgrammaticEvent = 7,
        Priority = 8,
        MemSyncDomainMap = 9,
        MemSyncDomain = 10,
        PreferredClusterDimension = 11,
        LaunchCompletionEvent = 12,
        DeviceUpdatableKernelNode = 13,
        PreferredSharedMemoryCarveout = 14,
    }
}

named! {
    /// `CUsynchronizationPolicy`
    pub enum SynchronizationPolicy {
        Auto = 1,
        Spin = 2,
        Yield = 3,
        BlockingSync = 4,
    }
}

/// `CUlaunchAttribute`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LaunchAttribute {
    pub id: Raw<LaunchAttributeId>,
    pub value: LaunchAttributeValue,
}

/// `CUlaunchAttributeValue`, a union.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct LaunchAttributeValue {
    pub words: [u32; 16],
}

impl LaunchAttributeValue {
    pub fn from_int(value: i32) -> Self {
        let mut words = [0; 16];
        words[0] = value.cast_unsigned();
        LaunchAttributeValue { words }
    }

    /// A member that is an integer or an enumeration.
    pub fn int(self) -> i32 {
        self.words[0].cast_signed()
    }

    /// A cluster's size.
    pub fn dimensions(self) -> [u32; 3] {
        [self.words[0], self.words[1], self.words[2]]
    }

    /// The event of a member that starts with one.
    pub fn event(self) -> Handle {
        Handle((u64::from(self.words[1]) << 32 | u64::from(self.words[0])) as usize)
    }
}
