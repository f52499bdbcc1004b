//! The calls that give work to a stream or wait for it. Here the rules of capture meet those of streams.

use std::sync::Arc;

use abi::launch::{LaunchAttribute, LaunchAttributeId};
use abi::stream::{RecordFlags, WaitFlags};
use abi::{Handle, Known, Status};
use ptxvk_device::Timing;

use crate::context::Context;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::handles::Object;
use crate::launch::{Launch, check_attribute};
use crate::stream::Stream;
use crate::work::Work;
use crate::{clusters, graphs, memory, threads};

/// Gives work to a stream's capture if it has one, and otherwise to the device.
pub fn submit(stream: &Stream, work: Work) -> Result {
    graphs::hooks::capture(stream, work)?.map_or(Ok(()), |work| work.run(stream))
}

/// `cuLaunchKernel`
pub fn launch(stream: &Stream, launch: Launch) -> Result {
    submit_launch(stream, &launch, &[])
}

fn submit_launch(stream: &Stream, launch: &Launch, attributes: &[LaunchAttribute]) -> Result {
    launch.check()?;
    if !Arc::ptr_eq(launch.function.module().context(), stream.context()) {
        let name = launch.function.name();
        return Err(Error::new(
            Status::INVALID_HANDLE,
            format_args!("`{name}` is loaded in another context"),
        ));
    }
    if graphs::hooks::capture_launch(stream, launch, attributes)? {
        return Ok(());
    }
    launch.run(stream)?;
    if stream.context().driver().settings().launches_block { stream.wait() } else { Ok(()) }
}

/// `cuLaunchKernelEx`
pub fn launch_with(stream: &Stream, mut launch: Launch, attributes: &[LaunchAttribute]) -> Result {
    launch.shape.cluster = clusters::size_among(attributes);
    let mut events = Vec::new();
    for attribute in attributes {
        match attribute.id.known()? {
            // Either may come about as late as the kernel's end.
            LaunchAttributeId::ProgrammaticEvent | LaunchAttributeId::LaunchCompletionEvent => {
                events.push(Event::find(attribute.value.event())?);
            }
            _ => check_attribute(attribute)?,
        }
    }
    submit_launch(stream, &launch, attributes)?;
    events.into_iter().try_for_each(|event| record(stream, event, RecordFlags::empty()))
}

/// `cuEventRecordWithFlags`
pub fn record(stream: &Stream, event: Arc<Event>, flags: RecordFlags) -> Result {
    let is_external = flags.known()?.contains(RecordFlags::EXTERNAL);
    if !Arc::ptr_eq(event.context(), stream.context()) {
        return Err(Error::new(Status::INVALID_HANDLE, "the event and the stream are in different contexts"));
    }
    submit_event(stream, Work::Record(event), is_external)
}

/// `cuStreamWaitEvent`. The event may be another context's, and another device's.
pub fn wait_for(stream: &Stream, event: Arc<Event>, flags: WaitFlags) -> Result {
    submit_event(stream, Work::Wait(event), flags.known()?.contains(WaitFlags::EXTERNAL))
}

fn submit_event(stream: &Stream, work: Work, is_external: bool) -> Result {
    let capture = if is_external { graphs::hooks::capture_external } else { graphs::hooks::capture };
    capture(stream, work)?.map_or(Ok(()), |work| work.run(stream))
}

/// `cuStreamAddCallback`. Unlike a host function it cannot be captured, and is called after a fault too.
pub fn add_callback(stream: &Stream, callback: impl FnOnce(Status) + Send + 'static) -> Result {
    graphs::hooks::before_wait(stream)?;
    let context = stream.context().clone();
    let function = move |fault: Option<&ptxvk_device::Error>| {
        let status = context.status_for_callback(fault);
        threads::run_host_function(|| callback(status));
    };
    stream.enqueue(|queue| queue.call(Box::new(function)))
}

/// `cuStreamSynchronize`
pub fn synchronize_stream(stream: &Stream) -> Result {
    graphs::hooks::before_wait(stream)?;
    stream.wait()?;
    memory::hooks::after_wait(stream.context());
    Ok(())
}

/// `cuEventSynchronize`
pub fn synchronize_event(event: &Event) -> Result {
    graphs::hooks::before_event_query(event)?;
    event.wait()?;
    memory::hooks::after_wait(event.context());
    Ok(())
}

/// `cuCtxSynchronize`
pub fn synchronize_context(context: &Arc<Context>) -> Result {
    graphs::hooks::before_context_wait(context)?;
    context.wait()?;
    memory::hooks::after_wait(context);
    Ok(())
}

/// `cuStreamQuery`
pub fn query_stream(stream: &Stream) -> Result {
    graphs::hooks::before_wait(stream)?;
    ready(stream.is_idle()?)
}

/// `cuEventQuery`
pub fn query_event(event: &Event) -> Result {
    graphs::hooks::before_event_query(event)?;
    ready(event.is_done()?)
}

fn ready(is_done: bool) -> Result {
    if is_done { Ok(()) } else { Err(Error::quiet(Status::NOT_READY, "the work is not done")) }
}

/// `cuEventElapsedTime`
pub fn elapsed_milliseconds(start: &Event, end: &Event) -> Result<f32> {
    graphs::hooks::before_event_query(start)?;
    graphs::hooks::before_event_query(end)?;
    end.milliseconds_since(start)
}

/// `cuCtxRecordEvent`: the event comes after all work so far in the context's streams.
pub fn record_in_context(context: &Arc<Context>, event: Arc<Event>) -> Result {
    graphs::hooks::before_context_wait(context)?;
    let queues = context.queues.all();
    let joint = Stream::internal(context)?;
    for queue in queues {
        // This is no work of theirs: in the legacy stream, that would make all blocking streams wait for each other.
        let end = queue.backend.record(Timing::Untimed).map_err(|error| context.note(error))?;
        joint.enqueue(|joint| joint.wait_for(&end))?;
        context.queues.note_join(end);
    }
    record(&joint, event, RecordFlags::empty())
}

/// `cuCtxWaitEvent`
pub fn wait_in_context(context: &Arc<Context>, event: &Event) -> Result {
    graphs::hooks::before_context_wait(context)?;
    graphs::hooks::before_event_query(event)
        .map_err(|error| Error { status: Status::STREAM_CAPTURE_UNSUPPORTED, ..error })?;
    event.hold_up_context(context)
}

/// `cuStreamDestroy`. It does not wait, and the stream's work still runs.
pub fn destroy_stream(handle: Handle) -> Result {
    graphs::hooks::stream_destroyed(&*Stream::remove(handle)?);
    Ok(())
}
