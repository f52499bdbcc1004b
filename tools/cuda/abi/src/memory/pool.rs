//! The types of the stream-ordered allocator.

use crate::memory::pointer::Location;
use crate::{Raw, named};

named! {
    /// `CUmemAllocationType`
    pub enum AllocationType {
        Pinned = 1,
    }
}

/// `CUmemPoolProps`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PoolProperties {
    /// What sort of memory it has.
    pub allocation_type: Raw<AllocationType>,
    /// The ways in which other processes may share it.
    pub handle_types: u32,
    /// Where its memory lies.
    pub location: Location,
    /// For Windows.
    pub security_attributes: usize,
    /// The most that it may reserve, unless this is zero.
    pub most_bytes: u64,
    /// Hardware that must be able to use it.
    pub usage: u16,
    /// Zeros.
    pub reserved: [u8; 54],
}

impl PoolProperties {
    /// Those of a pool that is neither shared nor limited.
    pub fn at(location: Location) -> PoolProperties {
        PoolProperties {
            allocation_type: AllocationType::Pinned.into(),
            handle_types: 0,
            location,
            security_attributes: 0,
            most_bytes: 0,
            usage: 0,
            reserved: [0; 54],
        }
    }
}

named! {
    /// `CUmemAccess_flags`
    pub enum Access {
        None = 0,
        Read = 1,
        ReadWrite = 3,
    }
}

/// `CUmemAccessDesc`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AccessDescription {
    /// Who has the access.
    pub location: Location,
    /// What it may do.
    pub access: Raw<Access>,
}

named! {
    /// `CUmemPool_attribute`
    pub enum PoolAttribute {
        ReuseFollowsEvents = 1,
        ReuseIsOpportunistic = 2,
        ReuseAddsDependencies = 3,
        ReleaseThreshold = 4,
        Reserved = 5,
        ReservedHigh = 6,
        Used = 7,
        UsedHigh = 8,
    }
}

impl PoolAttribute {
    /// Whether its value is an `int`. The others have 64 bits.
    pub fn is_switch(self) -> bool {
        match self {
            Self::ReuseFollowsEvents | Self::ReuseIsOpportunistic | Self::ReuseAddsDependencies => true,
            Self::ReleaseThreshold | Self::Reserved | Self::ReservedHigh | Self::Used | Self::UsedHigh => {
                false
            }
        }
    }
}

const _: () = assert!(size_of::<PoolProperties>() == 88);
