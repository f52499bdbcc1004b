//! The rules of capture, as other calls meet them.

use std::sync::Arc;

use crate::context::Context;
use crate::error::Result;
use crate::event::Event;
use crate::stream::Stream;
use crate::work::Work;

/// Takes work into a stream's capture, or gives it back to be run.
pub fn capture(_stream: &Stream, work: Work) -> Result<Option<Work>> {
    Ok(Some(work))
}

/// The same for an event that is to be a node.
pub fn capture_external(_stream: &Stream, work: Work) -> Result<Option<Work>> {
    Ok(Some(work))
}

/// Comes before a call that waits for a stream or asks about it.
pub fn before_wait(_stream: &Stream) -> Result {
    Ok(())
}

/// Comes before work that its call waits for.
pub fn before_blocking_work(_stream: &Stream) -> Result {
    Ok(())
}

/// Comes before a call that waits for a context.
pub fn before_context_wait(_context: &Arc<Context>) -> Result {
    Ok(())
}

/// Comes before a call that waits for an event or asks about it.
pub fn before_event_query(_event: &Event) -> Result {
    Ok(())
}

/// Comes before a call that a capture's mode may forbid.
pub fn before_unsafe_call(_context: &Arc<Context>) -> Result {
    Ok(())
}

/// Follows a stream's end.
pub fn stream_destroyed(_stream: &Stream) {}

/// Follows a context's end.
pub fn context_ended(_context: &Arc<Context>) {}
