//! The types of stream memory operations, which write a value or wait for one.

use crate::{Raw, named};

named! {
    /// `CUstreamBatchMemOpType`
    pub enum OperationType {
        Wait32 = 1,
        Write32 = 2,
        FlushRemoteWrites = 3,
        Wait64 = 4,
        Write64 = 5,
        Barrier = 6,
    }
}

named! {
    /// `CUstreamWaitValue_flags`, without [`WAIT_FLUSH`].
    pub enum Comparison {
        AtLeast = 0,
        Equal = 1,
        And = 2,
        Nor = 3,
    }
}

/// `CU_STREAM_WAIT_VALUE_FLUSH`
pub const WAIT_FLUSH: u32 = 1 << 30;
/// `CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER`
pub const WRITE_WITHOUT_BARRIER: u32 = 1;

named! {
    /// `CUstreamMemoryBarrier_flags`
    pub enum BarrierScope {
        System = 0,
        Device = 1,
    }
}

/// `CUstreamBatchMemOpParams`, with the members of that union laid over one another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ValueOperation {
    /// Which member it is.
    pub kind: Raw<OperationType>,
    /// Only a barrier has one.
    pub scope: Raw<BarrierScope>,
    /// A device pointer to the word.
    pub address: u64,
    /// Operations on 32 bits ignore the high half.
    pub value: u64,
    /// Those of a wait or of a write.
    pub flags: u32,
    /// For the driver's own use.
    pub reserved: [u32; 5],
}

impl ValueOperation {
    /// A wait or a write.
    pub fn new(kind: OperationType, address: u64, value: u64, flags: u32) -> ValueOperation {
        let scope = BarrierScope::System.into();
        ValueOperation { kind: kind.into(), scope, address, value, flags, reserved: [0; 5] }
    }
}

const _: () = assert!(size_of::<ValueOperation>() == 48);
