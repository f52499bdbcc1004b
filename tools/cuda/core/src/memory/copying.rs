//! The calls that copy, set, write or wait on memory in a stream, which may be captured.

use std::sync::Arc;

use abi::context::ContextFlags;
use abi::memory::copy::Memcpy3d;
use abi::memory::values::ValueOperation;

use crate::context::Context;
use crate::error::Result;
use crate::graphs;
use crate::memory::copy::{Copy, is_unseen_by_host};
use crate::memory::set::{Set, SetDescription};
use crate::memory::values::ValueBatch;
use crate::memory::work::Operation;
use crate::stream::Stream;
use crate::submit::submit;
use crate::work::Work;

/// Which of a pair of calls was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The one on the default stream, which returns when the host could tell that it had not.
    Blocking,
    /// The one with `Async` in its name.
    Async,
}

fn always_waits(stream: &Stream) -> bool {
    stream.context().flags().contains(ContextFlags::SYNC_MEMOPS)
}

/// Says whether a capture has taken the copy.
pub(crate) fn is_captured(stream: &Stream, copy: &Copy) -> Result<bool> {
    Ok(graphs::hooks::capture(stream, Work::Memory(Operation::Copy(copy.clone())))?.is_none())
}

/// `cuMemcpy3D`, and every copy that can be said as one.
pub fn copy(stream: &Stream, description: &Memcpy3d, form: Form) -> Result {
    run(stream, &Copy::new(stream.context(), description)?, form)
}

fn run(stream: &Stream, copy: &Copy, form: Form) -> Result {
    match form {
        Form::Async if is_captured(stream, copy)? => Ok(()),
        Form::Async => copy.run_async(stream),
        Form::Blocking => {
            graphs::hooks::before_blocking_work(stream)?;
            copy.run_blocking(stream, always_waits(stream))
        }
    }
}

/// `cuMemcpy3DPeer` and `cuMemcpyPeer`. The blocking form is ordered with the default streams of both
/// contexts.
pub fn copy_between(
    stream: &Stream,
    to: &Arc<Context>,
    from: &Arc<Context>,
    description: &Memcpy3d,
    form: Form,
) -> Result {
    let copy = Copy::between(to, from, description)?;
    let others: Vec<_> =
        [to, from].into_iter().filter(|other| !Arc::ptr_eq(other, stream.context())).collect();
    if form == Form::Async || others.is_empty() {
        return run(stream, &copy, form);
    }
    graphs::hooks::before_blocking_work(stream)?;
    for other in others {
        Stream::legacy(other).wait()?;
    }
    copy.run_blocking(stream, true)
}

/// `cuMemsetD2D32`, and every set that can be said as one.
pub fn set(stream: &Stream, description: SetDescription, form: Form) -> Result {
    let set = Set::new(stream.context(), description)?;
    if form == Form::Async {
        return submit(stream, Work::Memory(Operation::Set(set)));
    }
    graphs::hooks::before_blocking_work(stream)?;
    set.run(stream)?;
    if always_waits(stream) || !set.allocation().is_none_or(is_unseen_by_host) {
        stream.wait()
    } else {
        Ok(())
    }
}

/// `cuStreamBatchMemOp`, and each write or wait as a batch of one.
pub fn values(stream: &Stream, operations: &[ValueOperation]) -> Result {
    submit(stream, Work::Memory(Operation::Values(ValueBatch::new(stream.context(), operations)?)))
}
