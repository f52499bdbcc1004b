//! Streams, events and host functions. A stream is a name for the one queue, unless it is being captured.

use std::ffi::c_void;
use std::time::Instant;

use super::graph::Graph;
use crate::driver::{Driver, current, in_context, with_driver};
use crate::error::*;
use crate::ffi::{Callback, Handle, Out};
use crate::work::{Work, submit};

calls! {
    cuThreadExchangeStreamCaptureMode cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v3
    cuStreamCreate cuStreamCreateWithPriority cuStreamDestroy_v2 cuStreamSynchronize cuStreamQuery
    cuStreamGetFlags cuStreamGetPriority cuStreamGetDevice cuStreamGetId cuStreamGetCtx cuStreamGetCtx_v2
    cuStreamWaitEvent cuLaunchHostFunc cuStreamAddCallback cuStreamBeginCapture_v2 cuStreamEndCapture
    cuStreamIsCapturing cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventRecordWithFlags
    cuEventSynchronize cuEventQuery cuEventElapsedTime cuEventElapsedTime_v2
}

pub struct Stream {
    flags: u32,
    /// The graph that its work goes into, and whether that began here.
    capture: Option<(Handle, bool)>,
}

pub struct Event {
    is_timed: bool,
    time: Option<Instant>,
    /// The graph into which it was last recorded.
    capture: Option<Handle>,
}

/// Null, and the legacy and the per-thread default stream.
const DEFAULT_STREAMS: std::ops::RangeInclusive<Handle> = 0..=2;

impl Driver {
    fn stream(&mut self, stream: Handle) -> Result<Option<&mut Stream>> {
        (!DEFAULT_STREAMS.contains(&stream)).then(|| self.objects.streams.get(stream)).transpose()
    }

    pub fn capturing(&mut self, stream: Handle) -> Result<Option<Handle>> {
        Ok(self.stream(stream)?.and_then(|stream| Some(stream.capture?.0)))
    }

    fn wait_for(&mut self, stream: Handle) -> Result {
        self.capturing(stream)?.map_or_else(|| self.engine.wait(), |_| Err(STREAM_CAPTURE_UNSUPPORTED.into()))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Status {
    in_context(|driver| {
        require(flags < 2).and_then(|()| {
            stream.fill(|| Ok(driver.objects.streams.add(current(), Stream { flags, capture: None })))
        })
    })
}

/// There is one priority, to which any other is clamped.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32) -> Status {
    cuStreamCreate(stream, flags)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    with_driver(|driver| driver.objects.streams.remove(stream).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    in_context(|driver| driver.wait_for(stream))
}

/// Work starts when something waits for it, so a query must.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamQuery(stream: Handle) -> Status {
    cuStreamSynchronize(stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Status {
    with_driver(|driver| flags.set(driver.stream(stream)?.map_or(0, |stream| stream.flags)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetPriority(stream: Handle, priority: Out<i32>) -> Status {
    with_driver(|driver| driver.stream(stream).and_then(|_| priority.set(0)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetDevice(stream: Handle, device: Out<i32>) -> Status {
    with_driver(|driver| driver.stream(stream).and_then(|_| device.set(0)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetId(stream: Handle, id: Out<u64>) -> Status {
    with_driver(|driver| driver.stream(stream).and_then(|_| id.set(stream.max(1) as u64)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Status {
    with_driver(|driver| match driver.stream(stream)? {
        Some(_) => context.set(driver.objects.streams.owner(stream)?),
        None => driver.context().and_then(|_| context.set(current())),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCtx_v2(
    stream: Handle,
    context: Out<Handle>,
    green_context: Out<Handle>,
) -> Status {
    green_context.offer(0);
    cuStreamGetCtx(stream, context)
}

/// A stream that waits for an event of a capture joins that.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle) -> Status {
    in_context(|driver| {
        let event = driver.objects.events.get(event)?.capture;
        if let Some(stream) = driver.stream(stream)? {
            stream.capture = stream.capture.or(event.map(|graph| (graph, false)));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLaunchHostFunc(
    stream: Handle,
    function: Option<extern "C" fn(*mut c_void)>,
    argument: usize,
) -> Status {
    submit(stream, false, |_| {
        require(function.is_some()).map(|()| Work::Host(Callback { function, argument }))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamAddCallback(
    stream: Handle,
    function: Option<extern "C" fn(Handle, Status, *mut c_void)>,
    argument: *mut c_void,
    flags: u32,
) -> Status {
    let (Some(function), 0) = (function, flags) else { return INVALID_VALUE };
    let status = cuStreamSynchronize(stream);
    if status != SUCCESS && !status.is_sticky() {
        return status;
    }
    function(stream, status, argument);
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamBeginCapture_v2(stream: Handle) -> Status {
    in_context(|driver| {
        driver
            .stream(stream)?
            .ok_or(STREAM_CAPTURE_UNSUPPORTED)?
            .capture
            .map_or(Ok(()), |_| Err(ILLEGAL_STATE))?;
        driver.objects.streams.get(stream)?.capture =
            Some((driver.objects.graphs.add(0, Graph::default()), true));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamEndCapture(stream: Handle, captured: Out<Handle>) -> Status {
    in_context(|driver| {
        let (graph, began_here) =
            driver.stream(stream)?.and_then(|stream| stream.capture).ok_or(ILLEGAL_STATE)?;
        began_here.then_some(()).ok_or(STREAM_CAPTURE_UNMATCHED)?;
        driver
            .objects
            .streams
            .iter_mut()
            .for_each(|(_, stream)| _ = stream.capture.take_if(|capture| capture.0 == graph));
        driver
            .objects
            .events
            .iter_mut()
            .for_each(|(_, event)| _ = event.capture.take_if(|capture| *capture == graph));
        captured.set(graph)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamIsCapturing(stream: Handle, is_capturing: Out<i32>) -> Status {
    with_driver(|driver| is_capturing.set(driver.capturing(stream)?.is_some().into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Status {
    const WITHOUT_TIMING: u32 = 2;
    let fresh = Event { is_timed: flags & WITHOUT_TIMING == 0, time: None, capture: None };
    in_context(|driver| {
        require(flags < 8).and_then(|()| event.fill(|| Ok(driver.objects.events.add(current(), fresh))))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    with_driver(|driver| driver.objects.events.remove(event).map(drop))
}

/// An event that is timed waits for the work before it, and reads the host's clock.
#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    in_context(|driver| {
        let (capture, event) = (driver.capturing(stream)?, driver.objects.events.get(event)?);
        (event.capture, event.time) = (capture, None);
        if event.is_timed && capture.is_none() {
            event.time = Some(driver.engine.wait().map(|()| Instant::now())?);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32) -> Status {
    if flags == 0 {
        cuEventRecord(event, stream)
    } else {
        with_driver(|_| Err(unsupported("an event as a node of a graph")))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    with_driver(|driver| {
        driver
            .objects
            .events
            .get(event)?
            .capture
            .map_or_else(|| driver.engine.wait(), |_| Err(CAPTURED_EVENT.into()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventQuery(event: Handle) -> Status {
    cuEventSynchronize(event)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    with_driver(|driver| {
        let [start, end] = [start, end]
            .map(|event| Result::Ok(driver.objects.events.get(event)?.time.ok_or(INVALID_HANDLE)?));
        let (start, end) = (start?, end?);
        milliseconds
            .set(1e3 * (end.duration_since(start).as_secs_f32() - start.duration_since(end).as_secs_f32()))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    cuEventElapsedTime(milliseconds, start, end)
}

/// No call is ever refused because another stream is being captured, so the mode is only kept.
#[unsafe(no_mangle)]
pub extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Status {
    thread_local! { static MODE: std::cell::Cell<u32> = const { std::cell::Cell::new(0) }; }
    with_driver(|_| {
        let new = mode.as_in().get()?;
        require(new < 3).and_then(|()| mode.set(MODE.replace(new)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCaptureInfo(stream: Handle, is_capturing: Out<i32>, id: Out<Handle>) -> Status {
    cuStreamGetCaptureInfo_v2(stream, is_capturing, id, Out::NONE, Out::NONE)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCaptureInfo_v2(
    stream: Handle,
    is_capturing: Out<i32>,
    id: Out<Handle>,
    graph: Out<Handle>,
    last_nodes: Out<usize>,
) -> Status {
    with_driver(|driver| {
        let captured = driver.capturing(stream)?;
        if captured.is_some() && !last_nodes.is_null() {
            return Err(unsupported("asking for the last nodes of a capture"));
        }
        captured
            .into_iter()
            .for_each(|captured| [&id, &graph].iter().for_each(|place| place.offer(captured)));
        is_capturing.set(captured.is_some().into())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCaptureInfo_v3(
    stream: Handle,
    is_capturing: Out<i32>,
    id: Out<Handle>,
    graph: Out<Handle>,
    last_nodes: Out<usize>,
) -> Status {
    cuStreamGetCaptureInfo_v2(stream, is_capturing, id, graph, last_nodes)
}
