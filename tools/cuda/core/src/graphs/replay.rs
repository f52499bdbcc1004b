//! Queues a plan's work.
//!
//! All nodes go into the stream of the launch, one after another. CUDA allows that, and on a GPU it keeps a graph in
//! few submissions, where a stream for each branch would cost one at every fork and join.

use std::sync::Arc;

use ptxvk_device::Timing;
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::error::{Result, require};
use crate::graphs::heap::Block;
use crate::graphs::mark::Mark;
use crate::graphs::plan::Plan;
use crate::graphs::task::Task;
use crate::stream::Stream;
use crate::work::Work;

/// A point in a stream's work.
pub(super) type Point = Arc<dyn ptxvk_device::Event>;

pub(super) fn end_of(stream: &Stream) -> Result<Point> {
    stream.enqueue(|queue| queue.record(Timing::Untimed))
}

pub(super) fn wait_for(stream: &Stream, point: &Point) -> Result {
    stream.enqueue(|queue| queue.wait_for(point))
}

/// Follows the work from context to context, since a kernel runs only in a stream of its own.
struct Cursor<'launch> {
    home: &'launch Stream,
    current: Stream,
    /// A stream for each other context.
    others: &'launch mut Vec<Stream>,
}

impl Cursor<'_> {
    fn move_to(&mut self, context: &Arc<Context>) -> Result<&Stream> {
        let is_there = |stream: &Stream| Arc::ptr_eq(stream.context(), context);
        if !is_there(&self.current) {
            context.check()?;
            let known = std::iter::once(self.home).chain(&*self.others).find(|stream| is_there(stream));
            let next = match known {
                Some(stream) => stream.clone(),
                None => self.others.push_mut(Stream::internal(context)?).clone(),
            };
            wait_for(&next, &end_of(&self.current)?)?;
            self.current = next;
        }
        Ok(&self.current)
    }

    fn run(&mut self, task: &Task) -> Result {
        match task {
            Task::Kernel(kernel) if kernel.has_blocks() => kernel.launch.run(self.move_to(kernel.context())?),
            Task::Copy(copy) => copy.run(&self.current),
            Task::Set(set) => set.run(&self.current),
            Task::Values(batch) => batch.run(&self.current),
            Task::Host(call) => Work::Host(call.clone()).run(&self.current),
            Task::Record(event) => {
                Mark::clear(event);
                event.record(self.move_to(event.context())?)
            }
            Task::Wait(event) => event.hold_up(&self.current),
            Task::Kernel(_) | Task::Empty | Task::Allocate(_) | Task::Free(_) => Ok(()),
        }
    }
}

/// Queues all tasks. `others` keeps the streams that this makes in other contexts, for the next launch.
pub(super) fn run(plan: &Plan, stream: &Stream, others: &mut Vec<Stream>) -> Result {
    let mut cursor = Cursor { home: stream, current: stream.clone(), others };
    let outcome = plan.for_each_task(&mut |task| cursor.run(task));
    cursor.move_to(stream.context())?;
    outcome
}

/// Does the allocating and freeing of a launch: all of it, or none.
pub(super) fn allocate_and_free(plan: &Plan, frees_leftovers: bool) -> Result {
    struct Change {
        block: Arc<Block>,
        is_live: bool,
    }
    let mut changes = FxHashMap::<*const Block, Change>::default();
    plan.for_each_task(&mut |task| {
        let (block, allocates) = match task {
            Task::Allocate(allocation) => (&allocation.block, true),
            Task::Free(block) => (block, false),
            _ => return Ok(()),
        };
        let was_live =
            changes.get(&Arc::as_ptr(block)).map_or_else(|| block.is_live(), |change| change.is_live);
        if allocates {
            require(!was_live || frees_leftovers, "an allocation of the last launch has not been freed")?;
        } else {
            require(was_live, "a free node's memory is not allocated")?;
        }
        changes.insert(Arc::as_ptr(block), Change { block: block.clone(), is_live: allocates });
        Ok(())
    })?;
    for Change { block, is_live } in changes.into_values() {
        block.note_use();
        block.set_live(is_live);
    }
    Ok(())
}
