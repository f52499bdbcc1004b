//! Streams, events and the program's functions that streams call.

use bitflags::bitflags;

use crate::handle::Handle;
use crate::status::Status;

bitflags! {
    /// `CUstream_flags`
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct StreamFlags: u32 {
        const NON_BLOCKING = 1;
    }

    /// `CUevent_flags`
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct EventFlags: u32 {
        const BLOCKING_SYNC = 1;
        const DISABLE_TIMING = 2;
        const INTERPROCESS = 4;
    }

    /// `CUevent_record_flags`
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct RecordFlags: u32 {
        const EXTERNAL = 1;
    }

    /// `CUevent_wait_flags`
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct WaitFlags: u32 {
        const EXTERNAL = 1;
    }
}

/// `CUhostFn`. Its argument is a pointer that only the program reads.
pub type HostFunction = extern "C" fn(argument: usize);

/// `CUstreamCallback`
pub type StreamCallback = extern "C" fn(stream: Handle, status: Status, argument: usize);

/// `CUDA_HOST_NODE_PARAMS`
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Callback {
    pub function: Option<HostFunction>,
    pub argument: usize,
}
