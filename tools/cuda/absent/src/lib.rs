//! Stand-ins for the libraries that ptxvk lacks, so that a program which links one and never calls it starts.
//!
//! Each exports the calls in `names`. A call says once that it is not supported, and returns an error.

/// A shared library, which the build script has made.
pub struct StandIn {
    /// Such as `libcufft.so.11`.
    pub soname: &'static str,
    /// Its file.
    pub bytes: &'static [u8],
}

/// There are none but on Linux.
pub const STAND_INS: &[StandIn] = &include!(concat!(env!("OUT_DIR"), "/stand_ins.rs"));
