//! What is said and asked of managed memory.

use crate::named;

named! {
    /// `CUmemAttach_flags`, of which a call takes exactly one.
    pub enum Attachment {
        Global = 1,
        Host = 2,
        Single = 4,
    }
}

named! {
    /// `CUmem_advise`
    pub enum Advice {
        SetReadMostly = 1,
        UnsetReadMostly = 2,
        SetPreferredLocation = 3,
        UnsetPreferredLocation = 4,
        SetAccessedBy = 5,
        UnsetAccessedBy = 6,
    }
}

named! {
    /// `CUmem_range_attribute`
    pub enum RangeAttribute {
        ReadMostly = 1,
        PreferredLocation = 2,
        AccessedBy = 3,
        LastPrefetchLocation = 4,
        PreferredLocationType = 5,
        PreferredLocationId = 6,
        LastPrefetchLocationType = 7,
        LastPrefetchLocationId = 8,
    }
}
