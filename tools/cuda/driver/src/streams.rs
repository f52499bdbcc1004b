//! Streams, and the program's functions that they call.

use abi::launch::{LaunchAttributeId, LaunchAttributeValue};
use abi::stream::{Callback, HostFunction, StreamCallback, StreamFlags, WaitFlags};
use cuda::event::Event;
use cuda::stream::Stream;
use cuda::work::{HostCall, Work};
use cuda::{stream_attributes, submit};

use crate::prelude::*;

calls!(
    #[call(since = 2000)]
    fn cuStreamCreate(call: Call, stream: Out<Handle>, flags: StreamFlags) -> Result {
        let context = call.context()?;
        stream.fill(|| Ok(Stream::create(&context, flags)?.handle()))
    }

    #[call(since = 5050)]
    fn cuStreamCreateWithPriority(
        call: Call,
        stream: Out<Handle>,
        flags: StreamFlags,
        _priority: i32,
    ) -> Result {
        cuStreamCreate(call, stream, flags)
    }

    #[call(since = 4000)]
    fn cuStreamDestroy_v2(_: Call, stream: Handle) -> Result {
        submit::destroy_stream(stream)
    }

    #[call(since = 2000)]
    fn cuStreamDestroy(call: Call, stream: Handle) -> Result {
        cuStreamDestroy_v2(call, stream)
    }

    #[call(since = 2000, twin = "_ptsz")]
    fn cuStreamSynchronize(call: Call, stream: Handle) -> Result {
        submit::synchronize_stream(&call.stream(stream)?)
    }

    #[call(since = 2000, twin = "_ptsz")]
    fn cuStreamQuery(call: Call, stream: Handle) -> Result {
        submit::query_stream(&call.stream(stream)?)
    }

    #[call(since = 3020, twin = "_ptsz")]
    fn cuStreamWaitEvent(call: Call, stream: Handle, event: Handle, flags: WaitFlags) -> Result {
        submit::wait_for(&call.stream(stream)?, Event::find(event)?, flags)
    }

    #[call(since = 10000, twin = "_ptsz")]
    fn cuLaunchHostFunc(
        call: Call,
        stream: Handle,
        function: Option<HostFunction>,
        argument: usize,
    ) -> Result {
        let stream = call.stream(stream)?;
        require(function.is_some(), "the function is null")?;
        submit::submit(&stream, Work::Host(HostCall::Program(Callback { function, argument })))
    }

    #[call(since = 5000, twin = "_ptsz")]
    fn cuStreamAddCallback(
        call: Call,
        handle: Handle,
        callback: Option<StreamCallback>,
        argument: usize,
        flags: u32,
    ) -> Result {
        let stream = call.stream(handle)?;
        let callback = callback.ok_or_else(|| invalid("the callback is null"))?;
        require(flags == 0, "the flags must be zero")?;
        submit::add_callback(&stream, move |status| callback(handle, status, argument))
    }

    #[call(since = 5050, twin = "_ptsz")]
    fn cuStreamGetFlags(call: Call, stream: Handle, flags: Out<StreamFlags>) -> Result {
        Ok(flags.set(call.stream(stream)?.flags())?)
    }

    #[call(since = 5050, twin = "_ptsz")]
    fn cuStreamGetPriority(call: Call, stream: Handle, priority: Out<i32>) -> Result {
        call.stream(stream)?;
        Ok(priority.set(stream_attributes::PRIORITY)?)
    }

    #[call(since = 12080, twin = "_ptsz")]
    fn cuStreamGetDevice(call: Call, stream: Handle, device: Out<i32>) -> Result {
        Ok(device.set(call.stream(stream)?.context().device().ordinal())?)
    }

    #[call(since = 12000, twin = "_ptsz")]
    fn cuStreamGetId(call: Call, stream: Handle, id: Out<u64>) -> Result {
        Ok(id.set(call.stream(stream)?.id())?)
    }

    #[call(since = 12050, twin = "_ptsz")]
    fn cuStreamGetCtx_v2(
        call: Call,
        stream: Handle,
        context: Out<Handle>,
        green_context: Out<Handle>,
    ) -> Result {
        context.offer(call.stream(stream)?.context().handle());
        green_context.offer(Handle::NULL);
        Ok(())
    }

    #[call(since = 9020, twin = "_ptsz")]
    fn cuStreamGetCtx(call: Call, stream: Handle, context: Out<Handle>) -> Result {
        cuStreamGetCtx_v2(call, stream, context.required()?, Out::NULL)
    }

    #[call(since = 12040)]
    fn cuStreamGetGreenCtx(call: Call, stream: Handle, green_context: Out<Handle>) -> Result {
        cuStreamGetCtx_v2(call, stream, Out::NULL, green_context.required()?)
    }

    #[call(since = 11000, twin = "_ptsz")]
    fn cuStreamGetAttribute(
        call: Call,
        stream: Handle,
        id: Raw<LaunchAttributeId>,
        value: Out<LaunchAttributeValue>,
    ) -> Result {
        value.fill(|| stream_attributes::get(&call.stream(stream)?, id.known()?))
    }

    #[call(since = 11000, twin = "_ptsz")]
    fn cuStreamSetAttribute(
        call: Call,
        stream: Handle,
        id: Raw<LaunchAttributeId>,
        value: In<LaunchAttributeValue>,
    ) -> Result {
        stream_attributes::set(&call.stream(stream)?, id.known()?, value.get()?)
    }

    #[call(since = 11000, twin = "_ptsz")]
    fn cuStreamCopyAttributes(call: Call, to: Handle, from: Handle) -> Result {
        stream_attributes::copy(&call.stream(to)?, &call.stream(from)?)
    }
);
