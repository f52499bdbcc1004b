//! The calls that begin, steer and end a capture. See "Stream Capture" in CUDA's programming guide.

use std::cell::Cell;
use std::sync::Arc;

use abi::graphs::capture::{CaptureMode, CaptureStatus, DependencyUpdate};
use abi::graphs::graph::EdgeData;
use abi::{Handle, Status};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};
use crate::graphs::captures::{self, Capture, IMPLICIT};
use crate::graphs::dag::Link;
use crate::graphs::graph::{Graph, Maker};
use crate::stream::Stream;
use crate::{handles, threads};

thread_local! {
    static MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

/// `cuThreadExchangeStreamCaptureMode`
pub fn exchange_mode(mode: CaptureMode) -> CaptureMode {
    MODE.replace(mode)
}

/// Whether a capture forbids this thread the calls that it would not see, such as an allocation.
pub(super) fn forbids_unsafe_calls(capture: &Capture) -> bool {
    let is_own = capture.thread == threads::id() && capture.mode != CaptureMode::Relaxed;
    match MODE.get() {
        CaptureMode::Global => is_own || capture.mode == CaptureMode::Global,
        CaptureMode::ThreadLocal => is_own,
        CaptureMode::Relaxed => false,
    }
}

/// `cuStreamBeginCapture`
pub fn begin(stream: &Stream, mode: CaptureMode) -> Result {
    let graph = Graph::create();
    start(stream, mode, &graph, Maker::Capture, &[]).inspect_err(|_| graph.discard())
}

/// `cuStreamBeginCaptureToGraph`
pub fn begin_into(stream: &Stream, mode: CaptureMode, graph: &Arc<Graph>, dependencies: &[Link]) -> Result {
    start(stream, mode, graph, Maker::Program, dependencies)
}

fn start(
    stream: &Stream,
    mode: CaptureMode,
    graph: &Arc<Graph>,
    maker: Maker,
    dependencies: &[Link],
) -> Result {
    if stream.is_legacy() {
        return Err(Error::new(
            Status::STREAM_CAPTURE_UNSUPPORTED,
            "the legacy default stream cannot be captured",
        ));
    }
    captures::with_open(stream.context().driver(), |open| {
        if open.iter().any(|capture| capture.includes(stream)) {
            return Err(Error::new(Status::ILLEGAL_STATE, "the stream is being captured already"));
        }
        let mut state = graph.state.lock();
        state.refuse_during_capture("a graph cannot take another capture")?;
        state.nodes.check_dependencies(dependencies)?;
        state.capture = Some(maker);
        let capture = open.push_mut(Capture {
            id: handles::fresh().0 as u64,
            mode,
            thread: threads::id(),
            origin: stream.id(),
            graph: graph.clone(),
            maker,
            is_invalidated: false,
            members: FxHashMap::default(),
            loose_ends: FxHashSet::default(),
        });
        capture.member(stream).follow(dependencies);
        Ok(())
    })
}

/// `cuStreamEndCapture`. Unless it is the wrong stream or thread, the capture is over even if this fails.
pub fn end(stream: &Stream) -> Result<Arc<Graph>> {
    let mut capture =
        captures::with_open(stream.context().driver(), |open| {
            let index = open.iter().position(|capture| capture.includes(stream)).ok_or_else(not_captured)?;
            let capture = &mut open[index];
            if capture.origin != stream.id() {
                return Err(capture
                    .invalidate(Status::STREAM_CAPTURE_UNMATCHED, "the capture began in another stream"));
            }
            if capture.mode != CaptureMode::Relaxed && capture.thread != threads::id() {
                return Err(capture
                    .invalidate(Status::STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"));
            }
            Ok(open.remove(index))
        })?;
    let last = std::mem::take(&mut capture.member(stream).dependencies);
    if let Err(error) = capture.check().and_then(|()| check_joined(&capture, &last)) {
        capture.abandon();
        return Err(error);
    }
    let mut state = capture.graph.state.lock();
    state.capture = None;
    // An update pairs sinks by this order, which does not depend on how the streams' calls were interleaved.
    for link in last {
        state.nodes.renew_sink(link.node);
    }
    Ok(capture.graph.clone())
}

/// The same, for a program that does not take the graph.
pub fn end_unseen(stream: &Stream) -> Result {
    let is_own = |open: &mut Vec<Capture>| {
        open.iter().any(|capture| capture.includes(stream) && capture.maker == Maker::Capture)
    };
    let is_own = captures::with_open(stream.context().driver(), is_own);
    let graph = end(stream)?;
    if is_own {
        graph.discard();
    }
    Ok(())
}

fn check_joined(capture: &Capture, last: &[Link]) -> Result {
    let joined = capture.graph.state.lock().nodes.ancestors(last.iter().map(|link| link.node));
    if !capture.loose_ends.is_subset(&joined) {
        let why = "a stream has captured work that the stream in which the capture began does not wait for";
        return Err(Error::new(Status::STREAM_CAPTURE_UNJOINED, why));
    }
    Ok(())
}

fn not_captured() -> Error {
    Error::new(Status::ILLEGAL_STATE, "the stream is not being captured")
}

/// What a stream's active capture is like.
pub struct Info<'stream> {
    /// What no other capture has.
    pub id: u64,
    /// Where the nodes go.
    pub graph: Handle,
    /// What the stream's next node will follow. The memory stays until the stream is next asked, or the capture ends.
    pub dependencies: &'stream [Handle],
    /// The data of those edges, in such memory too.
    pub data: &'stream [EdgeData],
}

/// `cuStreamIsCapturing`
pub fn status(stream: &Stream) -> Result<CaptureStatus> {
    inspect(stream, |_| Ok(()))
}

/// `cuStreamGetCaptureInfo`. `show` is called only for an active capture.
pub fn describe(stream: &Stream, show: impl FnOnce(Info) -> Result) -> Result<CaptureStatus> {
    inspect(stream, |capture| {
        let id = capture.id;
        let graph = capture.graph.handle();
        let member = capture.member(stream);
        member.lent_nodes.clear();
        member.lent_nodes.extend(member.dependencies.iter().map(|link| link.node));
        member.lent_data.clear();
        member.lent_data.extend(member.dependencies.iter().map(|link| link.data));
        show(Info { id, graph, dependencies: &member.lent_nodes, data: &member.lent_data })
    })
}

/// Asking invalidates nothing, not even through the legacy stream.
fn inspect(stream: &Stream, if_active: impl FnOnce(&mut Capture) -> Result) -> Result<CaptureStatus> {
    captures::with_open(stream.context().driver(), |open| {
        if open.iter().any(|capture| capture.binds(stream)) {
            return Err(Error::quiet(Status::STREAM_CAPTURE_IMPLICIT, IMPLICIT));
        }
        match open.iter_mut().find(|capture| capture.includes(stream)) {
            None => Ok(CaptureStatus::None),
            Some(capture) if capture.is_invalidated => Ok(CaptureStatus::Invalidated),
            Some(capture) => if_active(capture).map(|()| CaptureStatus::Active),
        }
    })
}

/// `cuStreamUpdateCaptureDependencies`
pub fn update_dependencies(stream: &Stream, links: &[Link], how: DependencyUpdate) -> Result {
    captures::with_open(stream.context().driver(), |open| {
        let capture = open.iter_mut().find(|capture| capture.includes(stream)).ok_or_else(not_captured)?;
        capture.check()?;
        let state = capture.graph.state.lock();
        links.iter().try_for_each(|link| state.nodes.get(link.node).map(drop))?;
        drop(state);
        if how == DependencyUpdate::Set {
            let member = capture.member(stream);
            // The next node may no longer follow their free nodes.
            member.freed.clear();
            // The program has chosen to let go of these, so they need not be joined.
            let kept: FxHashSet<_> = links.iter().map(|link| link.node).collect();
            for link in std::mem::take(&mut member.dependencies) {
                if !kept.contains(&link.node) {
                    capture.loose_ends.remove(&link.node);
                    capture.graph.state.lock().nodes.renew_sink(link.node);
                }
            }
        }
        capture.member(stream).follow(links);
        Ok(())
    })
}
