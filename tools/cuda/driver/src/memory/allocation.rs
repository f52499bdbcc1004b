//! Allocating and freeing, and registering the program's own memory.

use abi::memory::allocation::{HostAllocFlags, RegisterFlags};
use abi::memory::managed::Attachment;
use abi::memory::pointer::Pointer;
use cuda::memory::{allocating, supply};

use crate::prelude::*;

calls!(
    #[call(since = 3020)]
    fn cuMemGetInfo_v2(call: Call, free: Out<u64>, total: Out<u64>) -> Result {
        let context = call.context()?;
        free.offer(supply::free_bytes(context.driver(), context.device())?);
        total.offer(context.facts().memory_bytes);
        Ok(())
    }

    #[call(since = 3020)]
    fn cuMemAlloc_v2(call: Call, pointer: Out<u64>, bytes: u64) -> Result {
        let context = call.context()?;
        pointer.fill(|| allocating::allocate(&context, bytes))
    }

    #[call(since = 3020)]
    fn cuMemAllocPitch_v2(
        call: Call,
        pointer: Out<u64>,
        pitch: Out<u64>,
        width: u64,
        height: u64,
        element_bytes: u32,
    ) -> Result {
        let context = call.context()?;
        pitch.required()?;
        pointer.fill(|| {
            let rows = allocating::allocate_pitched(&context, width, height, element_bytes)?;
            pitch.offer(rows.pitch);
            Ok(rows.pointer)
        })
    }

    #[call(since = 6000)]
    fn cuMemAllocManaged(call: Call, pointer: Out<u64>, bytes: u64, attachment: Raw<Attachment>) -> Result {
        let context = call.context()?;
        pointer.fill(|| allocating::allocate_managed(&context, bytes, attachment.known()?))
    }

    #[call(since = 3020)]
    fn cuMemFree_v2(call: Call, pointer: u64) -> Result {
        allocating::free(call.driver(), pointer)
    }

    #[call(since = 2020)]
    fn cuMemHostAlloc(call: Call, pointer: Out<u64>, bytes: u64, flags: HostAllocFlags) -> Result {
        let context = call.context()?;
        pointer.fill(|| allocating::allocate_pinned(&context, bytes, flags))
    }

    #[call(since = 3020)]
    fn cuMemAllocHost_v2(call: Call, pointer: Out<u64>, bytes: u64) -> Result {
        cuMemHostAlloc(call, pointer, bytes, HostAllocFlags::empty())
    }

    #[call(since = 2000)]
    fn cuMemFreeHost(call: Call, pointer: u64) -> Result {
        allocating::free_pinned(call.driver(), pointer)
    }

    #[call(since = 4000)]
    fn cuMemHostRegister(call: Call, start: Pointer, bytes: u64, flags: RegisterFlags) -> Result {
        cuMemHostRegister_v2(call, start, bytes, flags)
    }

    #[call(since = 6050)]
    fn cuMemHostRegister_v2(call: Call, start: Pointer, bytes: u64, flags: RegisterFlags) -> Result {
        allocating::register(&call.context()?, start, bytes, flags)
    }

    #[call(since = 4000)]
    fn cuMemHostUnregister(call: Call, start: u64) -> Result {
        allocating::unregister(call.driver(), start)
    }
);
