//! The captures that are under way in a driver, and the streams that are part of them.
//!
//! Their lock is taken after an executable's, and before a graph's.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use abi::graphs::capture::CaptureMode;
use abi::graphs::graph::EdgeData;
use abi::{Handle, Status};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::Context;
use crate::driver::Driver;
use crate::error::{Error, Result};
use crate::graphs::dag::Link;
use crate::graphs::graph::{Graph, Maker};
use crate::graphs::heap::Block;
use crate::stream::Stream;

#[derive(Default)]
struct Captures {
    /// Spares ordinary work the lock.
    is_any_open: AtomicBool,
    open: Mutex<Vec<Capture>>,
}

pub(super) struct Capture {
    pub id: u64,
    pub mode: CaptureMode,
    /// The thread and the stream in which it began.
    pub thread: u64,
    pub origin: u64,
    pub graph: Arc<Graph>,
    pub maker: Maker,
    pub is_invalidated: bool,
    /// By the ids of their streams.
    pub members: FxHashMap<u64, Member>,
    /// The captured nodes that no captured node follows. Each must be joined to the origin by the end.
    pub loose_ends: FxHashSet<Handle>,
}

/// A stream's part in a capture.
pub(super) struct Member {
    context: u64,
    is_blocking: bool,
    /// What its next node will follow.
    pub dependencies: Vec<Link>,
    /// The blocks whose free nodes its next node will follow, by size and address.
    pub freed: BTreeMap<(u64, u64), Arc<Block>>,
    /// The dependencies as the program was last shown them.
    pub lent_nodes: Vec<Handle>,
    pub lent_data: Vec<EdgeData>,
}

impl Member {
    pub fn new(stream: &Stream) -> Member {
        Member {
            context: stream.context().id(),
            is_blocking: stream.is_blocking(),
            dependencies: Vec::new(),
            freed: BTreeMap::new(),
            lent_nodes: Vec::new(),
            lent_data: Vec::new(),
        }
    }

    /// Adds to what its next node will follow.
    pub fn follow(&mut self, links: &[Link]) {
        let mut known: FxHashSet<_> = self.dependencies.iter().map(|link| link.node).collect();
        self.dependencies.extend(links.iter().filter(|link| known.insert(link.node)));
    }
}

impl Capture {
    pub fn includes(&self, stream: &Stream) -> bool {
        self.members.contains_key(&stream.id())
    }

    pub fn has_stream_in(&self, context: &Context) -> bool {
        self.members.values().any(|member| member.context == context.id())
    }

    /// Whether work in this stream would depend on the capture by the legacy stream's rule.
    pub fn binds(&self, stream: &Stream) -> bool {
        let context = stream.context().id();
        stream.is_legacy()
            && self.members.values().any(|member| member.is_blocking && member.context == context)
    }

    pub fn member(&mut self, stream: &Stream) -> &mut Member {
        self.members.entry(stream.id()).or_insert_with(|| Member::new(stream))
    }

    /// Refuses all use after a broken rule.
    pub fn check(&self) -> Result {
        if self.is_invalidated {
            // The call that broke the rule has said which.
            return Err(Error::quiet(
                Status::STREAM_CAPTURE_INVALIDATED,
                "an earlier error has spoiled the capture",
            ));
        }
        Ok(())
    }

    /// Notes a broken rule, and gives the error for the call that broke it.
    pub fn invalidate(&mut self, status: Status, why: impl Display) -> Error {
        self.is_invalidated = true;
        Error::new(status, why)
    }

    /// The same for something that cannot be a node.
    pub fn refuse(&mut self, what: &str) -> Error {
        self.invalidate(Status::STREAM_CAPTURE_UNSUPPORTED, format_args!("{what} cannot be captured"))
    }

    /// Lets `add` make a stream's next node, given the graph and what that node follows.
    pub fn append(
        &mut self,
        stream: &Stream,
        add: impl FnOnce(&Arc<Graph>, &[Link]) -> Result<Handle>,
    ) -> Result {
        let member = self.members.get_mut(&stream.id()).expect("only members are captured");
        let node = add(&self.graph, &member.dependencies)?;
        for link in member.dependencies.drain(..) {
            self.loose_ends.remove(&link.node);
        }
        member.dependencies.push(Link::to(node));
        self.loose_ends.insert(node);
        Ok(())
    }

    /// Ends it without a result. A graph of the program's stays the program's.
    pub fn abandon(self) {
        self.graph.state.lock().capture = None;
        if self.maker == Maker::Capture {
            self.graph.discard();
        }
    }
}

/// Works on the list of open captures.
pub(super) fn with_open<T>(driver: &Driver, work: impl FnOnce(&mut Vec<Capture>) -> T) -> T {
    let captures = driver.attached::<Captures>();
    let mut open = captures.open.lock();
    let outcome = work(&mut open);
    captures.is_any_open.store(!open.is_empty(), SeqCst);
    outcome
}

pub(super) fn is_any_open(driver: &Driver) -> bool {
    driver.attached::<Captures>().is_any_open.load(SeqCst)
}

/// Invalidates the captures that forbid a call, and refuses the call if there are any.
pub(super) fn forbid(
    open: &mut [Capture],
    forbids: impl Fn(&Capture) -> bool,
    status: Status,
    why: &str,
) -> Result {
    let mut outcome = Ok(());
    for capture in open.iter_mut().filter(|capture| forbids(capture)) {
        outcome = Err(capture.invalidate(status, why));
    }
    outcome
}

pub(super) const IMPLICIT: &str =
    "the legacy default stream cannot be used while a blocking stream is captured";

/// The capture that takes what a stream is about to be given, if there is one.
pub(super) fn taker<'open>(
    open: &'open mut [Capture],
    stream: &Stream,
) -> Result<Option<&'open mut Capture>> {
    forbid(open, |capture| capture.binds(stream), Status::STREAM_CAPTURE_IMPLICIT, IMPLICIT)?;
    let Some(capture) = open.iter_mut().find(|capture| capture.includes(stream)) else { return Ok(None) };
    capture.check()?;
    Ok(Some(capture))
}

/// Works on that capture. `None` means that the stream is not captured, and may be used as usual.
pub(super) fn if_captured<T>(
    stream: &Stream,
    work: impl FnOnce(&mut Capture) -> Result<T>,
) -> Result<Option<T>> {
    let driver = stream.context().driver();
    if !is_any_open(driver) {
        return Ok(None);
    }
    with_open(driver, |open| taker(open, stream)?.map(work).transpose())
}
