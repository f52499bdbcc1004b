//! Streams, and the program's functions that they call.

use abi::launch::{LaunchAttributeId, LaunchAttributeValue};
use abi::stream::{HostFunction, StreamCallback, StreamFlags, WaitFlags};

use crate::prelude::*;

forwarded! {
    cudaStreamCreateWithFlags = cuStreamCreate(stream: Out<Handle>, flags: StreamFlags);
    cudaStreamCreateWithPriority = cuStreamCreateWithPriority(stream: Out<Handle>, flags: StreamFlags, priority: i32);
    cudaStreamDestroy = cuStreamDestroy_v2(stream: Handle);

    #[twin = "_ptsz"]
    cudaStreamSynchronize = cuStreamSynchronize(#[stream] stream: Handle);
    #[twin = "_ptsz"]
    cudaStreamQuery = cuStreamQuery(#[stream] stream: Handle);
    #[twin = "_ptsz"]
    cudaStreamWaitEvent = cuStreamWaitEvent(#[stream] stream: Handle, event: Handle, flags: WaitFlags);
    #[twin = "_ptsz"]
    cudaLaunchHostFunc = cuLaunchHostFunc(#[stream] stream: Handle, function: Option<HostFunction>, argument: usize);
    /// Its last parameter is a wish for how the calling thread waits.
    #[twin = "_ptsz"]
    #[symbols(cuda13)]
    cudaLaunchHostFunc_v2 = cuLaunchHostFunc(#[stream] stream: Handle, function: Option<HostFunction>, argument: usize);
    #[twin = "_ptsz"]
    cudaStreamAddCallback = cuStreamAddCallback(
        #[stream] stream: Handle,
        callback: Option<StreamCallback>,
        argument: usize,
        flags: u32,
    );

    #[twin = "_ptsz"]
    cudaStreamGetFlags = cuStreamGetFlags(#[stream] stream: Handle, flags: Out<StreamFlags>);
    #[twin = "_ptsz"]
    cudaStreamGetPriority = cuStreamGetPriority(#[stream] stream: Handle, priority: Out<i32>);
    #[twin = "_ptsz"]
    cudaStreamGetDevice = cuStreamGetDevice(#[stream] stream: Handle, device: Out<i32>);
    #[twin = "_ptsz"]
    cudaStreamGetId = cuStreamGetId(#[stream] stream: Handle, id: Out<u64>);
    #[twin = "_ptsz"]
    cudaStreamGetAttribute = cuStreamGetAttribute(
        #[stream] stream: Handle,
        id: Raw<LaunchAttributeId>,
        value: Out<LaunchAttributeValue>,
    );
    #[twin = "_ptsz"]
    cudaStreamSetAttribute = cuStreamSetAttribute(
        #[stream] stream: Handle,
        id: Raw<LaunchAttributeId>,
        value: In<LaunchAttributeValue>,
    );
    #[twin = "_ptsz"]
    cudaStreamCopyAttributes = cuStreamCopyAttributes(#[stream] to: Handle, #[stream] from: Handle);
}

calls!(
    fn cudaStreamCreate(_: Call, stream: Out<Handle>) -> Result {
        Ok(cuStreamCreate(stream, StreamFlags::empty())?)
    }
);
