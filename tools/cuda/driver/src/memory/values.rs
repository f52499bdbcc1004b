//! Stream memory operations.

use abi::memory::values::{OperationType, ValueOperation};
use cuda::memory::copying::values;
use cuda::memory::values::ValueBatch;

use crate::prelude::*;

calls!(
    #[call(since = 8000, twin = "_ptsz")]
    fn cuStreamWaitValue32(call: Call, stream: Handle, address: u64, value: u32, flags: u32) -> Result {
        cuStreamWaitValue32_v2(call, stream, address, value, flags)
    }

    #[call(since = 11070, twin = "_ptsz")]
    fn cuStreamWaitValue32_v2(call: Call, stream: Handle, address: u64, value: u32, flags: u32) -> Result {
        values(
            &call.stream(stream)?,
            &[ValueOperation::new(OperationType::Wait32, address, value.into(), flags)],
        )
    }

    #[call(since = 9000, twin = "_ptsz")]
    fn cuStreamWaitValue64(call: Call, stream: Handle, address: u64, value: u64, flags: u32) -> Result {
        cuStreamWaitValue64_v2(call, stream, address, value, flags)
    }

    #[call(since = 11070, twin = "_ptsz")]
    fn cuStreamWaitValue64_v2(call: Call, stream: Handle, address: u64, value: u64, flags: u32) -> Result {
        values(&call.stream(stream)?, &[ValueOperation::new(OperationType::Wait64, address, value, flags)])
    }

    #[call(since = 8000, twin = "_ptsz")]
    fn cuStreamWriteValue32(call: Call, stream: Handle, address: u64, value: u32, flags: u32) -> Result {
        cuStreamWriteValue32_v2(call, stream, address, value, flags)
    }

    #[call(since = 11070, twin = "_ptsz")]
    fn cuStreamWriteValue32_v2(call: Call, stream: Handle, address: u64, value: u32, flags: u32) -> Result {
        values(
            &call.stream(stream)?,
            &[ValueOperation::new(OperationType::Write32, address, value.into(), flags)],
        )
    }

    #[call(since = 9000, twin = "_ptsz")]
    fn cuStreamWriteValue64(call: Call, stream: Handle, address: u64, value: u64, flags: u32) -> Result {
        cuStreamWriteValue64_v2(call, stream, address, value, flags)
    }

    #[call(since = 11070, twin = "_ptsz")]
    fn cuStreamWriteValue64_v2(call: Call, stream: Handle, address: u64, value: u64, flags: u32) -> Result {
        values(&call.stream(stream)?, &[ValueOperation::new(OperationType::Write64, address, value, flags)])
    }

    #[call(since = 8000, twin = "_ptsz")]
    fn cuStreamBatchMemOp(
        call: Call,
        stream: Handle,
        count: u32,
        operations: In<ValueOperation>,
        flags: u32,
    ) -> Result {
        cuStreamBatchMemOp_v2(call, stream, count, operations, flags)
    }

    #[call(since = 11070, twin = "_ptsz")]
    fn cuStreamBatchMemOp_v2(
        call: Call,
        stream: Handle,
        count: u32,
        operations: In<ValueOperation>,
        flags: u32,
    ) -> Result {
        require(flags == 0, "the flags must be 0")?;
        ValueBatch::check_count(count as usize)?;
        values(&call.stream(stream)?, &operations.to_vec(count as usize)?)
    }
);
