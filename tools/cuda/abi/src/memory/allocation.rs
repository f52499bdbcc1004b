//! The flags of host memory, and what two devices can do with each other's memory.

use bitflags::bitflags;

use crate::named;

bitflags! {
    /// `CU_MEMHOSTALLOC_*`
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct HostAllocFlags: u32 {
        /// Pinned for every context.
        const PORTABLE = 1;
        /// Reached by kernels.
        const DEVICE_MAP = 2;
        /// Quick for the host to write, and slow to read.
        const WRITE_COMBINED = 4;
    }

    /// `CU_MEMHOSTREGISTER_*`
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct RegisterFlags: u32 {
        /// Pinned for every context.
        const PORTABLE = 1;
        /// Reached by kernels.
        const DEVICE_MAP = 2;
        /// The memory of some other hardware.
        const IO_MEMORY = 4;
        /// Pages that cannot be written.
        const READ_ONLY = 8;
    }
}

named! {
    /// `CUdevice_P2PAttribute`
    pub enum PeerAttribute {
        PerformanceRank = 1,
        AccessSupported = 2,
        NativeAtomicSupported = 3,
        ArrayAccessSupported = 4,
    }
}
