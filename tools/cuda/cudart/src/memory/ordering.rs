//! Which of the driver's calls does a copy or a set: that of a default stream, or the one that takes a stream.

use abi::memory::copy::Memcpy3d;

use crate::call::DefaultStream;
use crate::prelude::*;

/// Where a copy or a set is done.
#[derive(Clone, Copy)]
pub enum Order {
    Blocking(DefaultStream),
    Async(Handle),
}

impl Order {
    pub fn blocking(call: Call) -> Order {
        Order::Blocking(call.default_stream)
    }

    pub fn in_stream(call: Call, stream: Handle) -> Order {
        Order::Async(call.stream(stream))
    }

    pub fn copy(self, copy: Memcpy3d) -> Result {
        Ok(match self {
            Order::Blocking(DefaultStream::Legacy) => cuMemcpy3D_v2(&copy),
            Order::Blocking(DefaultStream::PerThread) => cuMemcpy3D_v2_ptds(&copy),
            Order::Async(stream) => cuMemcpy3DAsync_v2(&copy, stream),
        }?)
    }

    /// A copy whose sides name their contexts.
    pub fn copy_between(self, copy: Memcpy3d) -> Result {
        Ok(match self {
            Order::Blocking(DefaultStream::Legacy) => cuMemcpy3DPeer(&copy),
            Order::Blocking(DefaultStream::PerThread) => cuMemcpy3DPeer_ptds(&copy),
            Order::Async(stream) => cuMemcpy3DPeerAsync(&copy, stream),
        }?)
    }

    /// Fills rows with the low byte of a value.
    pub fn set(self, to: u64, pitch: u64, value: i32, width: u64, height: u64) -> Result {
        let byte = value as u8;
        Ok(match self {
            Order::Blocking(DefaultStream::Legacy) => cuMemsetD2D8_v2(to, pitch, byte, width, height),
            Order::Blocking(DefaultStream::PerThread) => cuMemsetD2D8_v2_ptds(to, pitch, byte, width, height),
            Order::Async(stream) => cuMemsetD2D8Async(to, pitch, byte, width, height, stream),
        }?)
    }
}
