//! Events.

use abi::stream::{EventFlags, RecordFlags};
use cuda::event::Event;
use cuda::submit;

use crate::prelude::*;

calls!(
    #[call(since = 2000)]
    fn cuEventCreate(call: Call, event: Out<Handle>, flags: EventFlags) -> Result {
        let context = call.context()?;
        event.fill(|| Ok(Event::create(&context, flags)?.handle()))
    }

    #[call(since = 4000)]
    fn cuEventDestroy_v2(_: Call, event: Handle) -> Result {
        Event::remove(event).map(drop)
    }

    #[call(since = 2000)]
    fn cuEventDestroy(call: Call, event: Handle) -> Result {
        cuEventDestroy_v2(call, event)
    }

    #[call(since = 2000, twin = "_ptsz")]
    fn cuEventRecord(call: Call, event: Handle, stream: Handle) -> Result {
        cuEventRecordWithFlags(call, event, stream, RecordFlags::empty())
    }

    #[call(since = 11010, twin = "_ptsz")]
    fn cuEventRecordWithFlags(call: Call, event: Handle, stream: Handle, flags: RecordFlags) -> Result {
        submit::record(&call.stream(stream)?, Event::find(event)?, flags)
    }

    #[call(since = 2000)]
    fn cuEventSynchronize(_: Call, event: Handle) -> Result {
        submit::synchronize_event(&*Event::find(event)?)
    }

    #[call(since = 2000)]
    fn cuEventQuery(_: Call, event: Handle) -> Result {
        submit::query_event(&*Event::find(event)?)
    }

    #[call(since = 12080)]
    fn cuEventElapsedTime_v2(_: Call, milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
        milliseconds.fill(|| submit::elapsed_milliseconds(&*Event::find(start)?, &*Event::find(end)?))
    }

    #[call(since = 2000)]
    fn cuEventElapsedTime(call: Call, milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
        cuEventElapsedTime_v2(call, milliseconds, start, end)
    }
);
