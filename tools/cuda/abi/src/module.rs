//! The options of loading and linking.

use crate::named;

named! {
    /// `CUjit_option`
    pub enum JitOption {
        MaxRegisters = 0,
        ThreadsPerBlock = 1,
        WallTime = 2,
        InfoLogBuffer = 3,
        InfoLogBufferSizeBytes = 4,
        ErrorLogBuffer = 5,
        ErrorLogBufferSizeBytes = 6,
        OptimizationLevel = 7,
        TargetFromContext = 8,
        Target = 9,
        FallbackStrategy = 10,
        GenerateDebugInfo = 11,
        LogVerbose = 12,
        GenerateLineInfo = 13,
        CacheMode = 14,
        NewSm3xOpt = 15,
        FastCompile = 16,
        GlobalSymbolNames = 17,
        GlobalSymbolAddresses = 18,
        GlobalSymbolCount = 19,
        Lto = 20,
        Ftz = 21,
        PrecDiv = 22,
        PrecSqrt = 23,
        Fma = 24,
        ReferencedKernelNames = 25,
        ReferencedKernelCount = 26,
        ReferencedVariableNames = 27,
        ReferencedVariableCount = 28,
        OptimizeUnusedDeviceVariables = 29,
        PositionIndependentCode = 30,
        MinCtaPerSm = 31,
        MaxThreadsPerBlock = 32,
        OverrideDirectiveValues = 33,
    }
}

named! {
    /// `CUjitInputType`
    pub enum InputType {
        Cubin = 0,
        Ptx = 1,
        FatBinary = 2,
        Object = 3,
        Library = 4,
        Nvvm = 5,
    }
}

named! {
    /// `CUlibraryOption`
    pub enum LibraryOption {
        HostUniversalFunctionAndDataTable = 0,
        BinaryIsPreserved = 1,
    }
}

named! {
    /// `CUmoduleLoadingMode`
    pub enum LoadingMode {
        Eager = 1,
        Lazy = 2,
    }
}

/// What a compiler puts around a fat binary.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FatBinaryWrapper {
    pub magic: [u8; 4],
    pub version: u32,
    pub image: crate::pointer::In<u8>,
}

impl FatBinaryWrapper {
    pub const MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
    /// The version of a [`LinkedWrapper`].
    pub const LINKED: u32 = 2;
}

/// The wrapper of what was compiled separately and then linked.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LinkedWrapper {
    pub linked: FatBinaryWrapper,
    /// The fat binaries that were linked, up to a null.
    pub parts: crate::pointer::In<crate::pointer::In<u8>>,
}
