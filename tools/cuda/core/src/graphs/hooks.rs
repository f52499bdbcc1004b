//! The rules of capture, as other calls meet them. A call that breaks one invalidates the captures concerned.

use std::sync::Arc;

use abi::Status;
use abi::launch::LaunchAttribute;
use abi::memory::pool::PoolProperties;

use crate::context::Context;
use crate::error::{Error, Result, invalid};
use crate::event::Event;
use crate::graphs::capture::forbids_unsafe_calls;
use crate::graphs::captures::{self, Capture, if_captured};
use crate::graphs::heap::{self, Allocation, Block, Request};
use crate::graphs::kernel::Kernel;
use crate::graphs::mark::Mark;
use crate::graphs::replay;
use crate::graphs::task::Task;
use crate::launch::Launch;
use crate::stream::Stream;
use crate::work::Work;

fn append(capture: &mut Capture, stream: &Stream, task: Task) -> Result {
    capture.append(stream, |graph, dependencies| graph.add(task, dependencies))
}

/// Takes work into a stream's capture, or gives it back to be run.
pub fn capture(stream: &Stream, work: Work) -> Result<Option<Work>> {
    let is_captured = match &work {
        Work::Record(event) => record(stream, event)?,
        Work::Wait(event) => wait(stream, event)?,
        Work::Launch(_) | Work::Memory(_) | Work::Host(_) => {
            if_captured(stream, |capture| append(capture, stream, work.clone().into()))?.is_some()
        }
    };
    Ok((!is_captured).then_some(work))
}

/// The same for a launch, whose node keeps its attributes. False if the stream has no capture.
pub fn capture_launch(stream: &Stream, launch: &Launch, attributes: &[LaunchAttribute]) -> Result<bool> {
    let captured = if_captured(stream, |capture| {
        append(capture, stream, Task::Kernel(Kernel::captured(launch.clone(), attributes)?))
    })?;
    Ok(captured.is_some())
}

/// Like [`capture`], for an event that is to be a node.
pub fn capture_external(stream: &Stream, work: Work) -> Result<Option<Work>> {
    let captured = if_captured(stream, |capture| {
        append(capture, stream, work.clone().into())?;
        if let Work::Record(event) = &work {
            Mark { is_external: true, ..mark_of(capture, stream) }.put_on(event);
        }
        Ok(None)
    })?;
    captured
        .ok_or_else(|| Error::new(Status::ILLEGAL_STATE, "the external flag is only for a captured stream"))
}

fn mark_of(capture: &mut Capture, stream: &Stream) -> Mark {
    Mark { capture: capture.id, nodes: capture.member(stream).dependencies.clone(), is_external: false }
}

fn record(stream: &Stream, event: &Event) -> Result<bool> {
    let mark = if_captured(stream, |capture| Ok(mark_of(capture, stream)))?;
    let is_captured = mark.is_some();
    match mark {
        Some(mark) => mark.put_on(event),
        None => Mark::clear(event),
    }
    Ok(is_captured)
}

/// A wait for a captured event forks a capture into a stream, or joins two of its streams.
fn wait(stream: &Stream, event: &Event) -> Result<bool> {
    let driver = stream.context().driver();
    let mark = Mark::of(event);
    if mark.is_none() && !captures::is_any_open(driver) {
        return Ok(false);
    }
    let mut has_outlived_capture = false;
    let is_captured = captures::with_open(driver, |open| {
        let own = captures::taker(open, stream)?.map(|capture| capture.id);
        let is_open = |mark: &Mark| open.iter().any(|capture| capture.id == mark.capture);
        match mark {
            Some(mark) if is_open(&mark) => join(open, stream, own, &mark).map(|()| true),
            Some(Mark { is_external: false, .. }) if own.is_some() => {
                Err(invalid("the event was last recorded in another capture, which has ended"))
            }
            Some(Mark { is_external: false, .. }) => {
                has_outlived_capture = true;
                Ok(false)
            }
            // An event that was never recorded stands for no work, and so ties the capture to none.
            _ if !event.is_recorded() => Ok(own.is_some()),
            _ => {
                let why =
                    "a captured stream can wait for work outside its capture only with the external flag";
                let is_own = |capture: &Capture| Some(capture.id) == own;
                captures::forbid(open, is_own, Status::STREAM_CAPTURE_ISOLATION, why).map(|()| false)
            }
        }
    })?;
    if has_outlived_capture {
        follow_all(stream, event.context())?;
    }
    Ok(is_captured)
}

/// An event's nodes may by now have been launched in any stream, so a wait for them is one for all work so far.
fn follow_all(stream: &Stream, context: &Arc<Context>) -> Result {
    let mut others = Stream::all(context).into_iter().filter(|other| other.id() != stream.id());
    others.try_for_each(|other| replay::wait_for(stream, &replay::end_of(&other)?))
}

/// `own` is the capture that the stream is part of already.
fn join(open: &mut [Capture], stream: &Stream, own: Option<u64>, mark: &Mark) -> Result {
    if own.is_some_and(|own| own != mark.capture) {
        let is_either = |capture: &Capture| Some(capture.id) == own || capture.id == mark.capture;
        let why = "the stream and the event are in different captures";
        return captures::forbid(open, is_either, Status::STREAM_CAPTURE_MERGE, why);
    }
    let capture = open.iter_mut().find(|capture| capture.id == mark.capture).expect("the caller found it");
    capture.check()?;
    if stream.is_legacy() {
        let why = "the legacy default stream cannot join a capture";
        return Err(capture.invalidate(Status::STREAM_CAPTURE_IMPLICIT, why));
    }
    capture.member(stream).follow(&mark.nodes);
    Ok(())
}

/// Takes a `cuMemAllocAsync` into a stream's capture, and gives the address. `None` if the stream has no capture.
pub fn capture_allocation(stream: &Stream, properties: &PoolProperties, bytes: u64) -> Result<Option<u64>> {
    if if_captured(stream, |_| Ok(()))?.is_none() {
        return Ok(None);
    }
    let request = Request { properties: *properties, access: Arc::new([]), bytes };
    let device = request.device(stream.context())?;
    // Without reuse, a capture would need as much memory as all its temporary allocations together.
    let reusable = if_captured(stream, |capture| {
        let freed = &mut capture.member(stream).freed;
        let mut fitting = freed.range((bytes, 0)..=(bytes.saturating_mul(2), u64::MAX));
        let key = fitting.find(|(_, block)| block.lies_on(&device)).map(|(&key, _)| key);
        Ok(key.and_then(|key| freed.remove(&key)))
    })?;
    let allocation = match reusable.flatten() {
        Some(block) => Allocation { request: Arc::new(request), block },
        None => Allocation::new(stream.context(), request)?,
    };
    let address = allocation.address();
    if_captured(stream, |capture| append(capture, stream, Task::Allocate(allocation)).map(|()| address))
}

/// Does a `cuMemFreeAsync` if the stream is captured or the memory is a graph's. False if neither is so.
pub fn capture_free(stream: &Stream, address: u64) -> Result<bool> {
    let captured = if_captured(stream, |capture| {
        let block = Block::at(stream.context(), address)?;
        append(capture, stream, Task::Free(block.clone()))?;
        if block.is_allocated_in(capture.graph.handle()) {
            capture.member(stream).freed.insert((block.bytes(), address), block);
        }
        Ok(())
    })?;
    Ok(captured.is_some() || free(stream.context(), address)?)
}

/// Frees memory that a graph's launch has left allocated. False if the address is no graph's.
pub fn free(context: &Context, address: u64) -> Result<bool> {
    heap::free(context, address)
}

/// Comes before work for which there is no node.
pub fn refuse_capture(stream: &Stream, what: &str) -> Result {
    if_captured(stream, |capture| Err::<(), _>(capture.refuse(what))).map(drop)
}

/// Comes before a call that waits for a stream or asks about it.
pub fn before_wait(stream: &Stream) -> Result {
    refuse_capture(stream, "a wait, a query or a callback")
}

/// Comes before work that its call waits for.
pub fn before_blocking_work(stream: &Stream) -> Result {
    refuse_capture(stream, "a synchronous call")
}

fn forbid(context: &Context, forbids: impl Fn(&Capture) -> bool, why: &str) -> Result {
    if !captures::is_any_open(context.driver()) {
        return Ok(());
    }
    let status = Status::STREAM_CAPTURE_UNSUPPORTED;
    captures::with_open(context.driver(), |open| captures::forbid(open, forbids, status, why))
}

/// Comes before a call that waits for a context.
pub fn before_context_wait(context: &Arc<Context>) -> Result {
    forbid(context, |capture| capture.has_stream_in(context), "a stream of the context is being captured")
}

/// Comes before a call that a capture's mode may forbid.
pub fn before_unsafe_call(context: &Arc<Context>) -> Result {
    forbid(context, forbids_unsafe_calls, "a capture is under way, whose mode forbids this call")
}

/// Comes before a call that waits for an event or asks about it.
pub fn before_event_query(event: &Event) -> Result {
    let Some(mark) = Mark::of(event) else { return Ok(()) };
    let why = "the event was last recorded in a capture";
    let has_event = |capture: &Capture| capture.id == mark.capture;
    captures::with_open(event.context().driver(), |open| {
        captures::forbid(open, has_event, Status::CAPTURED_EVENT, why)
    })?;
    if mark.is_external { Ok(()) } else { Err(Error::new(Status::CAPTURED_EVENT, why)) }
}

/// Follows a stream's end. A capture that began there ends with it.
pub fn stream_destroyed(stream: &Stream) {
    captures::with_open(stream.context().driver(), |open| {
        open.extract_if(.., |capture| capture.origin == stream.id()).for_each(Capture::abandon);
        for capture in open {
            capture.members.remove(&stream.id());
        }
    });
}

/// Follows a context's end.
pub fn context_ended(context: &Arc<Context>) {
    Stream::all(context).iter().for_each(stream_destroyed);
    heap::free_all(context);
}
