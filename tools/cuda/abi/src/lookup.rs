//! The arguments of `cuGetProcAddress`.

use bitflags::bitflags;

use crate::named;

bitflags! {
    /// `CUdriverProcAddress_flags`
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct LookupFlags: u64 {
        const LEGACY_STREAM = 1;
        const PER_THREAD_STREAM = 2;
    }
}

named! {
    /// `CUdriverProcAddressQueryResult`
    pub enum LookupResult {
        Found = 0,
        SymbolNotFound = 1,
        VersionNotSufficient = 2,
    }
}
