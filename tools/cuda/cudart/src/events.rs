//! Events.

use abi::stream::{EventFlags, RecordFlags};

use crate::prelude::*;

forwarded! {
    cudaEventCreateWithFlags = cuEventCreate(event: Out<Handle>, flags: EventFlags);
    cudaEventDestroy = cuEventDestroy_v2(event: Handle);
    #[twin = "_ptsz"]
    cudaEventRecord = cuEventRecord(event: Handle, #[stream] stream: Handle);
    #[twin = "_ptsz"]
    cudaEventRecordWithFlags = cuEventRecordWithFlags(event: Handle, #[stream] stream: Handle, flags: RecordFlags);
    cudaEventSynchronize = cuEventSynchronize(event: Handle);
    cudaEventQuery = cuEventQuery(event: Handle);
    cudaEventElapsedTime = cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle);
    #[symbols(cuda12)]
    cudaEventElapsedTime_v2 = cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle);
}

calls!(
    fn cudaEventCreate(_: Call, event: Out<Handle>) -> Result {
        Ok(cuEventCreate(event, EventFlags::empty())?)
    }
);
