//! Pointers, where they point, and what can be asked of them.

use crate::{Raw, named};

/// An address that the program gave. It may be in an allocation of the driver's, or in the program's own
/// memory.
///
/// Only a C caller or [`Pointer::new`] makes one, so that its promise holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Pointer(u64);

impl Pointer {
    /// A pointer, for a caller in Rust.
    ///
    /// # Safety
    ///
    /// Unless the address is null or in one of the driver's allocations, it must be valid for all that the
    /// call which takes it reads or writes there, and until that is done.
    pub unsafe fn new(address: u64) -> Pointer {
        Pointer(address)
    }

    /// The number.
    pub fn address(self) -> u64 {
        self.0
    }
}

named! {
    /// `CUmemorytype`
    pub enum MemoryType {
        Host = 1,
        Device = 2,
        Array = 3,
        Unified = 4,
    }
}

named! {
    /// `CUmemLocationType`
    pub enum LocationType {
        Invalid = 0,
        Device = 1,
        Host = 2,
        HostNuma = 3,
        HostNumaCurrent = 4,
    }
}

/// `CUmemLocation`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Location {
    /// What sort of processor it is.
    pub kind: Raw<LocationType>,
    /// A device's ordinal, or a NUMA node.
    pub id: i32,
}

/// `CU_DEVICE_CPU`
pub const DEVICE_CPU: i32 = -1;
/// `CU_DEVICE_INVALID`
pub const DEVICE_INVALID: i32 = -2;

impl Location {
    /// What a `CUdevice` stands for, which may be [`DEVICE_CPU`].
    pub fn of_device(ordinal: i32) -> Location {
        let kind = if ordinal == DEVICE_CPU { LocationType::Host } else { LocationType::Device };
        Location { kind: kind.into(), id: ordinal }
    }
}

named! {
    /// `CUpointer_attribute`
    pub enum PointerAttribute {
        Context = 1,
        MemoryType = 2,
        DevicePointer = 3,
        HostPointer = 4,
        PeerTokens = 5,
        SyncMemops = 6,
        BufferId = 7,
        IsManaged = 8,
        DeviceOrdinal = 9,
        IsLegacyIpcCapable = 10,
        RangeStart = 11,
        RangeSize = 12,
        Mapped = 13,
        AllowedHandleTypes = 14,
        IsRdmaCapable = 15,
        AccessFlags = 16,
        Pool = 17,
        MappingSize = 18,
        MappingBase = 19,
        BlockId = 20,
        IsDecompressCapable = 21,
    }
}
