//! The flags, limits and preferences of contexts.

use bitflags::bitflags;

use crate::named;
use crate::pointer::In;

bitflags! {
    /// `CUctx_flags`. At most one way of scheduling may be set.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct ContextFlags: u32 {
        const SCHEDULE_SPIN = 1;
        const SCHEDULE_YIELD = 2;
        const SCHEDULE_BLOCKING_SYNC = 4;
        const MAP_HOST = 8;
        const LOCAL_MEMORY_RESIZE_TO_MAX = 0x10;
        const COREDUMP = 0x20;
        const USER_COREDUMP = 0x40;
        const SYNC_MEMOPS = 0x80;
    }
}

impl ContextFlags {
    /// `CU_CTX_SCHED_MASK`
    pub const SCHEDULING: Self =
        Self::SCHEDULE_SPIN.union(Self::SCHEDULE_YIELD).union(Self::SCHEDULE_BLOCKING_SYNC);
}

named! {
    /// `CUlimit`
    pub enum Limit {
        StackSize = 0,
        PrintfFifoSize = 1,
        MallocHeapSize = 2,
        DeviceRuntimeSyncDepth = 3,
        DeviceRuntimePendingLaunchCount = 4,
        MaxL2FetchGranularity = 5,
        PersistingL2CacheSize = 6,
        SharedMemorySize = 7,
        CigEnabled = 8,
        CigSharedMemoryFallbackEnabled = 9,
    }
}

named! {
    /// `CUfunc_cache`
    #[derive(Default)]
    pub enum CachePreference {
        #[default]
        None = 0,
        Shared = 1,
        L1 = 2,
        Equal = 3,
    }
}

named! {
    /// `CUsharedconfig`
    pub enum BankSize {
        Default = 0,
        FourBytes = 1,
        EightBytes = 2,
    }
}

named! {
    /// `CUexecAffinityType`
    pub enum Affinity {
        MultiprocessorCount = 0,
    }
}

/// `CUctxCreateParams`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ContextParameters {
    pub affinities: In<u8>,
    pub affinity_count: i32,
    pub graphics: In<u8>,
}
